"""The arithmetic by which lerobot and torchcodec pick a row's frame, for many rows at once."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

#: LeRobotDataset's default tolerance_s.
TOLERANCE = 1e-4

Mask = NDArray[np.bool_]


def regular_timestamps(rows: int, fps: float) -> NDArray[np.float32]:
    """The loader passes each timestamp through torch.tensor, so it is float32 whatever the table stores."""
    return (np.arange(rows) / fps).astype(np.float32)


@dataclass(frozen=True)
class Served:
    """For each row. At most one of the masks is true, and none for a row that is served its frame."""

    is_past_the_end: Mask
    is_off_time: Mask
    is_damaged: Mask
    is_unreachable: Mask
    #: Fails only on releases that compare times in float32.
    is_off_in_float32: Mask

    @property
    def fails(self) -> Mask:
        return self.is_past_the_end | self.is_off_time | self.is_damaged | self.is_unreachable


class Video:
    def __init__(self, scan: dict[str, Any], *, by_pyav: bool = False) -> None:
        """Depth maps are read `by_pyav`, which takes the nearest frame, and all else by torchcodec."""
        self.by_pyav = by_pyav
        self.rate, self.declared_frames = float(scan["rate"]), int(scan["count"])
        self._numerator, self._denominator = scan["tick"]
        self._ticks = _expanded(scan["times"])
        #: When each frame is shown, in seconds.
        self.times = self._ticks.astype(np.float64) * self._numerator / self._denominator
        #: Whether it has B-frames.
        self.reorders = any(scan["reorders"])
        #: The frames that the next one is missing after.
        self.gaps = np.flatnonzero(np.diff(self.times) > 1.5 / self.rate)
        is_keyframe = np.isin(self._ticks, _expanded(scan["keyframes"]))
        self.is_damaged = np.isin(self._ticks, _expanded(scan["damaged"])) | self._may_need_a_dropped_frame(is_keyframe)
        self._is_unreachable = np.isin(
            self._ticks, _expanded(scan["unreachable_by_pyav" if by_pyav else "unreachable"])
        )

    def _may_need_a_dropped_frame(self, is_keyframe: Mask) -> Mask:
        """Such a frame decodes without an error, to a wrong picture."""
        groups = np.cumsum(is_keyframe)
        if self.reorders:
            return np.isin(groups, groups[self.gaps])
        # The group of the latest gap so far.
        latest = np.full(len(groups), -1)
        latest[self.gaps + 1] = groups[self.gaps]
        return np.asarray(np.maximum.accumulate(latest) == groups)

    def serve(self, asked: NDArray[np.float64]) -> Served:
        """`asked` is from_timestamp + timestamp."""
        last = len(self.times) - 1
        if self.by_pyav:
            found = np.searchsorted(self.times, asked - TOLERANCE)
            is_past, is_skipped = found > last, np.zeros(len(asked), bool)
        else:
            # lerobot rounds to an index, half to even. torchcodec counts a negative one from the end, which misses.
            indices = np.rint(asked * self.rate)
            found = self._first_frame_from(indices)
            is_past = (indices >= self.declared_frames) | (found > last)
            # Straight after the index before, torchcodec does not seek: it takes the next frame, whatever its time.
            is_skipped = (indices > 0) & (found - self._first_frame_from(indices - 1) > 1)
        found = np.minimum(found, last)
        # Since 0.11 torchcodec counts indices from the first frame's time, and before that from 0.
        starts_late = not self.by_pyav and abs(self.times[0]) > TOLERANCE
        is_off = ~is_past & (~(np.abs(asked - self.times[found]) <= TOLERANCE) | is_skipped | starts_late)
        is_damaged = ~is_past & ~is_off & self.is_damaged[found]
        is_unreachable = ~is_past & ~is_off & ~is_damaged & self._is_unreachable[found]
        with np.errstate(over="ignore"):
            is_near = np.abs(asked.astype(np.float32) - self.times[found].astype(np.float32)) < np.float32(TOLERANCE)
        is_fine = ~(is_past | is_off | is_damaged | is_unreachable)
        return Served(is_past, is_off, is_damaged, is_unreachable, is_fine & ~is_near)

    def _first_frame_from(self, indices: NDArray[np.float64]) -> NDArray[np.intp]:
        """torchcodec turns an index back into a time, and decodes up to the first frame that is not before it."""
        ticks = np.floor(indices / self.rate * self._denominator / self._numerator + 0.5)
        return np.asarray(np.searchsorted(self._ticks, np.clip(ticks, -(2**62), 2**62).astype(np.int64)))


def _expanded(runs: list[list[int]]) -> NDArray[np.int64]:
    parts = [first + step * np.arange(count, dtype=np.int64) for first, step, count in runs]
    return np.concatenate([np.empty(0, np.int64), *parts])
