"""Write .npy and .npz files a few rows at a time, so that memory does not grow with the dataset."""

import contextlib
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from trajcache.store.atomic import writing

_SPOOL_IN_MEMORY_BYTES = 16 << 20


class Writable(Protocol):
    def write(self, data: Any, /) -> object: ...


def write_npy_header(file: Writable, dtype: DTypeLike, shape: tuple[int, ...]) -> None:
    """Begin the file that `np.save` would write. The rows follow, in C order."""
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)


def open_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    """Begin an array of an npz. A bare ZipInfo has a fixed date, so equal arrays give equal files."""
    return archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True)


@dataclass
class _Column:
    spool: IO[bytes]
    dtype: np.dtype[Any]
    row_shape: tuple[int, ...]
    rows: int = 0


class Table:
    """Named arrays that grow by rows."""

    def __init__(self, spools: contextlib.ExitStack, spool_folder: Path) -> None:
        self._spools, self._spool_folder = spools, spool_folder
        self._columns: dict[str, _Column] = {}

    def append(self, blocks: Mapping[str, NDArray[Any]]) -> None:
        for name, block in blocks.items():
            if name not in self._columns:
                spool = tempfile.SpooledTemporaryFile(_SPOOL_IN_MEMORY_BYTES, dir=str(self._spool_folder))  # noqa: SIM115
                self._columns[name] = _Column(self._spools.enter_context(spool), block.dtype, block.shape[1:])
            column = self._columns[name]
            if (block.dtype, block.shape[1:]) != (column.dtype, column.row_shape):
                raise ValueError(f"{name}: rows of {block.dtype} {block.shape[1:]} do not fit the earlier ones")
            column.spool.write(block.tobytes())
            column.rows += len(block)

    @property
    def nbytes(self) -> int:
        return sum(column.spool.tell() for column in self._columns.values())

    def rows(self, name: str) -> int:
        return self._columns[name].rows

    def write_npy(self, name: str, file: Writable) -> None:
        column = self._columns[name]
        write_npy_header(file, column.dtype, (column.rows, *column.row_shape))
        column.spool.seek(0)
        shutil.copyfileobj(column.spool, file, 1 << 20)

    def write_npz(self, file: IO[bytes]) -> None:
        with zipfile.ZipFile(file, "w") as archive:
            for name in self._columns:
                with open_member(archive, name) as member:
                    self.write_npy(name, member)


@contextlib.contextmanager
def open_table(spool_folder: Path) -> Iterator[Table]:
    """An empty table, which overflows to nameless files in `spool_folder`."""
    with writing(spool_folder), contextlib.ExitStack() as spools:
        spool_folder.mkdir(parents=True, exist_ok=True)
        yield Table(spools, spool_folder)
