"""Choose between the plain path and the shortcuts, and keep comparing them."""

import importlib.util
import os
from typing import TYPE_CHECKING, Any

import mujoco
import numpy as np

from trajcache.errors import TrajcacheError
from trajcache.render import gl
from trajcache.render.environment import observe
from trajcache.render.exact.stage import NoShortcut, Stage
from trajcache.render.plain import plain_frames
from trajcache.render.renderer import Frames, Positions
from trajcache.workers import usable_cores

if TYPE_CHECKING:
    from trajcache.render.exact.kept_map import KeptMapPath

PLAIN_VARIABLE = "TRAJCACHE_PLAIN_RENDERING"
#: A plain frame costs as much as 5 to 10 culled ones, so checking takes 1 to 2% of the time.
CHECK_INTERVAL = 500

_PROVEN_DRIVERS = ("llvmpipe", "NVIDIA")
#: Some cards draw the same scene one level apart from run to run.
_GPU_NOISE = 1
#: Fewer than this take longer to choose triangles than a GPU takes to draw them all.
_PROCESSES_THAT_CULL_FOR_A_GPU = 5


class ExactRenderer:
    def __init__(self, env: Any, processes: int | None = None) -> None:
        """`processes` draw on this device at once; by default, one a core. It affects speed, never bytes."""
        self._env = env
        height, width, channels = observe(env).shape
        self.frame_shape = (height, width, channels)
        self.identity = gl.current_driver()
        #: Why every frame takes the plain path; None if the shortcuts are in use.
        self.plain_reason: str | None = None
        self._shortcuts: KeptMapPath | None = None
        try:
            self._shortcuts = self._make_shortcuts()
        except NoShortcut as refusal:
            self.plain_reason = str(refusal)
        on_software = gl.is_software(self.identity)
        self.batch_frames = 256 if not on_software else 32 if self._shortcuts else 4
        self._cull = on_software or (processes or usable_cores()) >= _PROCESSES_THAT_CULL_FOR_A_GPU
        self._noise = 0 if on_software else _GPU_NOISE
        self._frames_until_check = 0

    def render(self, states: Positions) -> Frames:
        if len(states) == 0:
            return np.empty((0, *self.frame_shape), np.uint8)
        first_seen: dict[bytes, int] = {}
        sources = [first_seen.setdefault(row.tobytes(), index) for index, row in enumerate(states)]
        distinct, positions = np.unique(sources, return_inverse=True)
        return self._draw(states[distinct])[positions]

    def _make_shortcuts(self) -> "KeptMapPath":
        if os.environ.get(PLAIN_VARIABLE) == "1":
            raise NoShortcut(f"{PLAIN_VARIABLE} is set")
        if not any(name in self.identity["gl_renderer"] for name in _PROVEN_DRIVERS):
            raise NoShortcut("the driver is neither llvmpipe nor NVIDIA's")
        stage = Stage(self._env)
        if importlib.util.find_spec("numba") is None:
            raise NoShortcut("numba is not installed")
        if not stage.is_simple and not gl.is_software(self.identity):
            raise NoShortcut("on a GPU, the shortcuts are proven only for opaque boxes and transparent meshes")
        from trajcache.render.exact.culled import CulledPath
        from trajcache.render.exact.kept_map import KeptMapPath

        return CulledPath(stage) if stage.is_simple else KeptMapPath(stage)

    def _draw(self, states: Positions) -> Frames:
        if self._shortcuts is None:
            return plain_frames(self._env, states)
        frames = self._shortcuts.render(states, cull=self._cull)
        for index in range(self._frames_until_check, len(states), CHECK_INTERVAL):
            self._check(frames[index], states[index])
        self._frames_until_check = (self._frames_until_check - len(states)) % CHECK_INTERVAL
        return frames

    def _check(self, frame: Frames, row: Positions) -> None:
        difference = np.abs(frame.astype(np.int16) - plain_frames(self._env, row[None])[0])
        if difference.max() > self._noise:
            raise TrajcacheError(
                f"A frame differs from the environment's own in {np.count_nonzero(difference)} bytes, by up to "
                f"{difference.max()}, with MuJoCo {mujoco.__version__} on {self.identity['gl_renderer']}. "
                f"Set {PLAIN_VARIABLE}=1 to render without shortcuts, delete pieces/ in the cache folder, "
                f"and please report this state: {row.tolist()}"
            )
