import sys

import mujoco
import numpy as np
import pytest

from trajcache.errors import TrajcacheError
from trajcache.ogbench.collect import Collector
from trajcache.render import gl
from trajcache.render.environment import make_environment
from trajcache.render.exact import ExactRenderer, checked, coverage, plain_frames, shadow_map

ARM, CUBE_POSITION, CUBE_ROTATION = slice(0, 6), slice(14, 17), slice(17, 21)
#: On llvmpipe, one triangle of the upper arm shows or not according to which others are sent with it.
EDGE_ON_TRIANGLE = [
    -1.1863693403614566, -1.7186723525693066, 2.1141231164942615, -1.91807851457054,
    -1.5707938727476334, 2.9460659443671977, 0.008507596180660272, 0.00015670558981465812,
    0.008795362554142936, -0.008687058619102255, 0.008503976128576975, 0.00014649736676495705,
    0.008738561961164099, -0.008708166881393944, 0.32715037412666587, 0.27728781349631754,
    0.019960725159241965, 0.22780090150866317, 2.6700136419055245e-13, -5.68663874759821e-13,
    0.973707732983486,
]  # fmt: skip

pytestmark = pytest.mark.skipif(
    not any(name in gl.select().name for name in ("llvmpipe", "NVIDIA")), reason="this driver takes the plain path"
)


@pytest.fixture(scope="module")
def env():
    return make_environment("visual-cube-single-v0")


@pytest.fixture(scope="module")
def renderer(env):
    return ExactRenderer(env)


@pytest.fixture(scope="module")
def states():
    return Collector("cube-single-v0").episode(seed=0, index=3)["qpos"]


def with_cube(state, position, rotation=(1, 0, 0, 0)):
    state = state.copy()
    state[CUBE_POSITION], state[CUBE_ROTATION] = position, rotation
    return state


def scrambled(states, count):
    """Arms anywhere, even through the floor or at the camera, and cubes tumbling in the air."""
    random = np.random.default_rng(0)
    qpos = states[random.integers(len(states), size=count)]
    qpos[:, ARM] += random.normal(0, 0.7, (count, 6))
    qpos[:, CUBE_POSITION] = random.uniform([0.1, -0.45, 0], [0.8, 0.45, 0.35], (count, 3))
    qpos[:, CUBE_ROTATION] = random.normal(size=(count, 4))
    return qpos


def assert_plain(renderer, env, qpos):
    np.testing.assert_array_equal(renderer.render(qpos), plain_frames(env, qpos))


def test_the_shortcuts_apply_to_the_cube_environment(renderer):
    assert renderer.plain_reason is None


def test_an_episode_is_drawn_as_the_environment_draws_it(renderer, env, states):
    assert_plain(renderer, env, states[::8])


@pytest.mark.slow
def test_awkward_states(renderer, env, states):
    camera = env.data.camera("front_pixels").xpos
    cube_places = {
        "at the frame's edge": (0.55, 0.32, 0.02),
        "with a face edge-on": (0.45, camera[1] + 0.0202, 0.02),
        "sunk in the floor": (0.4, 0.1, 0.0),
        "around the camera": camera,
        "far away": (1e6, 0, 0),
    }
    qpos = [with_cube(states[20], place) for place in cube_places.values()]
    assert_plain(renderer, env, np.array([*qpos, EDGE_ON_TRIANGLE, *scrambled(states, 8)]))


@pytest.mark.parametrize("cull", [False, True])
def test_both_ways_to_share_work_with_a_gpu(renderer, env, states, cull):
    qpos = np.concatenate([scrambled(states, 2), states[:1]])
    np.testing.assert_array_equal(renderer._shortcuts.render(qpos, cull=cull), plain_frames(env, qpos))


def test_every_texel_that_may_be_read_holds_mujocos_depth(renderer, env, states):
    """Far more sensitive than pixels, which show a missing caster only if no other one shades the same spot."""
    culled = renderer._shortcuts
    everything = culled._map.everything[0]
    for qpos in (states[[5, 30]], scrambled(states, 2)):
        culled.render(qpos)
        ours = culled._map.read(everything)
        reads = culled._frame_reads(culled._place(culled._camera), culled._place(culled._light))
        plain_frames(env, qpos[-1:])
        differs = ours != culled._map.read(everything)
        assert differs.any()
        assert not any(differs[y0 : y1 + 1, x0 : x1 + 1].any() for x0, y0, x1, y1 in reads)


