"""The shuffled layout: a record is a transition, and becomes a row."""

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
    "layout": "transitions",
    "shuffled": True,
    "order": "shuffled: neighbouring rows are unrelated, so do not stack frames or sum rewards over rows",
}

_STACK = 4
#: More rows make the file smaller, and one row slower to read.
_CHUNK_ROWS = 24
_TASK_BYTES = 1 << 20
_STACKS = ("observations", "next_observations")
_COLUMNS = {
    "actions": ("a_t", INTEGERS),
    "next_actions": ("a_tp1", INTEGERS),
    "rewards": ("r_t", FLOATS),
    "terminals": ("d_t", FLOATS),
    "episode_ids": ("episode_id", INTEGERS),
    "episode_returns": ("episode_return", FLOATS),
}

#: The number of the first record, and whole chunks' worth of records.
_Task = tuple[int, list[bytes]]


def write_transitions(records: Iterator[bytes], table: Table, workers: int) -> None:
    codec = FrameCodec(_CHUNK_ROWS * _STACK)
    with forked_map(lambda task: _convert(codec, *task), _tasks(records), workers) as results:
        for stacks, columns in results:
            for name, chunks in stacks.items():
                table.append_frames(name, (_CHUNK_ROWS, _STACK), chunks, len(columns["actions"]))
            table.append(columns)


def _tasks(records: Iterator[bytes]) -> Iterator[_Task]:
    first, batch, size = 0, [], 0
    for record in records:
        batch.append(record)
        size += len(record) + 1024  # Even empty records must fill a task.
        if size >= _TASK_BYTES and len(batch) % _CHUNK_ROWS == 0:
            yield first, batch
            first, batch, size = first + len(batch), [], 0
    if batch:
        yield first, batch


def _convert(
    codec: FrameCodec, first: int, records: list[bytes]
) -> tuple[dict[str, list[bytes]], dict[str, NDArray[Any]]]:
    stacks: dict[str, list[bytes]] = {name: [] for name in _STACKS}
    values: dict[str, list[Any]] = {name: [] for name in _COLUMNS}
    for start in range(0, len(records), _CHUNK_ROWS):
        batch = enumerate(records[start : start + _CHUNK_ROWS], first + start)
        examples = [Example(record, number) for number, record in batch]
        for name, places in zip(_STACKS, _decode(codec, first + start, examples), strict=True):
            stacks[name] += codec.chunks_of(places)
        for name, (feature, kind) in _COLUMNS.items():
            values[name] += [example.values(feature, kind, 1)[0] for example in examples]
    columns = {name: np.array(values[name], DTYPES[kind]) for name, (_, kind) in _COLUMNS.items()}
    return stacks, columns | {"terminals": columns["terminals"] != 1}


def _decode(codec: FrameCodec, first: int, examples: list[Example]) -> tuple[list[int], list[int]]:
    """Return the places of each dataset's frames in the codec. Frames that both stacks have are decoded once."""
    pngs: list[bytes] = []
    places: tuple[list[int], list[int]] = [], []
    for example in examples:
        now, then = example.values("o_t", BYTES, _STACK), example.values("o_tp1", BYTES, _STACK)
        places[0].extend(range(len(pngs), len(pngs) + _STACK))
        pngs += now + (then[-1:] if now[1:] == then[:-1] else then)
        places[1].extend(range(len(pngs) - _STACK, len(pngs)))
    try:
        codec.decode(pngs)
    except FrameError as error:
        place, cause = error.args
        feature, among = ("o_t", places[0]) if place in places[0] else ("o_tp1", places[1])
        row, frame = divmod(among.index(place), _STACK)
        raise RecordError(first + row, f"frame {frame} of {feature} is {cause}") from None
    return places
