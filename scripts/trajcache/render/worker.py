"""A render worker: one process with one GL context. Run as a module by a `WorkerPool`."""

from pathlib import Path
from typing import Any

import numpy as np

from trajcache.errors import TrajcacheError
from trajcache.render import gl
from trajcache.render.pieces import PieceFolder
from trajcache.render.renderer import Frames, Positions, Renderer
from trajcache.versions import simulator_versions
from trajcache.workers import Message, OnProgress, serve


class _RenderService:
    def start(self, setup: Message) -> Message | None:
        device = gl.select(setup["slot"])
        if setup["require_gpu"] and not device.is_gpu:
            raise TrajcacheError(
                f"rendering must use a GPU here, but OpenGL fell back to software ({device.name}). Install the GPU's "
                "EGL driver (NVIDIA: libnvidia-gl), or allow software with ogbench.require_gpu: false."
            )
        if device.max_workers is not None and setup["slot"] >= device.max_workers:
            return None

        # Only now: MuJoCo fixes its GL back end when it is imported.
        from trajcache.render.environment import make_environment
        from trajcache.render.exact import ExactRenderer

        self._env = make_environment(setup["env"])
        self._renderer: Renderer = ExactRenderer(self._env)
        self._qpos: Positions = np.load(setup["qpos"], mmap_mode="r")
        return {
            "versions": simulator_versions(),
            "identity": self._renderer.identity,
            "frame_shape": self._renderer.frame_shape,
            "batch_frames": self._renderer.batch_frames,
            "is_gpu": device.is_gpu,
        }

    def handle(self, task: Message, progress: OnProgress) -> Any:
        pieces = PieceFolder(Path(task["pieces"]), self._renderer.frame_shape)
        frames = self._render(np.concatenate([self._qpos[start:stop] for _, start, stop in task["spans"]]), progress)
        for key, start, stop in task["spans"]:
            pieces.write(key, frames[: stop - start])
            frames = frames[stop - start :]

    def _render(self, qpos: Positions, progress: OnProgress) -> Frames:
        batches = []
        for start in range(0, len(qpos), self._renderer.batch_frames):
            batches.append(self._renderer.render(qpos[start : start + self._renderer.batch_frames]))
            progress(len(batches[-1]))
        return batches[0] if len(batches) == 1 else np.concatenate(batches)


if __name__ == "__main__":
    serve(_RenderService())
