"""A render worker: one process with one GL context. Run as a module by a `WorkerPool`."""

import importlib.util
import math
from pathlib import Path
from typing import Any

import numpy as np

from trajcache.errors import TrajcacheError
from trajcache.render import gl
from trajcache.render.certify import FrameError
from trajcache.render.pieces import PieceFolder, piece_key
from trajcache.render.renderer import Positions, Renderer
from trajcache.versions import simulator_versions
from trajcache.workers import Message, OnProgress, serve

# One keeps a card busy while another writes pieces.
_CUDA_WORKERS = 2


class _RenderService:
    """Whatever imports MuJoCo is imported after `gl.select`: MuJoCo fixes its GL back end on import."""

    def start(self, setup: Message) -> Message | None:
        device = gl.select(setup["slot"])
        if setup["require_gpu"] and not device.is_gpu:
            raise TrajcacheError(
                f"rendering must use a GPU here, but OpenGL fell back to software ({device.name}). Install the GPU's "
                "EGL driver (NVIDIA: libnvidia-gl), or allow software with ogbench.require_gpu: false."
            )
        on_cuda = setup["renderer"] == "fast" and device.is_gpu and _has_cuda()
        if setup["slot"] >= (_CUDA_WORKERS if on_cuda else device.max_workers or math.inf):
            return None

        from trajcache.render.environment import make_environment

        self._env = make_environment(setup["env"])
        self._renderer = self._make_renderer(setup, on_cuda)
        self._qpos: Positions = np.load(setup["qpos"], mmap_mode="r")
        return {
            "versions": simulator_versions(),
            "identity": self._renderer.identity,
            "frame_shape": self._renderer.frame_shape,
            "batch_frames": self._renderer.batch_frames,
        }

    def _make_renderer(self, setup: Message, on_cuda: bool) -> Renderer:
        if setup["renderer"] == "env":
            from trajcache.render.exact import ExactRenderer

            return ExactRenderer(self._env, setup["workers"])
        from trajcache.render.fast import FastRenderer

        return FastRenderer(self._env, "cuda" if on_cuda else "cpu")

    def handle(self, task: Message, progress: OnProgress) -> Any:
        pieces = PieceFolder(Path(task["pieces"]), self._renderer.frame_shape)
        if "compare" in task:
            return self._compare(pieces, task["compare"], task["frame"]).to_json()
        return self._render(pieces, task["render"], progress)

    def _render(self, pieces: PieceFolder, spans: list[tuple[str, int, int]], progress: OnProgress) -> None:
        states = [self._qpos[start:stop] for _, start, stop in spans]
        # A job that outlived its run may have been handed the states of the next one.
        if [piece_key(episode) for episode in states] != [key for key, _, _ in spans]:
            raise TrajcacheError("another run replaced the episodes that this job was to render. Run again.")
        qpos = np.concatenate(states)
        batches = []
        for start in range(0, len(qpos), self._renderer.batch_frames):
            batches.append(self._renderer.render(qpos[start : start + self._renderer.batch_frames]))
            progress(len(batches[-1]))
        frames = batches[0] if len(batches) == 1 else np.concatenate(batches)
        for key, start, stop in spans:
            pieces.write(key, frames[: stop - start])
            frames = frames[stop - start :]

    def _compare(self, pieces: PieceFolder, span: tuple[str, int, int], frame: int) -> FrameError:
        from trajcache.render.exact import plain_frames

        key, start, stop = span
        stored = pieces.require(key, stop - start)[[frame]]
        return FrameError.between(stored, plain_frames(self._env, self._qpos[[start + frame]]))


def _has_cuda() -> bool:
    from trajcache.render.fast import cuda_available

    # Some numba releases have an older CUDA target of their own, which the kernels were not written for.
    return importlib.util.find_spec("numba_cuda") is not None and cuda_available()


if __name__ == "__main__":
    serve(_RenderService())
