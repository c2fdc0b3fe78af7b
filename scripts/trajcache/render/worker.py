"""A render worker: one process with one GL context. Run as a module by a `WorkerPool`."""

import importlib.util
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from trajcache.errors import TrajcacheError
from trajcache.render import gl
from trajcache.render.certify import FrameError
from trajcache.render.environment import make_environment
from trajcache.render.pieces import PieceFolder, piece_key
from trajcache.render.plain import plain_frames
from trajcache.render.renderer import Frames, Positions, Renderer
from trajcache.versions import simulator_versions
from trajcache.workers import Message, OnProgress, serve

# One keeps a card busy while another writes pieces.
_CUDA_WORKERS = 2
_BATCH_BYTES = 256 << 20


class _RenderService:
    """Whatever imports MuJoCo is imported after `gl.select`: MuJoCo fixes its GL back end on import."""

    def start(self, setup: Message) -> Message | None:
        device = gl.select(setup["slot"])
        if setup["require_gpu"] and not device.is_gpu:
            raise TrajcacheError(
                f"rendering must use a GPU here, but OpenGL fell back to software ({device.name}). Install the GPU's "
                "EGL driver (NVIDIA: libnvidia-gl), or allow software with ogbench.require_gpu: false."
            )
        on_cuda = setup["renderer"] == "fast" and device.is_gpu and has_cuda()
        if setup["slot"] >= (_CUDA_WORKERS if on_cuda else device.max_workers or math.inf):
            return None

        self._env = make_environment(**setup["environment"])
        self._renderer = make_renderer(self._env, setup["renderer"], setup["workers"], on_cuda)
        self._states: Positions = np.load(setup["states"], mmap_mode="r")
        fitting = max(1, _BATCH_BYTES // math.prod(self._renderer.frame_shape))
        self._batch_frames = min(self._renderer.batch_frames, fitting)
        return {
            "versions": simulator_versions(),
            "identity": self._renderer.identity,
            "frame_shape": self._renderer.frame_shape,
            "batch_frames": self._batch_frames,
        }

    def handle(self, task: Message, progress: OnProgress) -> Any:
        pieces = PieceFolder(Path(task["pieces"]), self._renderer.frame_shape)
        if "compare" in task:
            return self._compare(pieces, task["compare"], task["frame"]).to_json()
        return self._render(pieces, task["render"], progress)

    def _render(self, pieces: PieceFolder, spans: list[tuple[str, int, int]], progress: OnProgress) -> None:
        """`spans` are one episode of any length, or several that fit in a batch."""
        episodes = [self._states[start:stop].astype(np.float64) for _, start, stop in spans]
        keys = [key for key, _, _ in spans]
        # A job that outlived its run may have been handed the states of the next one.
        if list(map(piece_key, episodes)) != keys:
            raise TrajcacheError("another run replaced the episodes that this job was to render. Run again.")
        batches = self._draw(np.concatenate(episodes), progress)
        if len(keys) == 1:
            pieces.write(keys[0], batches)
            return
        (frames,) = batches
        for key, episode in zip(keys, episodes, strict=True):
            pieces.write(key, [frames[: len(episode)]])
            frames = frames[len(episode) :]

    def _draw(self, states: Positions, progress: OnProgress) -> Iterator[Frames]:
        for start in range(0, len(states), self._batch_frames):
            frames = self._renderer.render(states[start : start + self._batch_frames])
            progress(len(frames))
            yield frames

    def _compare(self, pieces: PieceFolder, span: tuple[str, int, int], frame: int) -> FrameError:
        key, start, _ = span
        return FrameError.between(
            pieces.frame(key, frame)[None], plain_frames(self._env, self._states[[start + frame]])
        )


def make_renderer(env: Any, name: str, workers: int, on_cuda: bool) -> Renderer:
    if name == "env":
        from trajcache.render.exact import ExactRenderer

        return ExactRenderer(env, workers)
    from trajcache.render.fast import FastRenderer

    return FastRenderer(env, "cuda" if on_cuda else "cpu")


def has_cuda() -> bool:
    from trajcache.render.fast import cuda_available

    # Some numba releases have an older CUDA target of their own, which the kernels were not written for.
    return importlib.util.find_spec("numba_cuda") is not None and cuda_available()


if __name__ == "__main__":
    serve(_RenderService())
