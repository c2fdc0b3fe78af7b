"""An HDF5 file whose datasets grow as a shard is read."""

import contextlib
import itertools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from trajcache.atari.kernels.sizes import SIDE, STRIP_SHAPE

_COLUMN_CHUNK_ROWS = 16384


class Table:
    def __init__(self, file: Any) -> None:
        self._file = file
        self._frames: dict[str, Any] = {}
        self._waiting: dict[str, list[NDArray[Any]]] = defaultdict(list)
        self._waiting_rows: Counter[str] = Counter()
        #: The length of each column, and how many of its values are not zero.
        self.rows: Counter[str] = Counter()
        self.nonzero: Counter[str] = Counter()

    def append_frames(self, name: str, shape: tuple[int, ...], chunks: Sequence[bytes], rows: int) -> None:
        """Add `rows` in compressed chunks, each a strip of frames that lie in `shape`. Only the last may be padded."""
        row_shape = (*shape[1:], SIDE, SIDE)
        if name not in self._frames:
            self._frames[name] = self._create(name, row_shape, (*shape, *STRIP_SHAPE), np.uint8).id
        dataset, start = self._frames[name], self.rows[name]
        self.rows[name] += rows
        dataset.set_extent((start + rows, *row_shape))
        corners = itertools.product(range(start, start + rows, shape[0]), range(0, SIDE, STRIP_SHAPE[0]))
        for (row, top), chunk in zip(corners, chunks, strict=True):
            dataset.write_direct_chunk((row, *[0] * len(shape[1:]), top, 0), chunk)

    def append(self, columns: Mapping[str, NDArray[Any]]) -> None:
        for name, values in columns.items():
            self._waiting[name].append(values)
            self._waiting_rows[name] += len(values)
            if self._waiting_rows[name] >= _COLUMN_CHUNK_ROWS:
                self._write(name)

    def flush(self) -> None:
        for name in list(self._waiting):
            self._write(name)

    def _write(self, name: str) -> None:
        values = np.concatenate(self._waiting.pop(name))
        dataset = self._file[name] if self.rows[name] else self._create(name, (), (_COLUMN_CHUNK_ROWS,), values.dtype)
        self.rows[name] += self._waiting_rows.pop(name)
        self.nonzero[name] += int(np.count_nonzero(values))
        dataset.resize(self.rows[name], axis=0)
        dataset[-len(values) :] = values

    def _create(self, name: str, row: tuple[int, ...], chunk: tuple[int, ...], dtype: Any) -> Any:
        shapes = {"shape": (0, *row), "maxshape": (None, *row), "chunks": chunk}
        return self._file.create_dataset(name, **shapes, dtype=dtype, compression="gzip", compression_opts=1)


@contextlib.contextmanager
def open_table(path: Path, attributes: Mapping[str, Any]) -> Iterator[Table]:
    # HDF5 loses an error that comes while an object is freed, and may then crash. So it gets no cache to write back
    # then, and no Python file, whose methods raise Ctrl-C too. Network file systems may refuse its lock.
    try:
        with h5py.File(path, "w", locking=False, rdcc_nbytes=0) as file:
            file.attrs.update(attributes)
            table = Table(file)
            yield table
            table.flush()
    except (OSError, RuntimeError, ValueError) as error:
        if cause := re.search(r"errno = (\d+)", f"{error} {error.__context__}"):
            raise OSError(int(cause[1]), os.strerror(int(cause[1]))) from None
        raise
