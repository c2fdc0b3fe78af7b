import gymnasium
import mujoco
import numpy as np
import ogbench  # noqa: F401
import pytest

from trajcache.render.certify import FrameError
from trajcache.render.environment import make_environment
from trajcache.render.fast import FastRenderer
from trajcache.render.wrapper import FastPixels

ENV_ID = "visual-cube-double-v0"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def training_renderer():
    return FastRenderer(make_environment(ENV_ID))


@pytest.fixture(scope="module")
def env(training_renderer):
    with FastPixels(gymnasium.make(ENV_ID, disable_env_checker=True)) as wrapped:
        yield wrapped


def test_observations_and_goals_are_the_training_pixels_and_opengl_is_skipped(env, training_renderer, monkeypatch):
    def training_frame(qpos):
        return training_renderer.render(qpos[None])[0]

    drawn_states = []
    compute_observation = env.unwrapped.compute_observation

    def record_state():
        drawn_states.append(env.unwrapped.data.qpos.copy())
        return compute_observation()

    monkeypatch.setattr(env.unwrapped, "compute_observation", record_state)
    monkeypatch.setattr(mujoco, "mjr_render", lambda *_: pytest.fail("OpenGL drew a frame"))

    observation, info = env.reset(seed=3, options={"task_id": 2, "render_goal": True})
    assert env.observation_space.contains(observation)
    assert np.array_equal(observation, training_frame(info["qpos"]))
    assert np.array_equal(info["goal"], training_frame(drawn_states[-2]))
    assert np.array_equal(info["goal_rendered"], info["goal"])
    assert not np.array_equal(info["goal"], observation)
    for _ in range(3):
        observation, *_, info = env.step(np.array([1, -1, 0.5, 0, 1], np.float32))
        assert np.array_equal(observation, training_frame(info["qpos"]))
    assert np.array_equal(env.render(), observation)


def test_the_environment_itself_still_uses_opengl_even_after_an_error(env):
    observation, _ = env.reset(seed=0)
    with pytest.raises(AssertionError, match="Task ID"):
        env.reset(options={"task_id": 99})
    assert not {"render", "get_pixel_observation"} & set(vars(env.unwrapped))
    assert FrameError.between(observation[None], env.unwrapped.get_pixel_observation()[None]).mean_error < 0.1
