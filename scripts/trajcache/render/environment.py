"""OGBench environments, set up as they are when a policy is evaluated."""

from typing import Any

from trajcache.errors import TrajcacheError


def make_environment(env_id: str, **overrides: Any) -> Any:
    """Return the unwrapped environment after its first reset, which compiles the model and sets its colours."""
    import gymnasium
    import ogbench  # noqa: F401  (registers the environments)

    try:
        env: Any = gymnasium.make(env_id, disable_env_checker=True, **overrides).unwrapped
    except gymnasium.error.Error as error:
        raise TrajcacheError(f"ogbench.env: {env_id!r} is not an OGBench environment. {error}") from None
    env.reset(seed=0, options={"task_id": 1, "render_goal": False})
    return env
