"""Ranges of rows from parquet files, whose row groups can be too large to hold."""

import bisect
import itertools
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from trajcache.lerobot.info import reading
from trajcache.lerobot.parquet import open_table

_BATCH_BYTES = 8 << 20


class TableReader:
    """Each thread goes on from where it last read, so reading a file in order takes it one pass."""

    def __init__(self, root: Path, columns: Sequence[str]) -> None:
        self._root, self._columns, self._thread = root, list(columns), threading.local()

    def read(self, file: str, start: int, stop: int) -> Any:
        cursor: _Cursor | None = vars(self._thread).pop("cursor", None)
        with reading(self._root, file) as path:
            if cursor is None or cursor.path != path:
                cursor = _Cursor(path, self._columns)
            table = pa.Table.from_batches(list(cursor.read(start, stop)))
        self._thread.cursor = cursor
        return table


class _Cursor:
    def __init__(self, path: Path, columns: list[str]) -> None:
        self.path, self._columns, self._table = path, columns, open_table(path)
        self._groups = [self._table.metadata.row_group(number) for number in range(self._table.num_row_groups)]
        self._starts = [0, *itertools.accumulate(group.num_rows for group in self._groups)]
        self._batches: Iterator[Any] = iter(())
        self._batch: Any = ()
        self._group, self._position = -1, 0

    def read(self, start: int, stop: int) -> Iterator[Any]:
        while start < stop:
            group = bisect.bisect_right(self._starts, start) - 1
            if group != self._group or start < self._position:
                rows = 1 + _BATCH_BYTES * self._groups[group].num_rows // max(self._groups[group].total_byte_size, 1)
                self._batches = self._table.iter_batches(rows, [group], self._columns, use_threads=False)
                self._batch, self._group, self._position = (), group, self._starts[group]
            while self._position + len(self._batch) <= start:
                self._position += len(self._batch)
                self._batch = next(self._batches)
            part = self._batch.slice(start - self._position, stop - start)
            start += len(part)
            yield part
