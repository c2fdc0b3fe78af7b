"""Evaluate a policy on the pixels that it was trained on, when those came from the fast renderer."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, SupportsFloat

import gymnasium
from gymnasium.utils import RecordConstructorArgs

from trajcache.render.fast import FastRenderer
from trajcache.render.renderer import Frames

_DRAWING_METHODS = ("get_pixel_observation", "render")


class FastPixels(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Draws an OGBench environment's observations, its goal images and `render()` with the fast renderer.

    Each is the frame that a fast cache holds for the environment's current `qpos`. Wrappers on either side of this one
    get the fast pixels, and the environment draws with OpenGL again when it is used without it.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], device: Literal["cpu", "cuda"] = "cpu") -> None:
        RecordConstructorArgs.__init__(self, device=device)
        gymnasium.Wrapper.__init__(self, env)
        self._simulator: Any = env.unwrapped
        if getattr(self._simulator, "_never_compiled", False):  # the first reset builds the model and colours it
            self._simulator.reset(options={"task_id": 1})
        self.renderer = FastRenderer(self._simulator, device)
        with self._drawing_fast():  # the environment draws a frame whenever it is asked for this
            self.observation_space = env.observation_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        with self._drawing_fast():
            return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        with self._drawing_fast():
            return self.env.step(action)

    def render(self) -> Any:
        with self._drawing_fast():
            return self.env.render()

    def get_pixel_observation(self) -> Frames:
        frame: Frames = self.renderer.render(self._simulator.data.qpos[None])[0]
        return frame

    @contextmanager
    def _drawing_fast(self) -> Iterator[None]:
        """The environment draws in the middle of `reset` and `step`, so replacing their results would save no time."""
        attributes = vars(self._simulator)
        overridden = {name: attributes[name] for name in _DRAWING_METHODS if name in attributes}
        attributes.update(dict.fromkeys(_DRAWING_METHODS, self.get_pixel_observation))
        try:
            yield
        finally:
            for name in _DRAWING_METHODS:
                del attributes[name]
            attributes.update(overridden)
