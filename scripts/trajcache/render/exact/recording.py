"""Record what MuJoCo hands to OpenGL, so that replaying it needs no second copy of MuJoCo's arithmetic."""

import ctypes
import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.typing import NDArray
from OpenGL import GL
from OpenGL.GL import shaders

from trajcache.render.exact.stage import BOX, MESH, NoShortcut, Stage

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Shapes:
    #: Three rows a triangle, in drawing order: position and normal, each padded to four numbers.
    corners: Floats
    #: For each geom, its first triangle and the one after its last. Geoms of one shape share triangles.
    spans: NDArray[np.int64]

    def hull(self, geom: int, stage: Stage) -> Floats:
        """Return the eight corners of a box around a geom's shape, as homogeneous columns."""
        first, stop = self.spans[geom]
        points = self.corners[3 * first : 3 * stop, :3]
        if stage.geoms[geom].type not in (BOX, MESH):  # Recorded at another size than it is drawn at.
            points = np.outer([-1, 1], np.full(3, stage.sizes[geom].sum()))
        extremes = zip(points.min(axis=0), points.max(axis=0), strict=True)
        return np.array(list(itertools.product(*extremes, [1])), np.float32).T


@dataclass(frozen=True)
class View:
    """OpenGL's two matrices, column by column."""

    projection: Floats
    modelview: Floats

    @property
    def is_perspective(self) -> bool:
        return bool(self.projection[:3, 3].any())

    def to_window(self, left: int, width: int, height: int) -> NDArray[np.float64]:
        """Return the rows that give x·w, y·w and w for a viewport whose corner is at (left, left)."""
        viewport = np.array([[width / 2, 0, 0, left + width / 2], [0, height / 2, 0, left + height / 2], [0, 0, 0, 1]])
        matrix: NDArray[np.float64] = viewport @ self.projection.T @ self.modelview.T
        return matrix


def record_shapes(stage: Stage) -> Shapes:
    keys = [(int(geom.type), geom.dataid) for geom in stage.geoms]
    with _recorder(stage, ["gl_Vertex", "vec4(gl_Normal, 0)"], shadows=False) as recorder:
        shapes = {key: recorder.record(*key) for key in dict.fromkeys(keys)}
    ends = dict(zip(shapes, np.cumsum([len(corners) // 3 for corners in shapes.values()]), strict=True))
    spans = np.array([(ends[key] - len(shapes[key]) // 3, ends[key]) for key in keys], np.int64)
    return Shapes(np.concatenate(list(shapes.values())), spans)


def record_views(stage: Stage) -> tuple[View, View]:
    """Return the camera's view and the shadow-casting light's."""
    columns = [f"gl_{matrix}Matrix[{column}]" for matrix in ("Projection", "ModelView") for column in range(4)]
    with _recorder(stage, columns, shadows=True) as recorder:
        matrices = recorder.record(BOX, -1).reshape(-1, 2, 4, 4)
    # An opaque geom is drawn three times: without the light, into the shadow map, and with the light.
    return View(*matrices[-1].copy()), View(*matrices[len(matrices) // 2].copy())


@dataclass(frozen=True)
class _Recorder:
    stage: Stage
    query: int
    floats_per_corner: int

    def record(self, geom_type: int, data_id: int) -> Floats:
        """Have MuJoCo draw one opaque geom of unit size at the origin, and return a row for each corner drawn."""
        geom = self.stage.geoms[0]
        mujoco.mjv_initGeom(geom, geom_type, np.ones(3), np.zeros(3), np.eye(3).ravel(), np.ones(4, np.float32))
        geom.dataid = data_id
        # The first drawing only counts, to size the buffer for the second.
        GL.glBeginQuery(GL.GL_PRIMITIVES_GENERATED, self.query)
        self.stage.draw()
        GL.glEndQuery(GL.GL_PRIMITIVES_GENERATED)
        # Some drivers count a quad as one. Room to spare, marked with NaN, shows where the record ends.
        triangles = 2 * int(GL.glGetQueryObjectuiv(self.query, GL.GL_QUERY_RESULT)) + 1
        corners = np.full((3 * triangles, self.floats_per_corner), np.nan, np.float32)
        GL.glBufferData(GL.GL_TRANSFORM_FEEDBACK_BUFFER, corners.nbytes, corners, GL.GL_STREAM_READ)
        GL.glBeginTransformFeedback(GL.GL_TRIANGLES)
        self.stage.draw()
        GL.glEndTransformFeedback()
        GL.glGetBufferSubData(GL.GL_TRANSFORM_FEEDBACK_BUFFER, 0, corners.nbytes, ctypes.c_void_p(corners.ctypes.data))
        recorded = np.count_nonzero(~np.isnan(corners[:, 0]))
        if not 0 < recorded < len(corners):
            raise NoShortcut("the driver does not report what it draws")
        return corners[:recorded]


@contextmanager
def _recorder(stage: Stage, expressions: Sequence[str], *, shadows: bool) -> Iterator[_Recorder]:
    program, buffer, query = _link(expressions), GL.glGenBuffers(1), int(np.ravel(GL.glGenQueries(1))[0])
    flags = stage.scene.flags.copy()
    stage.scene.flags[mujoco.mjtRndFlag.mjRND_SKYBOX] = False
    stage.scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = shadows
    GL.glUseProgram(program)
    GL.glBindBufferBase(GL.GL_TRANSFORM_FEEDBACK_BUFFER, 0, buffer)
    GL.glEnable(GL.GL_RASTERIZER_DISCARD)
    try:
        with stage.floor_alone():
            yield _Recorder(stage, query, 4 * len(expressions))
    finally:
        stage.scene.flags[:] = flags
        GL.glDisable(GL.GL_RASTERIZER_DISCARD)
        GL.glUseProgram(0)
        GL.glDeleteProgram(program)
        GL.glDeleteBuffers(1, [buffer])
        GL.glDeleteQueries(1, [query])


def _link(expressions: Sequence[str]) -> int:
    """Return a program that feeds back the given vec4 expressions for each corner."""
    names = [f"recorded{index}" for index in range(len(expressions))]
    assignments = "".join(f"{name} = {expression};" for name, expression in zip(names, expressions, strict=True))
    source = (
        f"#version 130\nout vec4 {', '.join(names)}; void main() {{ {assignments} gl_Position = vec4(0, 0, 0, 1); }}"
    )
    program: int = GL.glCreateProgram()
    shader = shaders.compileShader(source, GL.GL_VERTEX_SHADER)
    GL.glAttachShader(program, shader)
    GL.glDeleteShader(shader)
    c_names = (ctypes.c_char_p * len(names))(*(name.encode() for name in names))
    pointer = ctypes.cast(c_names, ctypes.POINTER(ctypes.POINTER(ctypes.c_char)))
    GL.glTransformFeedbackVaryings(program, len(names), pointer, GL.GL_INTERLEAVED_ATTRIBS)
    GL.glLinkProgram(program)
    return program
