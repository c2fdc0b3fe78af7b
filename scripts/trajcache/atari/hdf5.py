"""An HDF5 file whose datasets grow as a shard is read."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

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

    def append_chunks(self, name: str, shape: tuple[int, ...], chunks: Sequence[bytes], rows: int) -> None:
        """Add `rows` in compressed chunks of `shape`. Only a dataset's last chunk may be part full."""
        if name not in self._frames:
            self._frames[name] = self._create(name, shape, np.uint8).id
        dataset, start = self._frames[name], self.rows[name]
        self.rows[name] += rows
        dataset.set_extent((start + rows, *shape[1:]))
        for row, chunk in zip(range(start, start + rows, shape[0]), chunks, strict=True):
            dataset.write_direct_chunk((row, *[0] * len(shape[1:])), chunk)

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
        dataset = self._file[name] if self.rows[name] else self._create(name, (_COLUMN_CHUNK_ROWS,), values.dtype)
        self.rows[name] += self._waiting_rows.pop(name)
        self.nonzero[name] += int(np.count_nonzero(values))
        dataset.resize(self.rows[name], axis=0)
        dataset[-len(values) :] = values

    def _create(self, name: str, chunk: tuple[int, ...], dtype: Any) -> Any:
        shapes = {"shape": (0, *chunk[1:]), "maxshape": (None, *chunk[1:]), "chunks": chunk}
        return self._file.create_dataset(name, **shapes, dtype=dtype, compression="gzip", compression_opts=1)


@contextlib.contextmanager
def open_table(path: Path, attributes: Mapping[str, Any]) -> Iterator[Table]:
    # Through Python's file, HDF5 takes no lock, which network file systems may refuse, and a full disk is an OSError.
    with path.open("r+b") as stream, h5py.File(stream, "w", rdcc_nbytes=1 << 20) as file:
        file.attrs.update(attributes)
        table = Table(file)
        yield table
        table.flush()
