import numpy as np
from OpenGL import GL
from OpenGL.GL import shaders

from support.toy_scene import ToyEnvironment
from trajcache.render.fast import probe

VERTEX = """#version 150 compatibility
centroid out vec4 colour;
void main() { colour = gl_Color; gl_Position = ftransform(); }
"""
FRAGMENT = """#version 150 compatibility
centroid in vec4 colour;
void main() { gl_FragColor = colour; }
"""


def test_a_driver_that_shades_inside_the_covered_samples_is_recognised():
    """NVIDIA's does. These shaders make any driver do so."""
    with ToyEnvironment() as env:
        env.get_pixel_observation()
        samples = probe.measure_conventions([]).sample_positions
        stages = (
            shaders.compileShader(VERTEX, GL.GL_VERTEX_SHADER),
            shaders.compileShader(FRAGMENT, GL.GL_FRAGMENT_SHADER),
        )
        GL.glUseProgram(shaders.compileProgram(*stages))
        points = probe.measure_conventions([]).shading_points
    for mask in range(1, 15):
        covered = samples[[sample for sample in range(4) if mask >> sample & 1]]
        assert np.all((covered.min(axis=0) <= points[mask]) & (points[mask] <= covered.max(axis=0))), mask
    assert points[15].tolist() == [0.5, 0.5]
