"""One shard of either layout, read some whole chunks at a time."""

import math
from dataclasses import dataclass

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from trajcache.load.atari.files import opened
from trajcache.load.epoch import Rows
from trajcache.load.reader import Batch, Stamp, damaged

STACK = 4
_COLUMNS = {"action": "actions", "reward": "rewards", "terminated": "terminals"}


@dataclass(frozen=True)
class Layout:
    is_shuffled: bool
    chunk_steps: int
    frame_shape: tuple[int, ...]

    def frames_of(self, steps: int) -> tuple[int, ...]:
        """The shape of the frames that so many steps need."""
        # Of episodes: three frames before them, one after them, and a black one.
        return (steps * 2 * STACK if self.is_shuffled else steps + STACK + 1, *self.frame_shape)


def _are_strips(chunk: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    return chunk[1:] == (*shape[1:-2], chunk[-2], shape[-1]) and shape[-2] % chunk[-2] == 0


class Shard:
    def __init__(self, stamp: Stamp) -> None:
        self.stamp = stamp
        with opened(stamp) as file:
            is_shuffled, frames = bool(file.file.attrs["shuffled"]), file["observations"]
            if frames.compression != "gzip" or frames.shuffle or not _are_strips(frames.chunks, frames.shape):
                raise ValueError("its frames are not in gzip chunks of equal horizontal strips")
            self._chunk_shape: tuple[int, ...] = frames.chunks
            self.layout, self.steps = Layout(is_shuffled, frames.chunks[0], frames.shape[-2:]), len(frames)
            #: The steps that are no transitions, because what followed them was never recorded.
            self.timeouts: Rows = np.flatnonzero([] if is_shuffled else file["timeouts"][:])
            self._episode_starts: Rows = np.append(0, np.empty(0, int) if is_shuffled else file["episode_ends"][:])

    def columns(self, start: int, stop: int) -> Batch:
        """All but the frames."""
        with opened(self.stamp) as file:
            columns = {key: file[name][start:stop] for key, name in _COLUMNS.items()}
        truncated = np.zeros(stop - start, bool)
        first, last = np.searchsorted(self.timeouts, (start + 1, stop + 1))
        truncated[self.timeouts[first:last] - 1 - start] = True
        # After a terminal step, a timeout is another episode's only step.
        return {**columns, "truncated": truncated & ~columns["terminated"]}

    def read(self, start: int, steps: int, frames: NDArray[np.uint8]) -> Batch:
        """Fill `frames`. In the result, each observation is the places of its four frames among them."""
        stop = min(start + steps, self.steps)
        if self.layout.is_shuffled:
            halves = frames.reshape(2, steps, STACK, *frames.shape[1:])
            self._unpack("observations", start, stop, halves[0])
            self._unpack("next_observations", start, stop, halves[1])
            now, then = np.arange(len(frames)).reshape(2, steps, STACK)[:, : stop - start]
        else:
            first, black = max(start - STACK + 1, 0), len(frames) - 1
            self._unpack("observations", first, min(stop + 1, self.steps), frames)
            frames[black] = 0
            numbers = np.arange(start, stop)[:, None]
            episodes = np.searchsorted(self._episode_starts, numbers, side="right")
            seen = numbers + np.arange(1 - STACK, 2)
            is_recorded = (self._episode_starts[episodes - 1] <= seen) & (seen < self._episode_starts[episodes])
            places = np.where(is_recorded, seen - first, black)
            now, then = places[:, :-1], places[:, 1:]
        return {**self.columns(start, stop), "observation": now, "next_observation": then}

    def _unpack(self, name: str, start: int, stop: int, out: NDArray[np.uint8]) -> None:
        length, *stack, height, _ = self._chunk_shape
        firsts, tops = range(start - start % length, stop, length), range(0, out.shape[-2], height)
        corners = [(first, *[0] * len(stack), top, 0) for first in firsts for top in tops]
        with opened(self.stamp) as file:
            chunks = [file[name].id.read_direct_chunk(corner)[1] for corner in corners]
        for (first, *_, top, _), chunk in zip(corners, chunks, strict=True):
            try:
                pixels = isal_zlib.decompress(chunk, bufsize=math.prod(self._chunk_shape) + 1)
                rows = np.frombuffer(pixels, np.uint8).reshape(self._chunk_shape)
            except (isal_zlib.error, ValueError) as error:  # type: ignore[misc]
                raise damaged(self.stamp.path, f"{name} from row {first}: {error}") from None
            low, high = max(first, start), min(first + length, stop)
            out[low - start : high - start, ..., top : top + height, :] = rows[low - first : high - first]
