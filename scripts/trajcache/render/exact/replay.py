"""Draw chosen triangles of MuJoCo's geoms with the very state that MuJoCo would draw all of them with."""

import ctypes
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from ctypes import c_float, c_int, c_uint, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray
from OpenGL import GL, platform

from trajcache.render.exact.coverage import WHOLE
from trajcache.render.exact.recording import Shapes
from trajcache.render.exact.stage import BOX, CAPSULE, CYLINDER, MESH, SPHERE, Stage

_MAX_SHININESS = 128
# The places of MuJoCo's unit shapes among its display lists.
_UNIT_SPHERE, _UNIT_TOP, _UNIT_BOTTOM, _UNIT_CYLINDER, _UNIT_TUBE, _UNIT_BOX = 0, 1, 2, 3, 4, 6


def _bare(name: str, *arguments: Any) -> Any:
    """Return a GL function without PyOpenGL's conversions and checks, which cost more than a GPU's whole frame."""
    return ctypes.PYFUNCTYPE(None, *arguments)((name, platform.PLATFORM.GL))


class Replay:
    def __init__(self, stage: Stage, shapes: Shapes) -> None:
        self._stage = stage
        self._corner_bytes = shapes.corners.strides[0]
        self._buffer = GL.glGenBuffers(1)
        GL.glBindBuffer(GL.GL_ARRAY_BUFFER, self._buffer)
        GL.glBufferData(GL.GL_ARRAY_BUFFER, shapes.corners.nbytes, shapes.corners, GL.GL_STATIC_DRAW)
        GL.glBindBuffer(GL.GL_ARRAY_BUFFER, 0)
        self._materials = [_compile_material(geom) for geom in stage.geoms]
        self._whole = [_compile_shape(geom, stage.context) for geom in stage.geoms]
        self._rotations = np.tile(np.eye(4, dtype=np.float32), (len(stage.geoms), 1, 1))

        self._push, self._pop = _bare("glPushMatrix"), _bare("glPopMatrix")
        self._translate = _bare("glTranslatef", c_float, c_float, c_float)
        self._scale = _bare("glScalef", c_float, c_float, c_float)
        self._multiply = _bare("glMultMatrixf", c_void_p)
        self._call_list = _bare("glCallList", c_uint)
        self._draw_elements = _bare("glDrawElements", c_uint, c_int, c_uint, c_void_p)

    @contextmanager
    def attached(self) -> Iterator[None]:
        """Point OpenGL at the recorded corners. MuJoCo's display lists take no notice of that."""
        GL.glBindBuffer(GL.GL_ARRAY_BUFFER, self._buffer)
        GL.glVertexPointer(3, GL.GL_FLOAT, self._corner_bytes, c_void_p(0))
        GL.glNormalPointer(GL.GL_FLOAT, self._corner_bytes, c_void_p(self._corner_bytes // 2))
        GL.glBindBuffer(GL.GL_ARRAY_BUFFER, 0)
        GL.glEnableClientState(GL.GL_VERTEX_ARRAY)
        GL.glEnableClientState(GL.GL_NORMAL_ARRAY)
        try:
            yield
        finally:
            GL.glDisableClientState(GL.GL_VERTEX_ARRAY)
            GL.glDisableClientState(GL.GL_NORMAL_ARRAY)

    def draw(self, geoms: Iterable[int], chosen: NDArray[np.uint32], spans: NDArray[np.int64], *, lit: bool) -> None:
        """Draw the corners `chosen[start:stop]` of each geom, where the stage has it now."""
        stage = self._stage
        self._rotations[:, :3, :3] = stage.rotations.transpose(0, 2, 1)
        rotations, rotation_bytes = self._rotations.ctypes.data, self._rotations.strides[0]
        indices, index_bytes = chosen.ctypes.data, chosen.itemsize
        positions, bounds, is_scaled = stage.positions.tolist(), spans.tolist(), stage.is_scaled.tolist()
        for geom in geoms:
            start, stop = bounds[geom]
            if start == stop:
                continue
            if lit:
                self._call_list(self._materials[geom])
            # The same steps as MuJoCo's, so that the driver rounds its matrices the same way.
            self._push()
            self._translate(*positions[geom])
            self._multiply(rotations + geom * rotation_bytes)
            if is_scaled[geom]:
                self._scale(*stage.sizes[geom].tolist())
            if start == WHOLE:
                self._call_list(self._whole[geom])
            else:
                self._draw_elements(GL.GL_TRIANGLES, stop - start, GL.GL_UNSIGNED_INT, indices + start * index_bytes)
            self._pop()


def _compile_shape(geom: Any, context: Any) -> int:
    """Return a display list that draws all of a geom, from MuJoCo's own lists. `Replay.draw` scales a box."""
    if geom.type in (MESH, BOX):
        return int(context.baseMesh + geom.dataid if geom.type == MESH else context.baseBuiltin + _UNIT_BOX)
    display_list: int = GL.glGenLists(1)
    GL.glNewList(display_list, GL.GL_COMPILE)
    GL.glScalef(*geom.size)
    if geom.type == CAPSULE:
        radius, _, half_length = geom.size
        GL.glCallList(context.baseBuiltin + _UNIT_TUBE)
        GL.glScalef(1, 1, radius / half_length)
        shift = (half_length - radius) / radius
        for cap, step in ((_UNIT_TOP, shift), (_UNIT_BOTTOM, -2 * shift)):
            GL.glTranslatef(0, 0, step)
            GL.glCallList(context.baseBuiltin + cap)
    elif geom.type in (SPHERE, CYLINDER):
        GL.glCallList(context.baseBuiltin + (_UNIT_SPHERE if geom.type == SPHERE else _UNIT_CYLINDER))
    GL.glEndList()
    return display_list


def _compile_material(geom: Any) -> int:
    display_list: int = GL.glGenLists(1)
    GL.glNewList(display_list, GL.GL_COMPILE)
    GL.glMaterialfv(GL.GL_FRONT_AND_BACK, GL.GL_EMISSION, [*(np.float32(geom.emission) * geom.rgba[:3]), 1])
    GL.glMaterialfv(GL.GL_FRONT_AND_BACK, GL.GL_SPECULAR, [geom.specular] * 3 + [1])
    GL.glMaterialf(GL.GL_FRONT_AND_BACK, GL.GL_SHININESS, geom.shininess * _MAX_SHININESS)
    GL.glColor4f(*geom.rgba)
    GL.glEndList()
    return display_list
