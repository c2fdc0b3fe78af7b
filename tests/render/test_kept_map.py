"""The exact renderer's shortcuts in scene, puzzle and the mazes."""

import numpy as np
import pytest

from trajcache.render import gl
from trajcache.render.environment import button_count, make_environment
from trajcache.render.exact import ExactRenderer, plain_frames

pytestmark = pytest.mark.skipif("llvmpipe" not in gl.select().name, reason="other drivers take the plain path")


def scrambled(env, count):
    """Limbs anywhere, even through floor and walls, all over the maze, and any buttons."""
    random = np.random.default_rng(0)
    qpos = env.data.qpos + random.normal(0, 0.5, (count, env.model.nq))
    if hasattr(env, "maze_map"):
        qpos[:, :3] = random.uniform([-4, -4, 0], [30, 24, 1.2], (count, 3))
    else:
        qpos[:, 14:] = env.data.qpos[14:] + random.normal(0, 0.05, (count, env.model.nq - 14))
    return np.hstack([qpos, random.integers(0, 2, (count, button_count(env)))])


def slow(*arguments):
    return pytest.param(*arguments, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("name", "options", "count"),
    [
        ("antmaze-teleport", {}, 4),
        slow("antmaze-giant", {"width": 224, "height": 160}, 20),
        slow("humanoidmaze-large", {"camera": "egocentric"}, 20),
        slow("scene", {}, 15),
        slow("puzzle-4x6", {"camera": "front", "width": 96, "height": 80}, 10),
    ],
)
def test_frames_and_shadow_map_are_mujocos(name, options, count):
    env = make_environment(f"visual-{name}-v0", **options)
    renderer, states = ExactRenderer(env), scrambled(env, count)
    assert renderer.plain_reason is None
    shortcuts = renderer._shortcuts
    assert all(map(shortcuts._stage.pose, states))
    frames = shortcuts.render(states)
    # A shadow that an earlier frame left behind would stay in the map, whether or not this camera sees it.
    depths = shortcuts._map.read(shortcuts._map.everything[0])
    np.testing.assert_array_equal(frames, plain_frames(env, states))
    assert np.array_equal(depths, shortcuts._map.read(shortcuts._map.everything[0]))

    env.model.light_dir[:, 0] += 0.3
    np.testing.assert_array_equal(renderer.render(states[:1]), plain_frames(env, states[:1]))


def test_a_gpu_takes_the_plain_path(monkeypatch):
    monkeypatch.setattr(gl, "current_driver", lambda: {"gl_renderer": "NVIDIA H100", "gl_version": "4.6"})
    assert "on a GPU" in ExactRenderer(make_environment("visual-antmaze-medium-v0")).plain_reason