def test_a_frame_depends_on_its_own_row_alone(renderer, states):
    qpos = states[::6]
    frames = renderer.render(qpos)
    order = [7, 0, 0, 3, 7, 1]
    np.testing.assert_array_equal(renderer.render(qpos[order]), frames[order])
    assert renderer.render(qpos[:0]).shape == (0, *renderer.frame_shape)


@pytest.mark.slow
def test_the_environment_is_left_drawing_as_a_fresh_one_does(renderer, env, states):
    import gymnasium

    fresh = gymnasium.make("visual-cube-single-v0", disable_env_checker=True).unwrapped
    fresh.reset(seed=0, options={"task_id": 1, "render_goal": False})
    expected = plain_frames(fresh, states[10:11])
    np.testing.assert_array_equal(renderer.render(states[10:11]), expected)
    np.testing.assert_array_equal(plain_frames(env, states[10:11]), expected)


@pytest.mark.parametrize("field", ["mat_rgba", "cam_pos", "light_dir"])
@pytest.mark.slow
def test_a_model_that_changed_is_still_drawn_right(renderer, env, states, field):
    values = getattr(env.model, field)
    original = values.copy()
    values[:, 0] += 0.1
    try:
        assert_plain(renderer, env, states[:1])
    finally:
        values[:] = original
        mujoco.mj_forward(env.model, env.data)


def test_the_first_frame_and_a_sparse_sample_are_checked(renderer, states, monkeypatch):
    checked_rows = []
    monkeypatch.setattr(checked, "CHECK_INTERVAL", 5)
    monkeypatch.setattr(renderer, "_frames_until_check", 0)
    monkeypatch.setattr(renderer, "_check", lambda frame, row: checked_rows.append(row))
    for batch in np.split(states[:12], [3, 4]):
        renderer.render(batch)
    np.testing.assert_array_equal(checked_rows, states[:12:5])


@pytest.mark.slow
def test_a_wrong_frame_stops_the_build(env, states, monkeypatch):
    renderer = ExactRenderer(env)
    monkeypatch.setattr(coverage, "select_visible", lambda geometry, *_: np.zeros_like(geometry.spans))
    with pytest.raises(TrajcacheError, match="TRAJCACHE_PLAIN_RENDERING=1"):
        renderer.render(states[:1])


@pytest.mark.parametrize(
    ("prepare", "reason"),
    [
        (lambda patch: patch.setenv("TRAJCACHE_PLAIN_RENDERING", "1"), "TRAJCACHE_PLAIN_RENDERING"),
        (lambda patch: patch.setitem(sys.modules, "numba", None), "numba"),
        (lambda patch: patch.setattr(shadow_map, "MAP_BORDER", 0), "casts shadows in another way"),
    ],
)
def test_the_plain_path_runs_when_in_doubt(env, states, monkeypatch, prepare, reason):
    prepare(monkeypatch)
    renderer = ExactRenderer(env)
    assert reason in renderer.plain_reason
    assert_plain(renderer, env, states[:1])


def test_another_driver_takes_the_plain_path(env, monkeypatch):
    monkeypatch.setattr(gl, "current_driver", lambda: {"gl_renderer": "Apple M2", "gl_version": "2.1"})
    assert "neither llvmpipe nor" in ExactRenderer(env).plain_reason


@pytest.mark.slow
def test_an_opaque_arm_is_drawn_right(env, states):
    original = env.model.mat_rgba.copy()
    env.model.mat_rgba[:, 3] = 1
    try:
        assert_plain(ExactRenderer(env), env, states[::30])
    finally:
        env.model.mat_rgba[:] = original


@pytest.mark.slow
def test_many_scrambled_states(renderer, env, states):
    assert_plain(renderer, env, scrambled(states, 200))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "size"), [("quadruple", {}), ("double", {"width": 224, "height": 160})])
def test_other_cube_environments_and_sizes(name, size):
    env = make_environment(f"visual-cube-{name}-v0", **size)
    renderer = ExactRenderer(env)
    assert renderer.plain_reason is None
    assert_plain(renderer, env, Collector(f"cube-{name}-v0").episode(seed=1, index=0)["qpos"][::2])


@pytest.mark.slow
def test_another_camera(states):
    env = make_environment("visual-cube-single-v0", camera="front")
    renderer = ExactRenderer(env)
    assert renderer.plain_reason is None
    assert_plain(renderer, env, np.concatenate([states[::10], scrambled(states, 10)]))


@pytest.mark.slow
def test_another_kind_of_scene_takes_the_plain_path():
    env = make_environment("cube-single-v0")
    renderer = ExactRenderer(env)
    assert "transparent meshes" in renderer.plain_reason
    assert_plain(renderer, env, env.data.qpos[None].copy())
