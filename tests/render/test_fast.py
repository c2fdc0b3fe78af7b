import numpy as np
import pytest

from support.toy_scene import ToyEnvironment
from trajcache.errors import TrajcacheError
from trajcache.ogbench.collect import Collector
from trajcache.render.certify import FrameError
from trajcache.render.environment import make_environment
from trajcache.render.exact import plain_frames
from trajcache.render.fast import FastRenderer

MORE = "<!-- more -->"


def assert_nearly_exact(env, qpos):
    error = FrameError.between(FastRenderer(env).render(qpos), plain_frames(env, qpos))
    assert error.passes and error.mean_error < 0.02, str(error)


def oracle_states(cubes, count):
    qpos = Collector(f"cube-{cubes}-v0").episode(seed=5, index=0)["qpos"]
    return qpos[np.linspace(0, len(qpos) - 1, count).astype(int)]


@pytest.mark.parametrize(
    ("cubes", "width", "height"),
    [
        ("single", 64, 64),
        pytest.param("double", 96, 50, marks=pytest.mark.slow),
        pytest.param("triple", 48, 48, marks=pytest.mark.slow),
        pytest.param("quadruple", 64, 64, marks=pytest.mark.slow),
        pytest.param("quadruple", 224, 224, marks=pytest.mark.slow),
    ],
)
def test_cube_frames_are_within_the_bounds(cubes, width, height):
    qpos = oracle_states(cubes, 10)
    env = make_environment(f"visual-cube-{cubes}-v0", width=width, height=height)
    renderer = FastRenderer(env)
    error = FrameError.between(renderer.render(qpos), plain_frames(env, qpos))
    assert renderer.frame_shape == (height, width, 3)
    assert error.passes, str(error)


@pytest.mark.slow
def test_cube_frames_are_nearly_exact_when_the_arms_alpha_is_no_rounding_tie():
    qpos = oracle_states("quadruple", 5)
    # A tilted cube in the air shades another.
    qpos[:, -14:] = [0.5, 0.1, 0.02, 1, 0, 0, 0, 0.51, 0.11, 0.09, 0.8, 0.4, 0.2, 0.4]
    env = make_environment("visual-cube-quadruple-v0")
    env.model.mat_rgba[:, 3] = np.round(env.model.mat_rgba[:, 3] * 255) / 255
    assert_nearly_exact(env, qpos)


@pytest.mark.parametrize(
    "replace",
    [
        {},
        {'name="sun"': 'name="sun" castshadow="false"'},
        {'name="floor" type="plane"': 'name="floor" group="4" type="plane"'},
        {'size="1 .8 .1"': 'size="0 0 .1" euler="5 -8 0"'},
        {'extent="1.5"': 'extent=".4"'},
        {'dir=".3 .2 -1"': 'dir="-1 0 -.05"', 'pos="0 0 3"': 'pos="3 0 .5"'},
        {'.3 .4"/>\n      <body': '.3 1"/>\n      <body', '.8 .6"': '.8 1"'},
        {"<visual>": '<visual><map znear=".9"/>'},
        {'type="box"': 'type="box" group="4"', 'type="mesh"': 'type="mesh" group="4"'},
    ],
    ids=[
        "as it is",
        "no shadows",
        "no floor",
        "endless slope",
        "small shadow map",
        "low sun",
        "all opaque",
        "cut by the near plane",
        "floor alone",
    ],
)
def test_another_scene_is_nearly_exact(replace):
    with ToyEnvironment(replace) as env:
        assert_nearly_exact(env, env.states(12))


def test_a_frame_depends_on_its_own_row_alone():
    with ToyEnvironment() as env:
        qpos = env.states(8)
        qpos[3, :3] = 0.1, -0.9, 0.8  # so near that it needs more fragments than there is room for at first
        together, renderer = FastRenderer(env).render(qpos), FastRenderer(env)
        assert np.array_equal(together[::-1], [renderer.render(row[None])[0] for row in qpos[::-1]])
        assert FrameError.between(together, plain_frames(env, qpos)).passes


def test_the_environment_draws_as_before():
    with ToyEnvironment() as env:
        before = env.get_pixel_observation()
        FastRenderer(env)
        assert np.array_equal(env.get_pixel_observation(), before)


def test_identity_names_the_algorithm_the_device_and_the_driver():
    with ToyEnvironment() as env:
        assert set(FastRenderer(env).identity) == {"fast_version", "fast_device", "gl_renderer", "gl_version"}


def test_any_finite_qpos_is_drawn():
    with ToyEnvironment() as env:
        renderer, qpos = FastRenderer(env), env.states(5).astype(np.float32)
        qpos.flags.writeable = False
        assert np.array_equal(renderer.render(qpos[::2]), renderer.render(qpos.astype(float))[::2])
        assert renderer.render(qpos[:0]).shape == (0, 40, 56, 3)
        extremes = np.array([0, 1e-300, 1e6, -1e30, 1e300])[:, None] * np.ones(env.model.nq)
        assert renderer.render(extremes).any(axis=(1, 2, 3)).all()


def test_bad_arguments_are_named():
    with ToyEnvironment() as env:
        renderer, qpos = FastRenderer(env), env.states(3)
        with pytest.raises(TrajcacheError, match=r"shape \(3, 12\).*\(rows, 13\)"):
            renderer.render(qpos[:, 1:])
        qpos[2, 4] = np.nan
        with pytest.raises(TrajcacheError, match="Row 2"):
            renderer.render(qpos)
        with pytest.raises(TrajcacheError, match="'tpu'"):
            FastRenderer(env, "tpu")


@pytest.mark.parametrize(
    ("replace", "named"),
    [
        ({MORE: '<geom name="ball" size=".1"/>'}, r"sphere geoms \(geom ball\)"),
        ({MORE: '<site name="mark"/>'}, r"sites.*\(site mark\)"),
        ({MORE: '<body mocap="true"><geom type="box" size=".1 .1 .1"/></body>'}, "mocap"),
        ({MORE: '<geom type="plane" size="1 1 1"/>'}, "several planes"),
        ({MORE: '<light directional="true"/>'}, "shadows from several lights"),
        ({'name="sun" directional="true"': 'name="sun"'}, "shadows from a spotlight"),
        ({'dir=".3 .2 -1"': 'dir="0 0 1"'}, "light below the floor"),
        ({"<freejoint/>": '<freejoint/><light name="torch" castshadow="false"/>'}, r"moving light \(torch\)"),
        ({"<camera ": '<camera mode="targetbody" target="die" '}, "moving camera"),
        ({'texrepeat="2 2"': 'reflectance=".2"'}, r"reflections \(geom floor\)"),
        ({'material="glowing"': 'material="floor"'}, r"textures.*\(geom die\)"),
        ({'material="floor"': 'rgba="1 1 1 .5"'}, "plane that is transparent"),
        ({"<quality ": '<quality offsamples="0" '}, "0 samples"),
    ],
)
def test_an_unmodelled_feature_is_refused_by_name(replace, named):
    with ToyEnvironment(replace) as env, pytest.raises(TrajcacheError, match=f"{named}.*ogbench.renderer: env"):
        FastRenderer(env)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env_id", "named"),
    [
        ("visual-scene-v0", "button states"),
        ("visual-puzzle-3x3-v0", "button states"),
        ("visual-antmaze-medium-v0", "camera"),
        ("cube-single-v0", "mocap"),
    ],
)
def test_other_ogbench_environments_are_refused(env_id, named):
    with pytest.raises(TrajcacheError, match=named):
        FastRenderer(make_environment(env_id))
