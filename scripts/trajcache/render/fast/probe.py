"""What OpenGL leaves to the driver, asked or measured: where samples lie, and how colours are rounded.

Every function needs MuJoCo's context to be current, with its offscreen buffer bound, and leaves it as it was.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from trajcache.errors import TrajcacheError
from trajcache.render import gl
from trajcache.render.fast.layout import SAMPLES, Array

_SAMPLE_SHADER = """
#version 150 compatibility
uniform sampler2DMS image;
uniform int sample_index;
void main() { gl_FragColor = texelFetch(image, ivec2(gl_FragCoord.xy), sample_index); }
"""


@dataclass(frozen=True)
class Conventions:
    sample_positions: Array  # (SAMPLES, 2), from a pixel's bottom left corner
    subpixel_bits: int
    #: Whether colours are interpolated between the corners as rounded to the subpixel grid, or as they came.
    interpolates_snapped: bool
    #: Where in a pixel colours are taken, for each set of covered samples as a bit mask.
    shading_points: Array
    #: MuJoCo's polygon offset for shadows, which depends on its version and on the driver.
    shadow_offset_factor: float
    shadow_offset_units: float
    blend_tables: Array
    resolve_table: Array


def measure_conventions(alphas: Sequence[float]) -> Conventions:
    """Measure the driver after MuJoCo has drawn a frame, with a blend table for each of `alphas`."""
    from OpenGL import GL

    gl.discard_errors()
    version = GL.glGetString(GL.GL_VERSION).decode()
    if tuple(int(part) for part in version.split()[0].split(".")[:2]) < (3, 2):
        raise TrajcacheError(f"The fast renderer needs OpenGL 3.2, and has {version}. Set ogbench.renderer: env.")
    positions = np.zeros((SAMPLES, 2), np.float32)
    for sample in range(SAMPLES):
        GL.glGetMultisamplefv(GL.GL_SAMPLE_POSITION, sample, positions[sample])
    subpixel_bits = int(GL.glGetIntegerv(GL.GL_SUBPIXEL_BITS))
    shading_points = _shading_points(positions)
    with _canvas(256, 256):
        return Conventions(
            sample_positions=positions,
            subpixel_bits=subpixel_bits,
            interpolates_snapped=_interpolates_snapped(subpixel_bits),
            shading_points=shading_points,
            shadow_offset_factor=abs(float(GL.glGetFloatv(GL.GL_POLYGON_OFFSET_FACTOR))),
            shadow_offset_units=abs(float(GL.glGetFloatv(GL.GL_POLYGON_OFFSET_UNITS))),
            blend_tables=np.array([_blend_table(alpha) for alpha in alphas], np.uint8).reshape(-1, 256, 256),
            resolve_table=_resolve_table(),
        )


def read_samples(width: int, height: int) -> Array:
    """The samples of the frame that MuJoCo drew last, as (height, width, SAMPLES, 3), from the bottom row up."""
    from OpenGL import GL
    from OpenGL.GL import shaders

    gl.discard_errors()
    drawn = GL.glGetIntegerv(GL.GL_DRAW_FRAMEBUFFER_BINDING)
    with _canvas(width, height) as copy:
        _blit(drawn, GL.glGetIntegerv(GL.GL_DRAW_FRAMEBUFFER_BINDING), width, height)
        with _framebuffer(width, height, multisampled=False):
            GL.glBindTexture(GL.GL_TEXTURE_2D_MULTISAMPLE, copy)
            shader = shaders.compileShader(_SAMPLE_SHADER, GL.GL_FRAGMENT_SHADER)
            program = shaders.compileProgram(shader, validate=False)
            GL.glUseProgram(program)
            samples = []
            for sample in range(SAMPLES):
                GL.glUniform1i(GL.glGetUniformLocation(program, "sample_index"), sample)
                GL.glRectf(0, 0, width, height)
                samples.append(_read_pixels(width, height))
            GL.glUseProgram(0)
            GL.glDeleteProgram(program)
    return np.stack(samples, axis=2)


def _interpolates_snapped(subpixel_bits: int) -> bool:
    """Draw a ramp over a pixel's centre, from 0.6 subpixels before it to 3.4 after: it reads 0.15, or 0.25 snapped."""
    from OpenGL import GL

    before, after = 0.5 - 0.6 / 2**subpixel_bits, 0.5 + 3.4 / 2**subpixel_bits
    GL.glDisable(GL.GL_MULTISAMPLE)
    GL.glBegin(GL.GL_TRIANGLES)
    for grey, x, y in [(0, before, 0), (1, after, 0.5), (0, before, 1)]:
        GL.glColor3f(grey, grey, grey)
        GL.glVertex2f(x, y)
    GL.glEnd()
    GL.glEnable(GL.GL_MULTISAMPLE)
    return bool(_read_resolved(1, 1)[0, 0, 0] > 0.2 * 255)


def _shading_points(positions: Array) -> Array:
    """In pixel m, draw a triangle around just the samples of mask m, whose colours spell the position in the pixel."""
    from OpenGL import GL

    masks = range(1, 2**SAMPLES - 1)  # a pixel that is fully covered is shaded at its centre
    covered = {mask: [sample for sample in range(SAMPLES) if mask >> sample & 1] for mask in masks}
    with _canvas(2**SAMPLES, 1):
        GL.glBegin(GL.GL_TRIANGLES)
        for mask, samples in covered.items():
            for x, y in _triangle_around(positions[samples]).tolist():
                GL.glColor3f(x, y, 0)
                GL.glVertex2f(mask + x, y)
        GL.glEnd()
        drawn = read_samples(2**SAMPLES, 1)[0]
    points = np.full((2**SAMPLES, 2), 0.5)
    for mask, samples in covered.items():
        # Such points lie on sixteenths of a pixel or are means of samples, which recovers what a byte rounds off.
        points[mask] = np.round(drawn[mask, samples[0], :2] / 255 * 48) / 48
    return points


