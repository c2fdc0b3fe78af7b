"""The fast renderer's public face."""

from typing import Any, Literal, Protocol

import numpy as np

from trajcache.errors import TrajcacheError
from trajcache.render import RENDERER_VERSIONS, gl
from trajcache.render.fast.cpu import CpuDriver
from trajcache.render.fast.scene import extract_scene
from trajcache.render.renderer import Frames, Positions


class _Driver(Protocol):
    name: str
    batch_frames: int

    def draw(self, qpos: Positions) -> Frames: ...


class FastRenderer:
    """Draws what `env` would, to within the differences between two GL drivers.

    The constructor reads the scene and measures the GL driver. After that neither `env` nor OpenGL is used.
    """

    def __init__(self, env: Any, device: Literal["cpu", "cuda"] = "cpu") -> None:
        if device not in ("cpu", "cuda"):
            raise TrajcacheError(f"The fast renderer runs on 'cpu' or 'cuda', not on {device!r}.")
        if device == "cuda" and not cuda_available():
            raise TrajcacheError(
                "The fast renderer found no CUDA device. It needs an NVIDIA card that is visible to this process, "
                "and the package numba-cuda. Without them, use the device 'cpu'."
            )
        scene = extract_scene(env)
        self._driver: _Driver
        if device == "cuda":
            from trajcache.render.fast.cuda import CudaDriver

            self._driver = CudaDriver(scene)
        else:
            self._driver = CpuDriver(scene)
        self._positions = int(env.model.nq)
        height, width = scene.backdrop.shape
        self.frame_shape = (height, width, 3)
        self.batch_frames = self._driver.batch_frames
        self.identity = {
            "fast_version": str(RENDERER_VERSIONS["fast"]),
            "fast_device": self._driver.name,
            **gl.current_driver(),
        }

    def render(self, qpos: Positions) -> Frames:
        # One array type, so that the code is compiled once.
        qpos = np.require(qpos, np.float64, ["C_CONTIGUOUS", "ALIGNED", "WRITEABLE", "ENSUREARRAY"])
        if qpos.ndim != 2 or qpos.shape[1] != self._positions:
            raise TrajcacheError(f"qpos has shape {qpos.shape}, and this environment needs (rows, {self._positions}).")
        if not np.isfinite(qpos).all():
            raise TrajcacheError(f"Row {np.isfinite(qpos).all(axis=1).argmin()} of qpos holds NaN or infinity.")
        return self._driver.draw(qpos)


def cuda_available() -> bool:
    """Whether `FastRenderer(env, "cuda")` has a card and a compiler. It starts CUDA, so don't fork afterwards."""
    try:
        from numba import cuda

        return bool(cuda.is_available())
    except Exception:  # a missing or mismatched CUDA library fails in many ways
        return False
