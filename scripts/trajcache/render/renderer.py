"""What the pipeline asks of a renderer."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Positions = NDArray[np.float64]
Frames = NDArray[np.uint8]


class Renderer(Protocol):
    frame_shape: tuple[int, int, int]
    #: All that decides the bytes, besides the environment and the package versions. Frames that were drawn under
    #: different identities never meet in a cache.
    identity: dict[str, str]
    #: Frames to ask for at once: enough for full speed, and at most a few seconds of work.
    batch_frames: int

    def render(self, states: Positions, /) -> Frames:
        """Draw one frame for each row of `states`. A frame depends on its own row alone."""
        ...
