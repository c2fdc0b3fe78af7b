"""How far the fast renderer's frames are from the environment's, and whether that is near enough."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from trajcache.render.renderer import Frames

MAX_MEAN_ERROR = 0.05
#: A value is *close* if it differs by no more than this, of 255.
CLOSE = 2
MIN_CLOSE_SHARE = 0.999
#: The bounds are for a mean over frames, and single frames do exceed them. On Mesa a 64×64 frame's mean error is
#: 0.041 with a standard deviation of 0.006, so this many frames put the bound 8 standard errors away. They must come
#: from different episodes or moments: neighbouring frames err alike.
SAMPLE_FRAMES = 32


@dataclass(frozen=True)
class FrameError:
    """Counts and not means, so that samples pool exactly: `sum(errors, FrameError())`."""

    frames: int = 0
    values: int = 0
    equal_values: int = 0
    close_values: int = 0
    total_error: int = 0
    largest_error: int = 0

    @classmethod
    def between(cls, frames: Frames, reference: Frames) -> "FrameError":
        if frames.shape != reference.shape or frames.ndim != 4:
            raise ValueError(f"expected two equal stacks of frames, not shapes {frames.shape} and {reference.shape}")
        error = np.maximum(frames, reference) - np.minimum(frames, reference)
        return cls(
            frames=len(error),
            values=error.size,
            equal_values=int(np.count_nonzero(error == 0)),
            close_values=int(np.count_nonzero(error <= CLOSE)),
            total_error=int(error.sum(dtype=np.int64)),
            largest_error=int(error.max(initial=0)),
        )

    def __add__(self, other: "FrameError") -> "FrameError":
        return FrameError(
            frames=self.frames + other.frames,
            values=self.values + other.values,
            equal_values=self.equal_values + other.equal_values,
            close_values=self.close_values + other.close_values,
            total_error=self.total_error + other.total_error,
            largest_error=max(self.largest_error, other.largest_error),
        )

    @property
    def mean_error(self) -> float:
        return self.total_error / max(self.values, 1)

    @property
    def close_share(self) -> float:
        return self.close_values / max(self.values, 1)

    @property
    def passes(self) -> bool:
        """An empty sample certifies nothing."""
        return self.mean_error <= MAX_MEAN_ERROR and self.close_share >= MIN_CLOSE_SHARE

    def to_json(self) -> dict[str, Any]:
        """The counts, and for the reader what follows from them."""
        return {**vars(self), "mean_error": self.mean_error, "close_share": self.close_share, "passes": self.passes}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "FrameError":
        return cls(**{name: int(record[name]) for name in vars(cls())})

    def __str__(self) -> str:
        return (
            f"mean error {self.mean_error:.4f} of 255 (at most {MAX_MEAN_ERROR} allowed), "
            f"{self.close_share:.3%} of values within ±{CLOSE} (at least {MIN_CLOSE_SHARE:.1%} needed), "
            f"largest error {self.largest_error}, over {self.frames} frames"
        )
