"""A fixed number of unpacked blocks, and the order of rows that makes the most of them.

Unpacking a block for one row would waste the rest. So an epoch takes the blocks of all shards in a random order, a
*pool* of them at a time, and serves each pool's rows in a random order while threads unpack the next.
"""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from trajcache.load.atari.blocks import Blocks
from trajcache.load.atari.shards import STACK
from trajcache.load.epoch import Epoch, Rows
from trajcache.load.memory import Recycler
from trajcache.load.reader import Batch

# The pool being served, the next, and room for the rest of the last one or for rows that n-step returns reach.
_POOLS = 3
_FRAME_KEYS = ("observation", "next_observation")


class Buffer:
    """For one thread of one process."""

    def __init__(self, blocks: Blocks, size: int, threads: int, memory: Recycler) -> None:
        self._blocks, self._memory = blocks, memory
        block_shape = blocks.layout.frames_of(blocks.steps)
        self._pool_blocks = max(1, min(size // math.prod(block_shape) // _POOLS, len(blocks)))
        slots = self._pool_blocks * _POOLS
        self._frames = memory.empty((slots, *block_shape), np.uint8)
        self._columns = {
            **{key: np.empty((slots, blocks.steps, STACK), np.int64) for key in _FRAME_KEYS},
            **{key: np.empty((slots, blocks.steps), dtype) for key, dtype in blocks.dtypes.items()},
        }
        #: Each block's slot and its unpacking. The one that was asked for longest ago is first.
        self._held: dict[int, tuple[int, Future[None]]] = {}
        self._threads = ThreadPoolExecutor(threads)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    def pools(self, epoch: Epoch, start: int, stop: int) -> Iterator[Rows]:
        """The rows at places `start` to `stop` of the epoch's order. They are being unpacked when they are yielded."""
        random, ahead = epoch.random(1 + start), None
        for rows in self._stretches(epoch, start, stop):
            blocks = self._blocks.locate(rows)[0]
            wanted = list(dict.fromkeys(blocks.tolist()))
            self._request(wanted if ahead is None else ahead[1] + wanted)
            if ahead is not None:
                yield ahead[0]
            ahead = (random.permutation(rows) if epoch.shuffle else rows, wanted)
        if ahead is not None:
            yield ahead[0]

    def _stretches(self, epoch: Epoch, start: int, stop: int) -> Iterator[Rows]:
        order, place = epoch.order(len(self._blocks)), 0
        for first in range(0, len(order), self._pool_blocks):
            if place >= stop:
                return
            pool = order[first : first + self._pool_blocks].astype(np.int64)
            count = self._blocks.row_count(pool)
            if place + count > start:
                yield self._blocks.rows_of(pool)[max(start - place, 0) : stop - place]
            place += count

    def gather(self, rows: Rows, keys: Sequence[str]) -> Batch:
        blocks, steps = self._blocks.locate(rows)
        distinct, inverse = np.unique(blocks, return_inverse=True)
        if len(distinct) > len(self._frames):
            return self._gather_in_parts(rows, inverse // self._pool_blocks, keys)
        held = self._request(distinct.tolist())
        for _, unpacking in held:
            unpacking.result()
        slots = np.array([slot for slot, _ in held], np.int64)[inverse]
        batch = {key: self._columns[key][slots, steps] for key in keys}
        frames = self._frames.reshape(-1, *self._frames.shape[2:])
        for key in batch.keys() & _FRAME_KEYS:
            batch[key] = self._memory.take(frames, batch[key] + slots[:, None] * self._frames.shape[1])
        return batch

    def _gather_in_parts(self, rows: Rows, parts: Rows, keys: Sequence[str]) -> Batch:
        empty = self.gather(rows[:0], keys)
        batch = {key: self._memory.empty((len(rows), *array.shape[1:]), array.dtype) for key, array in empty.items()}
        for places in np.split(np.argsort(parts), np.cumsum(np.bincount(parts))[:-1]):
            for key, array in self.gather(rows[places], keys).items():
                batch[key][places] = array
        return batch

    def _request(self, blocks: list[int]) -> list[tuple[int, Future[None]]]:
        for block in blocks:  # First, so that none of them has to give up its slot.
            if block in self._held:
                self._held[block] = self._held.pop(block)
        for block in blocks:
            if block not in self._held:
                slot = len(self._held)
                if slot == len(self._frames):
                    slot, unpacking = self._held.pop(next(iter(self._held)))
                    unpacking.exception()  # Waits: it may still be writing there.
                self._held[block] = (slot, self._threads.submit(self._unpack, block, slot))
        return [self._held[block] for block in blocks]

    def _unpack(self, block: int, slot: int) -> None:
        for key, array in self._blocks.read(block, self._frames[slot]).items():
            self._columns[key][slot, : len(array)] = array


class Dealer:
    """Cuts a stream of rows into batches of any size."""

    def __init__(self, stream: Iterator[Rows]) -> None:
        self._stream, self._left = stream, np.empty(0, np.int64)

    def deal(self, count: int) -> Rows:
        while len(self._left) < count:
            self._left = np.append(self._left, next(self._stream))
        rows, self._left = self._left[:count], self._left[count:]
        return rows
