"""The environment's MuJoCo scene: posing it, drawing it, and telling whether the shortcuts apply to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import mujoco
import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from trajcache.render import gl
from trajcache.render.environment import is_transparent, mujoco_renderer, observe, write_state
from trajcache.render.renderer import Frames, Positions

#: The floor's place among the scene's geoms.
FLOOR = 0

PLANE, BOX, MESH, SPHERE, CAPSULE, CYLINDER = (
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}")) for name in ("PLANE", "BOX", "MESH", "SPHERE", "CAPSULE", "CYLINDER")
)
#: In metres and pixels. Far beyond these, single precision is coarser than the coverage tests allow for.
_MAX_DISTANCE, _MAX_FRAME_SIDE = 10.0, 512
#: In metres, where no triangles are chosen. The largest maze is 64 wide.
_MAX_OPAQUE_DISTANCE = 1000.0


class NoShortcut(Exception):
    """Exactness cannot be guaranteed here, for the reason given, so the plain path must run."""


class Stage:
    def __init__(self, env: Any) -> None:
        self._renderer: Any = mujoco_renderer(env)
        if self._renderer is None:
            raise NoShortcut("the environment does not draw as OGBench's environments do")
        self._env, self.model, self._data = env, env.model, env.data
        self.scene, self.context = self._renderer.scene, self._renderer._mjr_context
        self.width: int = self._renderer.width
        self.height: int = self._renderer.height
        self._viewport = mujoco.MjrRect(0, 0, self.width, self.height)
        self._view = self._learn_view(env)
        self.make_current()

        self.geoms = self.scene.geoms[: self.scene.ngeom]
        self._lights = self.scene.lights[: self.scene.nlight]
        self.is_opaque = np.array([not is_transparent(geom) for geom in self.geoms])
        self._refuse_unsupported()
        #: Live views of the scene, one row a geom.
        self.positions, self.rotations, self.sizes = self._column("pos"), self._column("mat"), self._column("size")
        #: Meshes and planes are stored at their size; a box is a unit box, scaled.
        self.is_scaled = np.array([geom.type == BOX for geom in self.geoms])
        #: Whether all but the floor is opaque boxes and transparent meshes.
        self.is_simple = not self.is_opaque.all() and bool(self.is_scaled[self.is_opaque][FLOOR + 1 :].all())
        bodies = self.model.geom_bodyid[[geom.objid for geom in self.geoms]]
        is_cast = self.model.body_weldid[bodies] != 0
        is_cast[FLOOR + 1 :] |= self.is_simple
        #: The geoms whose shadows are cast anew in each frame.
        self.casters = np.flatnonzero(is_cast)
        if not len(self.casters) or is_cast[FLOOR]:
            raise NoShortcut("nothing moves, or the floor does")
        self._max_distance = _MAX_OPAQUE_DISTANCE if self.is_opaque.all() else _MAX_DISTANCE
        self._constants = self._assumed_constant(np.flatnonzero(~is_cast))
        self._expected_constants = self._read_constants()

    def make_current(self) -> None:
        self._renderer._gl_context.make_current()
        gl.discard_errors()

    def update(self) -> None:
        """Rebuild the scene from the environment's data, undoing any edit to it."""
        self._renderer.update_scene(*self._view.args, **self._view.kwargs)

    def pose(self, state: Positions) -> bool:
        """Move the scene to `state`. Return whether all that the shortcuts take as constant is as first seen."""
        write_state(self._env, state)
        # Of mj_forward, only these place what is drawn.
        mujoco.mj_kinematics(self.model, self._data)
        mujoco.mj_comPos(self.model, self._data)
        mujoco.mj_camlight(self.model, self._data)
        self.update()
        in_range = np.abs(self.positions).max() < self._max_distance and np.isfinite(self.rotations).all()
        return bool(in_range) and self._read_constants() == self._expected_constants

    def draw(self) -> None:
        mujoco.mjr_render(self._viewport, self.scene, self.context)
        gl.discard_errors()

    def read(self) -> Frames:
        """Return the frame that was drawn last, bottom row first."""
        frame = np.empty((self.height, self.width, 3), np.uint8)
        mujoco.mjr_readPixels(frame, None, self._viewport, self.context)
        return frame

    @contextmanager
    def floor_alone(self) -> Iterator[None]:
        self.scene.ngeom = 1
        try:
            yield
        finally:
            self.update()

    def _learn_view(self, env: Any) -> Any:
        """Return the call with which the environment sets up its observation's scene: camera and options."""
        with (
            mock.patch.object(self._renderer, "update_scene", wraps=self._renderer.update_scene) as update_scene,
            mock.patch.object(self._renderer, "render"),
        ):
            observation = observe(env)
            if update_scene.call_count != 1 or observation is not self._renderer.render.return_value:
                raise NoShortcut("the observation is not simply one MuJoCo frame")
        return update_scene.call_args

    def _refuse_unsupported(self) -> None:
        if max(self.width, self.height) > _MAX_FRAME_SIDE and not self.is_opaque.all():
            raise NoShortcut("the frame is too large")
        if len(self.geoms) < 2 or self.geoms[FLOOR].type != PLANE or not self.is_opaque[FLOOR]:
            raise NoShortcut("the scene is not a floor with things on it")
        if sum(bool(light.castshadow) for light in self._lights) != 1 or not self.context.shadowFBO:
            raise NoShortcut("not exactly one light casts shadows")
        if any(geom.reflectance > 0 and geom.type in (PLANE, BOX) for geom in self.geoms):
            raise NoShortcut("the scene has reflections")
        for geom, is_opaque in zip(self.geoms[FLOOR + 1 :], self.is_opaque[FLOOR + 1 :], strict=True):
            shapes = (BOX, MESH, SPHERE, CAPSULE, CYLINDER) if is_opaque else (MESH,)
            if geom.type not in shapes or geom.objtype != mujoco.mjtObj.mjOBJ_GEOM:
                raise NoShortcut("the scene has more than opaque solids and transparent meshes")
            material = self.model.geom_matid[geom.objid]
            if not is_opaque and material >= 0 and np.any(self.model.mat_texid[material] >= 0):
                raise NoShortcut("a transparent mesh has a texture")

    def _assumed_constant(self, still: NDArray[np.int64]) -> list[NDArray[np.float32]]:
        colours = self._column("rgba")
        constants = [self.sizes, colours if self.is_simple else colours[:, 3]]
        constants += [column[geom] for geom in still for column in (self.positions, self.rotations)]
        if not self.is_simple:
            constants += [colours[geom] for geom in np.flatnonzero(~self.is_opaque)]
        # Only transparent triangles are chosen for a camera, and a headlight moves with it.
        is_watched = not self.is_opaque.all()
        for camera in self.scene.camera if is_watched else ():
            constants += [camera.pos, camera.forward, camera.up]
        for light in self._lights:
            constants += [light.pos, light.dir] if is_watched or light.castshadow else []
        return constants

    def _column(self, field: str) -> NDArray[np.float32]:
        first, second = (getattr(geom, field) for geom in self.geoms[:2])
        stride = second.ctypes.data - first.ctypes.data
        return as_strided(first, (len(self.geoms), *first.shape), (stride, *first.strides), writeable=False)

    def _read_constants(self) -> tuple[int, bytes]:
        return self.scene.ngeom, b"".join([array.tobytes() for array in self._constants])
