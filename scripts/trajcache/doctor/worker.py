"""Look at rendering from where a render worker stands: under its interpreter, with its driver settings."""

import platform
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from trajcache.render import gl
from trajcache.render.environment import make_environment
from trajcache.render.plain import plain_frames
from trajcache.render.renderer import Frames, Positions
from trajcache.render.worker import has_cuda, make_renderer
from trajcache.versions import simulator_versions
from trajcache.workers import Message, OnProgress, serve

_SECONDS = 1.0


class _Examiner:
    def start(self, setup: Message) -> Message:
        versions = {"python": platform.python_version(), **simulator_versions()}
        device = gl.select()
        self._on_cuda = device.is_gpu and has_cuda()
        self._env = make_environment(setup["env"])
        self._start = self._env.data.qpos.copy()
        plain_frames(self._env, self._start[None])
        driver = gl.current_driver()
        return {"versions": versions, "backend": device.backend, "on_cuda": self._on_cuda, **driver}

    def handle(self, task: Message, progress: OnProgress) -> Any:
        if task["renderer"] == "plain":
            return self._rate(lambda states: plain_frames(self._env, states), 1)
        renderer = make_renderer(self._env, task["renderer"], workers=1, on_cuda=self._on_cuda)
        return self._rate(renderer.render, renderer.batch_frames)

    def _rate(self, draw: Callable[[Positions], Frames], batch: int) -> float:
        noise = np.random.default_rng(0)

        def draw_batch() -> int:
            return len(draw(self._start + noise.normal(0, 0.005, (batch, len(self._start)))))

        draw_batch()  # Compiles, and fills the renderer's caches.
        frames, started = 0, time.perf_counter()
        while time.perf_counter() - started < _SECONDS:
            frames += draw_batch()
        return frames / (time.perf_counter() - started)


if __name__ == "__main__":
    serve(_Examiner())
