"""RoboTwin episodes to Diffusion Policy's zarr. Start at `build.build_zarr`."""
