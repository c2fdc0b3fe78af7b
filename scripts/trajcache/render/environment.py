"""OGBench environments, set up as they are when a policy is evaluated.

A *state* is one row of numbers that decides a frame: `qpos`, followed in scene and puzzle by `button_states`.
"""

import atexit
import functools
import warnings
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from trajcache.errors import TrajcacheError
from trajcache.render.renderer import Frames, Positions


def make_environment(env_id: str, camera: str | None = None, **overrides: Any) -> Any:
    """Return the unwrapped environment after its first reset, which compiles the model and sets its colours."""
    import gymnasium
    import ogbench  # noqa: F401  (registers the environments)

    warnings.filterwarnings("ignore", message=".*precision lowered by casting")
    try:
        env: Any = gymnasium.make(env_id, disable_env_checker=True, **overrides).unwrapped
    except gymnasium.error.Error as error:
        raise TrajcacheError(f"ogbench.env: {env_id!r} is not an OGBench environment. {error}") from None
    if _is_maze(env):
        Path(env.fullpath).unlink(missing_ok=True)  # OGBench writes each maze to a temporary file, and leaves it.
    # A reset would draw several observations that nobody looks at.
    env.render = lambda: None
    env.reset(seed=0, options={"task_id": 1, "render_goal": False})
    del env.render
    if camera is not None:
        use_camera(env, camera)
    atexit.register(_close_renderer, weakref.ref(env))
    return env


def use_camera(env: Any, camera: str) -> None:
    """Have an environment that was reset at least once draw its observations and goals from another of its cameras."""
    env = env.unwrapped
    names = [env.model.camera(index).name for index in range(env.model.ncam)]
    if camera not in names:
        raise TrajcacheError(f"ogbench.camera: this environment has no camera {camera!r}. It has: {', '.join(names)}.")
    if _is_maze(env):
        env.custom_camera = camera
    else:
        env.render = functools.partial(env.render, camera=camera)


def frame_shape(env: Any) -> tuple[int, int, int]:
    """Known without drawing."""
    return (env.height, env.width, 3) if _is_maze(env) else (env._render_height, env._render_width, 3)


def button_count(env: Any) -> int:
    return int(getattr(env, "_num_buttons", 0))


def write_state(env: Any, state: Positions) -> None:
    """Give the environment a state. Its bodies move when MuJoCo next computes their poses."""
    qpos, buttons = state[: env.model.nq], state[env.model.nq :]
    if len(buttons) != button_count(env):
        raise ValueError(f"a state has {env.model.nq} + {button_count(env)} numbers here, not {len(state)}")
    if len(buttons) and not np.array_equal(buttons, env._cur_button_states):
        env.set_state(qpos, env.data.qvel, buttons.astype(np.int64))
    env.data.qpos[:] = qpos


def observe(env: Any) -> Frames:
    """The pixel observation of the poses that MuJoCo computed last."""
    frame: Frames = env.render() if _is_maze(env) else env.get_pixel_observation()
    return frame


def mujoco_renderer(env: Any) -> Any:
    """The environment's `mujoco.Renderer`, or None before it has drawn."""
    return getattr(env, "custom_renderer" if _is_maze(env) else "_renderer", None)


def is_transparent(geom: Any) -> bool:
    """Whether MuJoCo blends this geom of a scene over the others."""
    return bool(geom.rgba[3] < 0.995)


def _is_maze(env: Any) -> bool:
    return hasattr(env, "maze_map")


def _close_renderer(reference: weakref.ref[Any]) -> None:
    """Older MuJoCo versions print a traceback for a renderer that outlives EGL's own clean-up at exit."""
    renderer = mujoco_renderer(reference())
    if renderer is not None:
        renderer.close()
