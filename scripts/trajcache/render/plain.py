"""Draw states just as the environment does, with no shortcut. Without a display, call `gl.select` first."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trajcache.render.environment import make_environment, observe, write_state
from trajcache.render.renderer import Frames, Positions


def plain_frames(env: Any, states: Positions) -> Frames:
    import mujoco  # It fixes its GL back end on import.

    frames = []
    for state in states:
        write_state(env, state)
        mujoco.mj_forward(env.model, env.data)
        frames.append(np.array(observe(env)))
    return np.stack(frames)


def draw_sample(sample: Mapping[str, Any]) -> Frames:
    """Draw the `sample` of a pixel cache's sidecar: one frame for each of its `rows`."""
    env = make_environment(sample["env"], sample["camera"], width=sample["width"], height=sample["height"])
    observe(env)  # MuJoCo centres an endless floor on the camera of the frame before.
    return plain_frames(env, np.array(sample["states"], np.float64))
