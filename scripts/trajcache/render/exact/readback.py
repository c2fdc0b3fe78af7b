"""Collect frames in a pixel buffer, so that a GPU is waited for once a batch and not once a frame."""

import ctypes

import mujoco
import numpy as np
from OpenGL import GL

from trajcache.render.exact.stage import Stage
from trajcache.render.renderer import Frames


class Readback:
    def __init__(self, stage: Stage) -> None:
        self._context = stage.context
        self._rectangle = (0, 0, stage.width, stage.height)
        # With alpha, the copy needs no conversion.
        self._shape = (stage.height, stage.width, 4)
        self._frame_bytes = 4 * stage.width * stage.height
        self._buffer = GL.glGenBuffers(1)
        self._count = 0

    def begin(self, capacity: int) -> None:
        self._count = 0
        GL.glBindBuffer(GL.GL_PIXEL_PACK_BUFFER, self._buffer)
        GL.glBufferData(GL.GL_PIXEL_PACK_BUFFER, capacity * self._frame_bytes, None, GL.GL_STREAM_READ)
        GL.glBindBuffer(GL.GL_PIXEL_PACK_BUFFER, 0)

    def add_frame(self) -> None:
        """Resolve the samples of the frame that was drawn last, and queue its copy."""
        GL.glBindFramebuffer(GL.GL_DRAW_FRAMEBUFFER, self._context.offFBO_r)
        GL.glBlitFramebuffer(*self._rectangle, *self._rectangle, GL.GL_COLOR_BUFFER_BIT, GL.GL_NEAREST)
        GL.glBindFramebuffer(GL.GL_READ_FRAMEBUFFER, self._context.offFBO_r)
        GL.glBindBuffer(GL.GL_PIXEL_PACK_BUFFER, self._buffer)
        offset = ctypes.c_void_p(self._count * self._frame_bytes)
        GL.glReadPixels(*self._rectangle, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, offset)
        GL.glBindBuffer(GL.GL_PIXEL_PACK_BUFFER, 0)
        mujoco.mjr_restoreBuffer(self._context)
        self._count += 1

    def finish(self) -> Frames:
        """Return the frames added since `begin`, top row first."""
        frames = np.empty((self._count, *self._shape), np.uint8)
        GL.glBindBuffer(GL.GL_PIXEL_PACK_BUFFER, self._buffer)
        GL.glGetBufferSubData(GL.GL_PIXEL_PACK_BUFFER, 0, frames.nbytes, ctypes.c_void_p(frames.ctypes.data))
        GL.glBindBuffer(GL.GL_PIXEL_PACK_BUFFER, 0)
        return np.ascontiguousarray(frames[:, ::-1, :, :3])
