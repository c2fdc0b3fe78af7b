"""The episode layouts: a record is an episode, and each of its steps becomes a row."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trajcache.atari.examples import BYTES, DTYPES, FLOATS, INTEGERS, Example
from trajcache.atari.forks import forked_map
from trajcache.atari.frames import FrameCodec, FrameError
from trajcache.atari.hdf5 import Table
from trajcache.atari.records import RecordError

ATTRIBUTES = {
    "layout": "episodes",
    "shuffled": False,
    "order": "ordered: consecutive rows are consecutive steps, up to each of episode_ends",
}

_CHUNK_FRAMES = 64
_TASK_FRAMES = 16 * _CHUNK_FRAMES
_STEP_COLUMNS = {
    "actions": ("actions", INTEGERS),
    "rewards": ("clipped_rewards", FLOATS),
    "unclipped_rewards": ("unclipped_rewards", FLOATS),
    "discounts": ("discounts", FLOATS),
}
#: What each of the published layouts says of an episode differs. A shard's first record decides which are kept.
_EPISODE_COLUMNS = (
    ("episode_ids", "episode_idx", INTEGERS),
    ("episode_ids", "episode_id", INTEGERS),
    ("checkpoint_ids", "checkpoint_idx", INTEGERS),
    ("episode_returns", "clipped_episode_return", FLOATS),
    ("unclipped_episode_returns", "episode_return", FLOATS),
)

#: A record's number, a step's number in it, and the step's PNG.
_Step = tuple[int, int, bytes]


def write_episodes(records: Iterator[bytes], table: Table, workers: int) -> None:
    codec, steps = FrameCodec(_CHUNK_FRAMES), _steps(records, table)
    tasks = iter(lambda: list(itertools.islice(steps, _TASK_FRAMES)), [])
    with forked_map(lambda task: (_convert(codec, task), len(task)), tasks, workers) as results:
        for chunks, rows in results:
            table.append_frames("observations", (_CHUNK_FRAMES,), chunks, rows)


def _steps(records: Iterator[bytes], table: Table) -> Iterator[_Step]:
    """All but the frames goes to the table on the way."""
    end, episode_columns = 0, {}
    for number, record in enumerate(records):
        example = Example(record, number)
        if number == 0:
            episode_columns = {name: (feature, kind) for name, feature, kind in _EPISODE_COLUMNS if feature in example}
        pngs = example.values("observations", BYTES)
        end += len(pngs)
        columns = _read(example, _STEP_COLUMNS, len(pngs)) | _read(example, episode_columns, 1)
        terminals, is_last = columns["discounts"] == 0, np.arange(len(pngs)) == len(pngs) - 1
        ends = {"terminals": terminals, "timeouts": is_last & ~terminals, "episode_ends": np.array([end], np.int64)}
        table.append(columns | ends)
        yield from zip(itertools.repeat(number), itertools.count(), pngs, strict=False)


def _read(example: Example, columns: dict[str, tuple[str, str]], count: int) -> dict[str, NDArray[Any]]:
    return {
        name: np.array(example.values(feature, kind, count), DTYPES[kind]) for name, (feature, kind) in columns.items()
    }


def _convert(codec: FrameCodec, steps: list[_Step]) -> list[bytes]:
    chunks = []
    for start in range(0, len(steps), _CHUNK_FRAMES):
        numbers, places, pngs = zip(*steps[start : start + _CHUNK_FRAMES], strict=True)
        try:
            codec.decode(pngs)
        except FrameError as error:
            place, cause = error.args
            raise RecordError(numbers[place], f"frame {places[place]} of observations is {cause}") from None
        chunks += codec.chunks_of(range(len(pngs)))
    return chunks
