"""Which part of an epoch a process serves.

An epoch is all rows in one seeded order. Each rank takes a stretch of it, and each of its workers some whole batches:
by `turns`, or one stretch between `bounds` where neighbouring batches share work.

    rank     |          0          |          1          |
    turns    |  0  |  1  |  0  | 1 |  0  |  1  |  0  | 1 |
    bounds   |  0  |  0  |  1  | 1 |  0  |  0  |  1  | 1 |
"""

import itertools
import numbers
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from trajcache.errors import TrajcacheError
from trajcache.workers import usable_cores

Rows = NDArray[np.int64]

# More would only wait for Python's lock.
_MAX_THREADS = 8


def require_whole(least: int, **values: object) -> None:
    for name, value in values.items():
        if not isinstance(value, numbers.Integral) or int(value) < least:
            raise TrajcacheError(f"{name} must be a whole number of {least} or more, not {value!r}.")


def thread_count(processes: int = 1) -> int:
    return max(1, min(usable_cores() // processes, _MAX_THREADS))


@dataclass(frozen=True)
class Epoch:
    batch_size: int
    shuffle: bool = True
    seed: int = 0
    number: int = 0
    drop_last: bool = False
    rank: int = 0
    ranks: int = 1
    worker: int = 0
    workers: int = 1

    def __post_init__(self) -> None:
        require_whole(1, batch_size=self.batch_size, ranks=self.ranks)
        require_whole(0, seed=self.seed, epoch=self.number, rank=self.rank)
        if self.rank >= self.ranks:
            raise TrajcacheError(f"rank must be less than ranks, {self.ranks}, not {self.rank}.")

    def random(self, stream: int = 0) -> np.random.Generator:
        """The same in every process."""
        return np.random.default_rng([self.seed, self.number, stream])

    def order(self, count: int) -> NDArray[np.integer]:
        order = np.arange(count, dtype=np.min_scalar_type(count))
        if self.shuffle:
            self.random().shuffle(order)
        return order

    def batch_count(self, rows: int) -> int:
        """The same for every rank: one that ended early would leave the others waiting for its gradients."""
        step = self.ranks * self.batch_size
        return rows // step if self.drop_last else -(-rows // step)

    def turns(self, rows: int) -> Iterator[tuple[int, int]]:
        """The start and stop of each of this worker's batches. torch asks workers in turn, so the order holds."""
        batches = itertools.pairwise(replace(self, worker=0, workers=1).bounds(rows))
        return itertools.islice(batches, self.worker, None, self.workers)

    def bounds(self, rows: int) -> Rows:
        """Where in the order this worker's batches start, and where its last one stops."""
        count = self.batch_count(rows)
        start, stop = rows * self.rank // self.ranks, rows * (self.rank + 1) // self.ranks
        if stop - start < count:
            raise TrajcacheError(
                f"{rows} rows cannot give each of {self.ranks} ranks {count} batches. Set drop_last=True."
            )
        numbers = np.arange(count * self.worker // self.workers, count * (self.worker + 1) // self.workers + 1)
        # A rank with one row fewer than the others keeps one back for its last batch.
        return np.minimum(start + numbers * self.batch_size, stop - (count - numbers))
