"""OGBench environments, set up as they are when a policy is evaluated."""

import atexit
import warnings
import weakref
from typing import Any

from trajcache.errors import TrajcacheError


def make_environment(env_id: str, **overrides: Any) -> Any:
    """Return the unwrapped environment after its first reset, which compiles the model and sets its colours."""
    import gymnasium
    import ogbench  # noqa: F401  (registers the environments)

    warnings.filterwarnings("ignore", message=".*precision lowered by casting")
    try:
        env: Any = gymnasium.make(env_id, disable_env_checker=True, **overrides).unwrapped
    except gymnasium.error.Error as error:
        raise TrajcacheError(f"ogbench.env: {env_id!r} is not an OGBench environment. {error}") from None
    # A reset would draw several observations that nobody looks at.
    env.get_pixel_observation = lambda: None
    env.reset(seed=0, options={"task_id": 1, "render_goal": False})
    del env.get_pixel_observation
    atexit.register(_close_renderer, weakref.ref(env))
    return env


def is_transparent(geom: Any) -> bool:
    """Whether MuJoCo blends this geom of a scene over the others."""
    return bool(geom.rgba[3] < 0.995)


def _close_renderer(reference: weakref.ref[Any]) -> None:
    """Older MuJoCo versions print a traceback for a renderer that outlives EGL's own clean-up at exit."""
    renderer = getattr(reference(), "_renderer", None)
    if renderer is not None:
        renderer.close()
