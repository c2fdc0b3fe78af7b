"""OGBench episodes to state and pixel caches. Start at `state.build_state_cache` and `pixels.build_pixel_cache`."""
