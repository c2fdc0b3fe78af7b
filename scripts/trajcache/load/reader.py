"""What all readers share: numbered rows, read a batch at a time."""

import abc
import contextlib
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trajcache.errors import TrajcacheError
from trajcache.load.epoch import Epoch, Rows
from trajcache.store.paths import user_path

Batch = dict[str, NDArray[Any]]
PathLike = str | os.PathLike[str]


class Reader(abc.ABC):
    """Can be pickled, and used in a forked process. The arrays that it returns are the caller's own."""

    #: The names of a batch's arrays.
    keys: tuple[str, ...]

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def gather(self, rows: Rows, keys: Sequence[str]) -> Batch:
        """`read`, for rows that are known to exist."""

    def read(self, rows: ArrayLike) -> Batch:
        """The batch of these rows. Negative ones count from the end."""
        return self.gather(checked_rows(rows, len(self)), self.keys)

    def __getitem__(self, row: int) -> Batch:
        return {key: array[0] for key, array in self.read([row]).items()}

    def batches(
        self,
        batch_size: int,
        *,
        shuffle: bool = True,
        seed: int = 0,
        epoch: int = 0,
        drop_last: bool = False,
        rank: int = 0,
        ranks: int = 1,
    ) -> Iterator[Batch]:
        """One epoch, in an order that follows from `seed` and `epoch`. The `ranks` together get every row once."""
        return self.serve(Epoch(batch_size, shuffle, seed, epoch, drop_last, rank, ranks))

    def serve(self, epoch: Epoch) -> Iterator[Batch]:
        order = epoch.order(len(self))
        for start, stop in epoch.turns(len(self)):
            yield self.gather(order[start:stop].astype(np.int64), self.keys)


def checked_rows(rows: ArrayLike, length: int) -> Rows:
    array = np.asarray(rows)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise TypeError(f"rows must be a sequence of whole numbers, not {array.dtype} of shape {array.shape}")
    if array.size and not -length <= array.min() <= array.max() < length:
        raise IndexError(f"rows {array.min()} to {array.max()} were asked for, and there are {length}")
    return array.astype(np.int64) % max(length, 1)


def chosen_keys(keys: Sequence[str], known: Collection[str], owner: object) -> tuple[str, ...]:
    chosen = (keys,) if isinstance(keys, str) else tuple(keys)
    if unknown := [key for key in chosen if key not in known]:
        raise TrajcacheError(f"{owner}: has no {unknown[0]!r}. Choose from: {', '.join(known)}.")
    return chosen


def existing(path: PathLike) -> Path:
    """Absolute, because a worker may start after the working directory has changed."""
    found = user_path(path).absolute()
    if not found.exists():
        raise TrajcacheError(f"{found}: does not exist. Correct the path, or build the cache first.")
    return found


@dataclass(frozen=True)
class Stamp:
    """Tells a file from one that has taken its place, whose rows would be others."""

    path: Path
    size: int
    modified: int

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        status = path.stat()
        return cls(path, status.st_size, status.st_mtime_ns)

    def require_unchanged(self) -> None:
        if not self.path.exists() or Stamp.of(self.path) != self:
            raise TrajcacheError(f"{self.path}: was replaced or removed while it was being read. Start training again.")

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Refuse what the block has read, or replace its error, if the file has changed by its end."""
        try:
            yield
        finally:
            self.require_unchanged()


def damaged(path: Path, cause: object) -> TrajcacheError:
    return TrajcacheError(f"{path}: cannot be read as this kind of cache ({cause}). Run `trajcache verify` on it.")
