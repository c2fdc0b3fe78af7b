"""Caches as tianshou's `ReplayBuffer`, for its offline algorithms."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray
from tianshou.data import Batch, ReplayBuffer

from trajcache.errors import TrajcacheError
from trajcache.load.atari import AtariTransitions
from trajcache.load.epoch import Epoch, Rows
from trajcache.load.ogbench import OgbenchSamples
from trajcache.load.reader import checked_rows

_OBSERVATIONS = {"obs": "observation", "obs_next": "next_observation"}
_COLUMNS = {"act": "action", "rew": "reward", "terminated": "terminated", "truncated": "truncated"}


def replay_buffer(reader: AtariTransitions | OgbenchSamples, *, seed: int = 0) -> ReplayBuffer:
    """Frames stay on disk. An OGBench observation has its goal joined to it, along the last axis."""
    if isinstance(reader, AtariTransitions):
        return _AtariBuffer(reader, seed)
    buffer = _OgbenchBuffer(reader, seed)
    if buffer.get(0, "obs").ndim > 1:
        return buffer
    # States are small, and tianshou's own tools, such as its normalisation, want them as arrays.
    rows = np.arange(len(buffer))
    states = ReplayBuffer.from_data(**buffer._meta, **{key: buffer.get(rows, key) for key in _OBSERVATIONS})
    states._random_state.seed(seed)
    states.last_index = buffer.last_index  # from_data leaves it at 0, where n-step returns would then stop.
    return states


class _CacheBuffer(ReplayBuffer):  # type: ignore[misc]
    """Holds all but the observations, which it reads when a batch is asked for."""

    def __init__(self, columns: dict[str, NDArray[Any]], seed: int) -> None:
        size = len(columns["action"])
        super().__init__(size, random_seed=seed)
        named = {name: columns[key] for name, key in _COLUMNS.items()}
        self.set_batch(Batch(**named, done=columns["terminated"] | columns["truncated"]))
        self._size, self.last_index = size, np.array([size - 1])

    def _observations(self, rows: Rows, key: str) -> NDArray[Any]:
        raise NotImplementedError

    def get(self, index: Any, key: str, default_value: Any = None, stack_num: int | None = None) -> Any:
        if key not in _OBSERVATIONS:
            return super().get(index, key, default_value, stack_num)
        if (stack_num or self.stack_num) != 1:
            raise TrajcacheError("a cache's buffer serves observations as they are. Leave stack_num at 1.")
        rows = self._observations(checked_rows(np.ravel(index), len(self)), _OBSERVATIONS[key])
        return rows.reshape(*np.shape(index), *rows.shape[1:])

    def add(self, *_: Any, **__: Any) -> NoReturn:
        raise TrajcacheError("a cache's buffer is read-only. Collect into a ReplayBuffer of your own.")

    update = add


class _OgbenchBuffer(_CacheBuffer):
    def __init__(self, reader: OgbenchSamples, seed: int) -> None:
        super().__init__(reader.gather(np.arange(len(reader)), list(_COLUMNS.values())), seed)
        self._reader = reader

    def _observations(self, rows: Rows, key: str) -> NDArray[Any]:
        return np.concatenate(list(self._reader.gather(rows, (key, "goal")).values()), axis=-1)


class _AtariBuffer(_CacheBuffer):
    """Samples epoch after epoch, in the order in which the reader is fast."""

    def __init__(self, reader: AtariTransitions, seed: int) -> None:
        super().__init__(reader.columns(), seed)
        self._reader, self._seed, self._epochs_begun = reader, seed, 0
        self._process: int | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_process": None, "_unpacked": None, "_dealer": None}

    @contextlib.contextmanager
    def _started(self) -> Iterator[None]:
        from trajcache.load.atari.buffer import Dealer

        if self._process != os.getpid():
            self._unpacked, self._dealer = self._reader.buffer(), Dealer(self._pools())
        # An interrupt, as in a notebook, can leave two blocks in one slot: the next call then starts afresh.
        self._process = None
        yield
        self._process = os.getpid()

    def _pools(self) -> Iterator[Rows]:
        for number in itertools.count(self._epochs_begun):
            self._epochs_begun = number + 1
            yield from self._unpacked.pools(Epoch(1, seed=self._seed, number=number), 0, len(self))

    def _observations(self, rows: Rows, key: str) -> NDArray[Any]:
        with self._started():
            return self._unpacked.gather(rows, [key])[key]

    def sample_indices(self, batch_size: int | None) -> Any:
        if batch_size == 0:  # How tianshou asks for all rows in order, to sum their returns.
            self._require_order()
        if batch_size is None or batch_size <= 0 or not len(self):
            return super().sample_indices(batch_size)
        with self._started():
            return self._dealer.deal(batch_size)

    def next(self, index: Any) -> Any:
        self._require_order()
        return super().next(index)

    def prev(self, index: Any) -> Any:
        self._require_order()
        return super().prev(index)

    def _require_order(self) -> None:
        if self._reader.is_shuffled:
            raise TrajcacheError(
                f"{self._reader.paths[0]}: its rows are shuffled, so returns over several steps would be wrong. Set "
                "n_step_return_horizon=1, or train on whole episodes: cache/atari/atari_episodes/."
            )
