"""The environment's own renderer: the pixels that a policy sees in evaluation, bit for bit."""

from typing import Any

import mujoco
import numpy as np

from trajcache.render import gl
from trajcache.render.renderer import Frames, Positions


class ExactRenderer:
    def __init__(self, env: Any) -> None:
        self._env = env
        self.frame_shape: tuple[int, int, int] = env.get_pixel_observation().shape
        self.identity = gl.current_driver()
        self.batch_frames = 4

    def render(self, qpos: Positions) -> Frames:
        frames = np.empty((len(qpos), *self.frame_shape), np.uint8)
        for frame, row in zip(frames, qpos, strict=True):
            self._env.data.qpos[:] = row
            mujoco.mj_forward(self._env.model, self._env.data)
            frame[:] = self._env.get_pixel_observation()
        return frames
