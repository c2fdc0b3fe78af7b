"""The environment's frame from the same driver, with the shadows of what never moves kept from frame to frame.

1. Cast into the shadow map only the geoms that move.
2. Let MuJoCo draw the opaque geoms and the sky, with that map.
3. Blend over them only the transparent triangles that cover a sample.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import mujoco
import numpy as np
from OpenGL import GL

from trajcache.render.exact import coverage
from trajcache.render.exact.coverage import Doubles, Floats, Indices, Integers
from trajcache.render.exact.readback import Readback
from trajcache.render.exact.recording import record_shapes, record_views
from trajcache.render.exact.replay import Replay
from trajcache.render.exact.shadow_map import ShadowMap
from trajcache.render.exact.stage import NoShortcut, Stage
from trajcache.render.renderer import Frames, Positions

#: MuJoCo casts no shadow for a geom of this category.
DECORATION = int(mujoco.mjtCatBit.mjCAT_DECOR)


class KeptMapPath:
    def __init__(self, stage: Stage) -> None:
        """Prepare for `stage`, or raise NoShortcut if this driver and this MuJoCo do not draw it as expected."""
        self._stage = stage
        self._raster = _ask_for_raster(stage)
        shapes, (camera, light) = record_shapes(stage), record_views(stage)
        if light.is_perspective or not camera.is_perspective:
            raise NoShortcut("the light that casts shadows is not directional, or the camera is orthographic")
        self._geometry = coverage.Geometry(
            np.ascontiguousarray(shapes.corners[:, :3].reshape(-1, 3, 3).T), shapes.spans
        )
        self._chosen = np.empty(3 * np.diff(shapes.spans).sum(), np.uint32)
        self._casters, self._meshes = stage.casters, np.flatnonzero(~stage.is_opaque)
        self._all_corners, self._all_spans = np.arange(len(shapes.corners), dtype=np.uint32), 3 * shapes.spans
        self._all_spans[self._meshes if stage.is_simple else slice(None), 0] = coverage.WHOLE
        self._caster_hulls = np.array([shapes.hull(geom, stage) for geom in self._casters.tolist()])
        self._scales = np.where(stage.is_scaled[:, None], stage.sizes, np.float32(1))
        self._replay, self._readback = Replay(stage, shapes), Readback(stage)

        self._draw_still_shadows()
        self._map = ShadowMap(stage, light)
        #: Where the map holds more than the shadows that are kept.
        self._written = self._map.everything
        inner_size = self._map.size - 2 * coverage.MAP_BORDER
        self._camera = camera.to_window(0, stage.width, stage.height)
        self._light = light.to_window(coverage.MAP_BORDER, inner_size, inner_size)
        self._finish_preparing()

    def render(self, states: Positions, *, cull: bool = True) -> Frames:
        """Without `cull`, all triangles are sent: that spares the processor, and still saves most of the map."""
        self._stage.make_current()
        self._written = self._map.everything  # The environment may have drawn since the last call.
        self._readback.begin(len(states))
        with self._replay.attached():
            for state in states:
                if not self._stage.pose(state):
                    self._stage.draw()
                    self._written = self._map.everything
                elif cull:
                    self._draw_chosen()
                else:
                    self._draw_all()
                self._readback.add_frame()
        return self._readback.finish()

    def _draw_still_shadows(self) -> None:
        for geom in self._casters:
            self._stage.geoms[geom].category = DECORATION
        self._stage.draw()
        self._stage.update()

    def _finish_preparing(self) -> None:
        self._prove_first_frame(self._all_spans)

    def _draw_chosen(self) -> None:
        self._cast_all_shadows()
        self._draw_opaque()
        self._draw_visible(self._place(self._camera))

    def _draw_all(self) -> None:
        self._cast_all_shadows()
        self._draw_opaque()
        self._draw_transparent(self._all_corners, self._all_spans)

    def _place(self, view: Doubles) -> Floats:
        return coverage.place(view, self._stage.positions, self._stage.rotations, self._scales)

    def _cast_all_shadows(self) -> None:
        outline = (self._place(self._light)[self._casters, :2] @ self._caster_hulls).swapaxes(0, 1).reshape(2, -1)
        box = np.concatenate([outline.min(axis=1) - 1, outline.max(axis=1) + 1]).clip(0, self._map.size - 1)
        self._cast_shadows(self._all_corners, self._all_spans, box.astype(np.int64)[None])

    def _cast_shadows(self, chosen: Indices, spans: Integers, written: Integers) -> None:
        self._map.restore(self._written)
        self._written = written
        with self._map.casting():
            self._replay.draw(self._casters.tolist(), chosen, spans, lit=False)

    def _draw_opaque(self) -> None:
        """Have MuJoCo look shadows up in the map without first redrawing it."""
        stage, framebuffer = self._stage, self._stage.context.shadowFBO
        for geom in np.flatnonzero(stage.is_opaque):
            stage.geoms[geom].category = DECORATION
        stage.context.shadowFBO = self._map.decoy_framebuffer
        try:
            with self._transparent_hidden():
                stage.draw()
        finally:
            stage.context.shadowFBO = framebuffer

    @contextmanager
    def _transparent_hidden(self) -> Iterator[None]:
        for geom in self._meshes:
            self._stage.geoms[geom].dataid = -1  # Sorted as before, and not drawn. The next pose undoes this.
        yield

    def _draw_visible(self, to_camera: Floats) -> None:
        if len(self._meshes):
            spans = coverage.select_visible(self._geometry, self._meshes, to_camera, self._raster, self._chosen)
            self._draw_transparent(self._chosen, spans)

    def _draw_transparent(self, chosen: Indices, spans: Integers) -> None:
        """Continue MuJoCo's frame, which has left camera, lights and blend function set, and the geoms sorted."""
        nearest_first = self._stage.scene.geomorder[: len(self._meshes)].tolist()
        switches = [GL.GL_BLEND, *(GL.GL_LIGHT0 + light for light in range(self._stage.scene.nlight))]
        for switch in switches:
            GL.glEnable(switch)
        GL.glDepthMask(GL.GL_FALSE)
        self._replay.draw(nearest_first + nearest_first[::-1], chosen, spans, lit=True)
        GL.glDepthMask(GL.GL_TRUE)
        for switch in switches:
            GL.glDisable(switch)

    def _prove_first_frame(self, caster_spans: Integers) -> None:
        """Compare with MuJoCo's own drawing: the map depth for depth, which pixels barely show, and the frame."""
        stage = self._stage
        with self._replay.attached():
            self._cast_shadows(self._all_corners, caster_spans, self._map.everything)
            depths = self._map.read(self._map.everything[0])
            self._draw_chosen()
        frame = stage.read()
        stage.update()
        stage.draw()
        if not np.array_equal(self._map.read(self._map.everything[0]), depths):
            raise NoShortcut("this MuJoCo casts shadows in another way")
        if not np.array_equal(stage.read(), frame):
            raise NoShortcut("this MuJoCo draws a frame in another way")


def _ask_for_raster(stage: Stage) -> coverage.Raster:
    if not all([GL.glCopyImageSubData, GL.glTexStorage2D]) or GL.glGetIntegerv(GL.GL_SUBPIXEL_BITS) < 8:
        raise NoShortcut("the driver is too old")
    count = stage.context.offSamples
    samples = np.array([GL.glGetMultisamplefv(GL.GL_SAMPLE_POSITION, index) for index in range(count)], np.float64)
    if not count or not np.array_equal(np.sort(samples[:, 1]), (np.arange(count) + 0.5) / count):
        raise NoShortcut("the driver's samples do not lie on evenly spaced lines")
    sample_x = samples[np.argsort(samples[:, 1]), 0]
    camera = stage.scene.camera[0]
    return coverage.Raster(stage.width, stage.height, sample_x, camera.frustum_near, camera.frustum_far)