def _triangle_around(points: Array) -> Array:
    """A triangle that holds one, two or three of a pixel's samples and stays inside the pixel."""
    corners: Array
    if len(points) == 1:
        corners = points + np.array([[-0.1, -0.1], [0.1, -0.1], [0, 0.1]])
    elif len(points) == 2:
        start, end = points
        along = 0.1 * (end - start)
        sideways = along[::-1] * [1.5, -1.5]
        corners = np.array([start - along / 2 + sideways, start - along / 2 - sideways, end + 1.5 * along])
    else:
        corners = points + 0.2 * (points - points.mean(axis=0))
    return corners


def _blend_table(alpha: float) -> Array:
    from OpenGL import GL

    _draw_ramp(0)
    GL.glEnable(GL.GL_BLEND)
    GL.glBlendFunc(GL.GL_SRC_ALPHA, GL.GL_ONE_MINUS_SRC_ALPHA)
    for source in range(256):
        GL.glColor4f(source / 255, 0, 0, alpha)
        GL.glRectf(0, source, 256, source + 1)
    GL.glDisable(GL.GL_BLEND)
    return _read_resolved(256, 256)[..., 0]


def _resolve_table() -> Array:
    """In column v of row n, n samples hold v + 1 and the others v."""
    from OpenGL import GL

    _draw_ramp(0)
    GL.glEnable(GL.GL_SAMPLE_MASK)
    for raised in range(1, SAMPLES):
        GL.glSampleMaski(0, 2**raised - 1)
        _draw_ramp(1, bottom=raised, top=raised + 1)
    GL.glDisable(GL.GL_SAMPLE_MASK)
    return _read_resolved(256, SAMPLES)[..., 0].T.flatten()


def _draw_ramp(start: int, bottom: int = 0, top: int = 256) -> None:
    from OpenGL import GL

    for column in range(256):
        GL.glColor4f((start + column) / 255, 0, 0, 1)
        GL.glRectf(column, bottom, column + 1, top)


def _read_resolved(width: int, height: int) -> Array:
    from OpenGL import GL

    drawn = GL.glGetIntegerv(GL.GL_DRAW_FRAMEBUFFER_BINDING)
    with _framebuffer(width, height, multisampled=False):
        _blit(drawn, GL.glGetIntegerv(GL.GL_DRAW_FRAMEBUFFER_BINDING), width, height)
        return _read_pixels(width, height)


def _read_pixels(width: int, height: int) -> Array:
    from OpenGL import GL

    pixels = GL.glReadPixels(0, 0, width, height, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE)
    return np.frombuffer(pixels, np.uint8).reshape(height, width, 4)[..., :3]


def _blit(source: int, target: int, width: int, height: int) -> None:
    from OpenGL import GL

    GL.glBindFramebuffer(GL.GL_READ_FRAMEBUFFER, source)
    GL.glBlitFramebuffer(0, 0, width, height, 0, 0, width, height, GL.GL_COLOR_BUFFER_BIT, GL.GL_NEAREST)
    GL.glBindFramebuffer(GL.GL_READ_FRAMEBUFFER, target)


@contextmanager
def _canvas(width: int, height: int) -> Iterator[int]:
    """Draw plain colours in pixel coordinates into a multisampled texture. MuJoCo sets its matrices every frame."""
    from OpenGL import GL

    GL.glPushAttrib(GL.GL_ENABLE_BIT | GL.GL_VIEWPORT_BIT | GL.GL_CURRENT_BIT)
    try:
        GL.glActiveTexture(GL.GL_TEXTURE0)
        for feature in (GL.GL_LIGHTING, GL.GL_DEPTH_TEST, GL.GL_CULL_FACE, GL.GL_BLEND, GL.GL_TEXTURE_2D):
            GL.glDisable(feature)
        GL.glViewport(0, 0, width, height)
        GL.glMatrixMode(GL.GL_PROJECTION)
        GL.glLoadIdentity()
        GL.glOrtho(0, width, 0, height, -1, 1)
        GL.glMatrixMode(GL.GL_MODELVIEW)
        GL.glLoadIdentity()
        with _framebuffer(width, height, multisampled=True) as texture:
            yield texture
    finally:
        GL.glPopAttrib()


@contextmanager
def _framebuffer(width: int, height: int, multisampled: bool) -> Iterator[int]:
    from OpenGL import GL

    previous = GL.glGetIntegerv(GL.GL_DRAW_FRAMEBUFFER_BINDING)
    framebuffer, texture = GL.glGenFramebuffers(1), GL.glGenTextures(1)
    kind = GL.GL_TEXTURE_2D_MULTISAMPLE if multisampled else GL.GL_TEXTURE_2D
    try:
        GL.glBindTexture(kind, texture)
        if multisampled:
            GL.glTexImage2DMultisample(kind, SAMPLES, GL.GL_RGBA8, width, height, True)
        else:
            GL.glTexImage2D(kind, 0, GL.GL_RGBA8, width, height, 0, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, None)
        GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, framebuffer)
        GL.glFramebufferTexture2D(GL.GL_FRAMEBUFFER, GL.GL_COLOR_ATTACHMENT0, kind, texture, 0)
        yield texture
    finally:
        GL.glBindFramebuffer(GL.GL_FRAMEBUFFER, previous)
        GL.glDeleteFramebuffers(1, [framebuffer])
        GL.glDeleteTextures([texture])
