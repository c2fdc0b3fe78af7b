"""The blocks of many shards, numbered through, and which rows they hold.

A *gap* is a step of a block that is no row: a timeout (x), or the padding after a shard's last step (.).

    block   |    0    |    1    |    2    |
    row     | 0 1 x 2 | 3 4 . . | 5 6 7 . |
    shard   |         0         |    1    |
"""

import bisect
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from trajcache.errors import TrajcacheError
from trajcache.load.atari.shards import Shard
from trajcache.load.epoch import Rows
from trajcache.load.reader import Batch


class Blocks:
    def __init__(self, shards: Sequence[Shard], chunks: int) -> None:
        """A block is the steps of so many `chunks` of frames."""
        self._shards, self.layout = shards, shards[0].layout
        self.steps = length = chunks * self.layout.chunk_steps
        self._firsts, gaps = [0], []
        for shard in shards:
            if shard.layout != self.layout:
                raise TrajcacheError(
                    f"{shard.stamp.path}: its layout is not that of {shards[0].stamp.path}. Read transitions and "
                    "episodes with a reader each."
                )
            count = -(-shard.steps // length)
            gaps.append(self._firsts[-1] * length + np.append(shard.timeouts, np.arange(shard.steps, count * length)))
            self._firsts.append(self._firsts[-1] + count)
        self._gaps: Rows = np.concatenate(gaps)
        self._rows_before_gaps = self._gaps - np.arange(len(self._gaps))
        self.rows = len(self) * length - len(self._gaps)
        self.dtypes = {key: array.dtype for key, array in shards[0].columns(0, 0).items()}

    def __len__(self) -> int:
        return self._firsts[-1]

    def locate(self, rows: Rows) -> tuple[Rows, Rows]:
        """Each row's block, and its step there."""
        return np.divmod(rows + np.searchsorted(self._rows_before_gaps, rows, side="right"), self.steps)

    def _first_rows(self, blocks: Rows) -> Rows:
        return blocks * self.steps - np.searchsorted(self._gaps, blocks * self.steps)

    def row_count(self, blocks: Rows) -> int:
        return int((self._first_rows(blocks + 1) - self._first_rows(blocks)).sum())

    def rows_of(self, blocks: Rows) -> Rows:
        rows = self._first_rows(blocks)[:, None] + np.arange(self.steps)
        held: Rows = rows[rows < self._first_rows(blocks + 1)[:, None]]
        return held

    def read(self, block: int, frames: NDArray[np.uint8]) -> Batch:
        number = bisect.bisect_right(self._firsts, block) - 1
        return self._shards[number].read((block - self._firsts[number]) * self.steps, self.steps, frames)

    def columns(self) -> Batch:
        """All but the frames, of all rows."""
        parts = [(shard.columns(0, shard.steps), shard.timeouts) for shard in self._shards]
        return {key: np.concatenate([np.delete(part[key], skipped) for part, skipped in parts]) for key in self.dtypes}
