"""The reader. h5py and isal are imported when one is made, so that the other readers do without them."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from trajcache.errors import TrajcacheError
from trajcache.load.epoch import Epoch, Rows, require_whole, thread_count
from trajcache.load.memory import Recycler
from trajcache.load.reader import Batch, PathLike, Reader, Stamp, chosen_keys, existing

if TYPE_CHECKING:
    from trajcache.load.atari.buffer import Buffer

_KEYS = ("observation", "action", "reward", "next_observation", "terminated", "truncated")
# Fewer would spend most of the time on finding them and on their actions.
_BLOCK_STEPS = 64
# Rows at random share no chunks, so a larger buffer would not help them.
_RANDOM_ACCESS_BYTES = 32 << 20


class AtariTransitions(Reader):
    """The transitions of some shards, or of all the shards in some folders, with stacks of four frames.

    Each pass over them takes `buffer_bytes`, however many they are.
    """

    def __init__(
        self, paths: PathLike | Iterable[PathLike], keys: Sequence[str] = _KEYS, *, buffer_bytes: int = 512 << 20
    ) -> None:
        from trajcache.load.atari.blocks import Blocks
        from trajcache.load.atari.shards import Shard

        require_whole(1, buffer_bytes=buffer_bytes)
        given = [existing(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
        self.paths = []
        for path in given:
            if not (files := sorted(path.glob("[!.]*.hdf5")) if path.is_dir() else [path]):
                raise TrajcacheError(f"{path}: holds no .hdf5 file. Give a game's folder, such as cache/atari/Pong.")
            self.paths += files
        if not given:
            raise TrajcacheError("no Atari shard was given. Give files, or a game's folder, such as cache/atari/Pong.")
        self.keys, self._buffer_bytes = chosen_keys(keys, _KEYS, "an Atari cache"), buffer_bytes
        shards = [Shard(Stamp.of(path)) for path in self.paths]
        #: Whether neighbouring rows are unrelated.
        self.is_shuffled = shards[0].layout.is_shuffled
        self._chunks, self._memory = Blocks(shards, 1), Recycler()
        self._blocks = Blocks(shards, max(1, _BLOCK_STEPS // shards[0].layout.chunk_steps))

    def __len__(self) -> int:
        return self._blocks.rows

    def columns(self) -> Batch:
        """All but the observations, of all rows."""
        return self._blocks.columns()

    def buffer(self, processes: int = 1) -> "Buffer":
        from trajcache.load.atari.buffer import Buffer

        return Buffer(self._blocks, self._buffer_bytes, thread_count(processes), self._memory)

    def gather(self, rows: Rows, keys: Sequence[str]) -> Batch:
        from trajcache.load.atari.buffer import Buffer

        size = min(_RANDOM_ACCESS_BYTES, self._buffer_bytes)
        with contextlib.closing(Buffer(self._chunks, size, thread_count(), self._memory)) as buffer:
            return buffer.gather(rows, keys)

    def serve(self, epoch: Epoch) -> Iterator[Batch]:
        from trajcache.load.atari.buffer import Dealer

        bounds = epoch.bounds(len(self))
        with contextlib.closing(self.buffer(processes=epoch.workers)) as buffer:
            if epoch.workers > 1 and not epoch.shuffle:
                yield from (buffer.gather(np.arange(*batch), self.keys) for batch in epoch.turns(len(self)))
                return
            dealer = Dealer(buffer.pools(epoch, int(bounds[0]), int(bounds[-1])))
            for count in np.diff(bounds):
                yield buffer.gather(dealer.deal(count), self.keys)
