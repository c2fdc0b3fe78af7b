"""Parquet files, read a batch at a time."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

Columns = dict[str, NDArray[Any]]

_BATCH_BYTES = 8 << 20
_MAX_BATCH_ROWS = 1 << 15


def open_table(path: Path) -> Any:
    # With a buffer, a row group of gigabytes is read a page at a time.
    return pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)


def batches(table: Any, columns: Sequence[str]) -> Iterator[Any]:
    groups = (table.metadata.row_group(number) for number in range(table.num_row_groups))
    row_bytes = 1 + sum(group.total_byte_size for group in groups) // max(table.metadata.num_rows, 1)
    rows = max(1, min(_MAX_BATCH_ROWS, _BATCH_BYTES // row_bytes))
    yield from table.iter_batches(rows, columns=columns, use_threads=False)


def is_list(kind: Any) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind) or pa.types.is_large_list(kind))


def value_type(kind: Any) -> Any:
    """The type of the values inside any lists."""
    kind = getattr(kind, "storage_type", kind)
    return value_type(kind.value_type) if is_list(kind) else kind


def scalars(column: Any) -> NDArray[Any]:
    """One value a row, though it be stored as a list of one. A null number becomes NaN."""
    values = column.flatten() if is_list(column.type) else column
    if len(values) != len(column):
        raise ValueError("a column that should hold one value a row holds more or fewer")
    return np.asarray(values.to_numpy(zero_copy_only=False))


def episode_runs(pieces: Iterable[Columns]) -> Iterator[tuple[int, Columns]]:
    """Each run of rows with one episode_index, wherever the pieces were cut. Rows without one are episode -1's."""

    def cut() -> Iterator[tuple[int, Columns]]:
        for piece in pieces:
            episodes = np.nan_to_num(piece["episode_index"], nan=-1)
            edges = [0, *(np.flatnonzero(np.diff(episodes)) + 1), len(episodes)] if len(episodes) else []
            for start, stop in itertools.pairwise(edges):
                yield int(episodes[start]), {name: values[start:stop] for name, values in piece.items()}

    for episode, run in itertools.groupby(cut(), key=lambda pair: pair[0]):
        yield episode, joined([part for _, part in run])


def joined(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def read_runs(table: Any, columns: Sequence[str]) -> Iterator[tuple[int, Columns]]:
    return episode_runs({name: scalars(batch[name]) for name in columns} for batch in batches(table, columns))
