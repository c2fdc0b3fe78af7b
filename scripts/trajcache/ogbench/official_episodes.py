"""Stream the episodes out of an official dataset's file, and refuse any that would make a wrong cache.

The file is one npz of flat arrays, with a row for every state:

    qpos        s0  s1  s2 | s0  s1  s2  s3 | ...
    terminals    0   0   1 |  0   0   0   1 | ...
"""

import contextlib
import itertools
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trajcache.config.ogbench import MAX_BUDGET
from trajcache.errors import TrajcacheError
from trajcache.ogbench.episodes import MAX_ARRAY_BYTES, Episode, Widths, read_array, read_header
from trajcache.ogbench.official import DatasetFile, DatasetFingerprint
from trajcache.ogbench.release import MAX_TRANSITIONS, find_array

_BLOCK_BYTES = 1 << 20


def read_dataset(file: DatasetFile, fingerprint: DatasetFingerprint, widths: Widths) -> Iterator[Episode]:
    """Yield the arrays that `fingerprint` names, as they are stored, and add the file to it.

    An array must have the width in `widths`. The widths of the others are added to it, for the next file to match.
    """
    with file.open() as archive, contextlib.ExitStack() as members:
        fingerprint.add(archive)
        terminals = read_array(archive, "terminals")
        ends = _episode_ends(file.path, terminals)
        if len(ends) < (file.limit or 0):
            raise TrajcacheError(
                f"{file.path}: has {len(ends)} episodes, and {file.limit} are wanted. Lower ogbench.first_episodes, or "
                "leave it unset to take all."
            )
        columns = {name: _Column(archive, name, members) for name in fingerprint.names if name != "terminals"}
        for name, column in columns.items():
            column.require_shape(len(terminals), *widths.setdefault(name, (column.width, str(file.path))))
        for start, stop in itertools.pairwise([0, *ends[: file.limit]]):
            rows = {name: column.read(start, stop) for name, column in columns.items()}
            yield {**rows, "terminals": terminals[start:stop]}
        for column in columns.values():
            column.finish()


def _episode_ends(path: Path, terminals: NDArray[Any]) -> list[int]:
    if terminals.ndim != 1 or not len(terminals):
        raise TrajcacheError(f"{path}: terminals has shape {terminals.shape}, and must have one value for each row.")
    if (is_other := (terminals != 0) & (terminals != 1)).any():
        row = is_other.argmax()
        raise TrajcacheError(f"{path}: terminals has {terminals[row]} in row {row}, and must hold only 0 and 1.")
    if not terminals[-1]:
        raise TrajcacheError(
            f"{path}: terminals is not set in the last row, so the last episode has no end. Cut the file after a whole "
            "episode, or use the whole file with ogbench.first_episodes."
        )
    if np.count_nonzero(terminals) > MAX_BUDGET:
        raise TrajcacheError(f"{path}: has {np.count_nonzero(terminals)} episodes; the limit is {MAX_BUDGET}.")
    ends = np.flatnonzero(terminals) + 1
    if (longest := np.diff(ends, prepend=0).max()) > MAX_TRANSITIONS + 1:
        raise TrajcacheError(f"{path}: has an episode of {longest - 1} transitions; the limit is {MAX_TRANSITIONS}.")
    return list(ends.tolist())


class _Column:
    """One array, read from first row to last."""

    def __init__(self, archive: zipfile.ZipFile, name: str, members: contextlib.ExitStack) -> None:
        member = find_array(archive, name)
        self._name, self._place = name, f"{archive.filename}: {name}"
        self._stream = members.enter_context(archive.open(member))
        self._shape, is_by_column, self._dtype = read_header(self._stream, member, self._place)
        if len(self._shape) != 2:
            raise TrajcacheError(f"{self._place} has shape {self._shape}, and must have shape (rows, width).")
        if is_by_column:
            raise TrajcacheError(f"{self._place} is stored in Fortran order. Save it with numpy.ascontiguousarray.")
        self.width = self._shape[1]

    def require_shape(self, rows: int, width: int, owner: str) -> None:
        if self._shape[0] != rows:
            raise TrajcacheError(f"{self._place} has {self._shape[0]} rows, but terminals has {rows}.")
        if self.width != width:
            raise TrajcacheError(
                f"{self._place} has width {self.width}, but in {owner} it has width {width}. The file must hold the "
                "dataset that its name says."
            )

    def read(self, start: int, stop: int) -> NDArray[Any]:
        size = (stop - start) * self.width * self._dtype.itemsize
        if size > MAX_ARRAY_BYTES:
            raise TrajcacheError(f"{self._place} has {size} bytes in one episode; the limit is {MAX_ARRAY_BYTES}.")
        rows = np.frombuffer(self._stream.read(size), self._dtype).reshape(stop - start, self.width)
        with np.errstate(over="ignore"):  # OGBench reads them as float32, so what is beyond that is infinity.
            is_wrong = ~np.isfinite(rows.astype(np.float32, copy=False))
        if self._name == "button_states":
            is_wrong = (rows != 0) & (rows != 1)
        # Velocities decide no pixel, and are passed on as they are.
        if self._name != "qvel" and is_wrong.any():
            row, column = np.argwhere(is_wrong)[0]
            self.finish()  # A damaged file is the likelier cause.
            raise TrajcacheError(f"{self._place} has {rows[row, column]} in row {start + row}. Repair the file.")
        return rows

    def finish(self) -> None:
        """An array's checksum is compared only when its last byte has been read."""
        while self._stream.read(_BLOCK_BYTES):
            pass
