"""Windows of consecutive steps from a zarr store in Diffusion Policy's layout.

With a length of 4, `pad_before=1` and `pad_after=2`, the episode a b c d gives:

    a a b c      a b c d      b c d d      c d d d
"""

import functools
import logging
import math
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trajcache.errors import TrajcacheError
from trajcache.load.epoch import Rows, require_whole, thread_count
from trajcache.load.memory import Recycler
from trajcache.load.reader import Batch, PathLike, Reader, Stamp, checked_rows, chosen_keys, damaged, existing

logger = logging.getLogger(__name__)

_LARGE_ROW = 1 << 14


class Windows(Reader):
    """The windows of Diffusion Policy's `SequenceSampler`, in its order. None crosses an episode's end.

    `first_steps` cuts some keys' windows short, such as a camera's to the steps that the policy sees. `episodes` are
    the numbers of those to use, or a mask. Each process keeps up to `buffer_bytes` of the chunks that it has unpacked.
    """

    def __init__(
        self,
        path: PathLike,
        length: int,
        *,
        pad_before: int = 0,
        pad_after: int = 0,
        keys: Sequence[str] | None = None,
        first_steps: Mapping[str, int] | None = None,
        episodes: ArrayLike | None = None,
        buffer_bytes: int = 4 << 30,
    ) -> None:
        self.path = existing(path)
        first_steps = dict(first_steps or {})
        require_whole(1, length=length, **{f"first_steps[{key!r}]": count for key, count in first_steps.items()})
        require_whole(0, pad_before=pad_before, pad_after=pad_after, buffer_bytes=buffer_bytes)
        arrays, ends = self._open()
        self.keys = chosen_keys(sorted(arrays) if keys is None else keys, sorted(arrays), self.path)
        chosen_keys(list(first_steps), self.keys, f"first_steps: the choice of keys from {self.path}")
        self._stamp = Stamp.of(self.path / "meta")
        self._steps = {key: min(first_steps.get(key, length), length) for key in self.keys}

        starts = np.append(0, ends)[:-1]
        if episodes is not None:
            chosen = self._chosen_episodes(np.asarray(episodes), len(ends))
            starts, ends = starts[chosen], ends[chosen]
        before, after = min(pad_before, length - 1), min(pad_after, length - 1)
        counts = np.where(ends > starts, np.maximum(ends - starts - length + before + after + 1, 0), 0)
        self._starts, self._ends, self._window_ends = starts, ends, np.cumsum(counts)
        #: From a window's number to its first step, which may lie before its episode.
        self._shifts = starts - before - (self._window_ends - counts)

        size = sum(math.prod(arrays[key].shape) * arrays[key].dtype.itemsize for key in self.keys)
        self._kept_share = min(buffer_bytes / max(size, 1), 1)
        if self._kept_share < 1:
            logger.warning(
                f"{self.path}: {size / 1e9:.1f} GB do not fit in buffer_bytes, so shuffled windows will be slow. "
                "Raise it, choose fewer keys, or build the store with a smaller chunk_length."
            )
        self._of_process: tuple[int, dict[str, _Chunks]] | None = None

    def _open(self) -> tuple[dict[str, Any], Rows]:
        import zarr

        try:
            root: Any = zarr.open_group(str(self.path), mode="r")
            arrays, ends = dict(root["data"].arrays()), np.asarray(root["meta/episode_ends"][:], np.int64)
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            raise damaged(self.path, f"it needs data/ and meta/episode_ends: {error}") from None
        if (np.diff(ends, prepend=0) < 0).any() or any(a.shape[0] != ends.max(initial=0) for a in arrays.values()):
            raise damaged(self.path, "episode_ends does not fit the arrays")
        return arrays, ends

    def _chosen_episodes(self, episodes: NDArray[Any], count: int) -> Rows:
        try:
            return np.unique(np.arange(count)[episodes] if episodes.dtype == bool else checked_rows(episodes, count))
        except (IndexError, TypeError):
            raise TrajcacheError(f"{self.path}: has {count} episodes. Give their numbers, or a mask.") from None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_of_process": None}

    def __len__(self) -> int:
        return int(self._window_ends[-1]) if len(self._window_ends) else 0

    def gather(self, rows: Rows, keys: Sequence[str]) -> Batch:
        if self._of_process is None or self._of_process[0] != os.getpid():
            with self._stamp.reading():
                arrays, _ = self._open()
                chunks = {key: _Chunks(arrays[key], self._kept_share, self._stamp) for key in self.keys}
            self._of_process = (os.getpid(), chunks)
        episodes = np.searchsorted(self._window_ends, rows, side="right")[:, None]
        steps = rows[:, None] + self._shifts[episodes] + np.arange(max(self._steps.values(), default=0))
        steps = steps.clip(self._starts[episodes], self._ends[episodes] - 1)
        return {key: self._of_process[1][key].take(steps[:, : self._steps[key]]) for key in keys}


class _Chunks:
    """One array, and those of its chunks that were used last."""

    def __init__(self, array: Any, kept_share: float, stamp: Stamp) -> None:
        self._array, self._stamp, self._memory = array, stamp, Recycler()
        self._length, self._row_shape, self._dtype = array.chunks[0], array.shape[1:], array.dtype
        count = math.ceil(array.shape[0] / self._length)
        if array.nchunks_initialized != array.nchunks:  # zarr would fill in for them.
            raise damaged(stamp.path.parent, f"{array.name} lacks some of its chunks")
        self._chunk: Callable[[int], NDArray[Any]] = functools.lru_cache(math.ceil(count * kept_share))(self._unpack)

    def _unpack(self, number: int) -> NDArray[Any]:
        try:
            with self._stamp.reading():
                return np.asarray(self._array[number * self._length : (number + 1) * self._length])
        except (OSError, ValueError, RuntimeError) as error:
            raise damaged(self._stamp.path.parent, f"chunk {number} of {self._array.name}: {error}") from None

    def take(self, steps: Rows) -> NDArray[Any]:
        numbers, offsets = np.divmod(steps.ravel(), self._length)
        taken = self._memory.empty((steps.size, *self._row_shape), self._dtype)
        is_large = math.prod(self._row_shape) >= _LARGE_ROW

        def copy(number: int) -> None:
            chunk, places = self._chunk(number), np.flatnonzero(numbers == number)
            if is_large:
                for place in places:  # Indexing with an array would copy twice.
                    taken[place] = chunk[offsets[place]]
            else:
                taken[places] = chunk[offsets[places]]

        with ThreadPoolExecutor(thread_count()) as pool:
            list((pool.map if is_large else map)(copy, np.unique(numbers).tolist()))
        return taken.reshape(*steps.shape, *self._row_shape)
