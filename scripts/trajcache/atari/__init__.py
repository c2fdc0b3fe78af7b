"""RL Unplugged's Atari shards, as HDF5."""
