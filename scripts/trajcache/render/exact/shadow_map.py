"""MuJoCo's shadow map, kept from frame to frame instead of cleared and drawn anew."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

import mujoco
import numpy as np
from numpy.typing import NDArray
from OpenGL import GL

from trajcache.render.exact.coverage import MAP_BORDER, Integers
from trajcache.render.exact.recording import View
from trajcache.render.exact.stage import Stage


class ShadowMap:
    """Boxes are rows of x0, y0, x1, y1: the first and the last texel."""

    def __init__(self, stage: Stage, light: View) -> None:
        """Keep a copy of the map as it is now, with the shadows of what never moves."""
        self._context, self._light = stage.context, light
        self._framebuffer, self._texture = stage.context.shadowFBO, stage.context.shadowTex
        self.size: int = stage.context.shadowSize
        self.everything = np.array([[0, 0, self.size - 1, self.size - 1]])

        GL.glBindTexture(GL.GL_TEXTURE_2D, self._texture)
        texel_format = int(GL.glGetTexLevelParameteriv(GL.GL_TEXTURE_2D, 0, GL.GL_TEXTURE_INTERNAL_FORMAT))
        self._kept_texture = int(GL.glGenTextures(1))
        GL.glBindTexture(GL.GL_TEXTURE_2D, self._kept_texture)
        GL.glTexStorage2D(GL.GL_TEXTURE_2D, 1, texel_format, self.size, self.size)
        GL.glBindTexture(GL.GL_TEXTURE_2D, 0)
        _copy(self._texture, self._kept_texture, self.everything)

        #: Stands in for the map where MuJoCo is not to touch it.
        self.decoy_framebuffer = int(GL.glGenFramebuffers(1))
        decoy_depth = GL.glGenRenderbuffers(1)
        GL.glBindRenderbuffer(GL.GL_RENDERBUFFER, decoy_depth)
        GL.glRenderbufferStorage(GL.GL_RENDERBUFFER, texel_format, 1, 1)
        with self._bound(self.decoy_framebuffer):
            GL.glFramebufferRenderbuffer(GL.GL_FRAMEBUFFER, GL.GL_DEPTH_ATTACHMENT, GL.GL_RENDERBUFFER, decoy_depth)
            GL.glDrawBuffer(GL.GL_NONE)
            GL.glReadBuffer(GL.GL_NONE)

    def restore(self, boxes: Integers) -> None:
        _copy(self._kept_texture, self._texture, boxes)

    def shade_everything(self) -> None:
        with self._bound(self._framebuffer):
            GL.glClearBufferfv(GL.GL_DEPTH, 0, np.ones(1, np.float32))

    def read(self, box: Integers) -> NDArray[np.uint32]:
        x0, y0, x1, y1 = box.tolist()
        depths = np.empty((y1 + 1 - y0, x1 + 1 - x0), np.uint32)
        pointer = ctypes.c_void_p(depths.ctypes.data)
        with self._bound(self._framebuffer):
            GL.glReadPixels(x0, y0, x1 + 1 - x0, y1 + 1 - y0, GL.GL_DEPTH_COMPONENT, GL.GL_UNSIGNED_INT, pointer)
        return depths

    @contextmanager
    def casting(self) -> Iterator[None]:
        """Direct drawing into the map. The depth test and the polygon offset stay as MuJoCo's last frame left them."""
        with self._bound(self._framebuffer):
            inner_size = self.size - 2 * MAP_BORDER
            GL.glViewport(MAP_BORDER, MAP_BORDER, inner_size, inner_size)
            GL.glMatrixMode(GL.GL_PROJECTION)
            GL.glLoadMatrixf(self._light.projection)
            GL.glMatrixMode(GL.GL_MODELVIEW)
            GL.glLoadMatrixf(self._light.modelview)
            # mjr_render sets viewport, matrices, lighting and culling for itself, but expects the offset to be off.
            GL.glDisable(GL.GL_LIGHTING)
            GL.glDisable(GL.GL_CULL_FACE)
            GL.glEnable(GL.GL_POLYGON_OFFSET_FILL)
            try:
                yield
            finally:
                GL.glDisable(GL.GL_POLYGON_OFFSET_FILL)

    @contextmanager
    def _bound(self, framebuffer: int) -> Iterator[None]:
        GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, framebuffer)
        try:
            yield
        finally:
            mujoco.mjr_restoreBuffer(self._context)


def _copy(source: int, target: int, boxes: Integers) -> None:
    for x0, y0, x1, y1 in boxes.tolist():
        if x0 <= x1:
            corner = (GL.GL_TEXTURE_2D, 0, x0, y0, 0)
            GL.glCopyImageSubData(source, *corner, target, *corner, x1 + 1 - x0, y1 + 1 - y0, 1)
