"""A rasteriser of the environment's scene for small frames, on a CPU core or a CUDA device.

The stages, in order: `scene` (once), then `placement`, `triangles`, `coverage`, `shadows`, `shading` and `resolve`.
They are plain functions over the arrays of `layout`, and `cpu` and `cuda` compile them and loop over them.
"""

from trajcache.render.fast.renderer import FastRenderer, cuda_available

__all__ = ["FastRenderer", "cuda_available"]
