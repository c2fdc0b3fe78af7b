"""Read a release's episodes, and refuse any that would make a wrong cache.

An episode of T transitions has T + 1 rows in each array:

    observation, qpos   s0  s1  ..  sT-1  sT     the last state is the goal of every row
    action              a0  a1  ..  aT-1  NaN
                        '--- cache rows --'
"""

import functools
import io
import math
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from trajcache.errors import TrajcacheError
from trajcache.ogbench.release import Entry, Fingerprint, find_array, open_archive
from trajcache.store import mapped

MAX_ARRAY_BYTES = 1 << 30
_MAX_HEADER_BYTES = 1 << 16

Episode = dict[str, NDArray[Any]]
#: For some arrays, the width and what has that width.
Widths = dict[str, tuple[int, str]]

_DTYPES = {"observation": np.float32, "action": np.float32, "success": np.bool_, "qpos": np.float64, "qvel": np.float64}


def read_episodes(
    entries: Iterable[Entry], fingerprint: Fingerprint, widths: Widths | None = None
) -> Iterator[Episode]:
    """Yield the arrays that `fingerprint` names, and add each episode to it. Other arrays are never read.

    An array must have the width in `widths`, or else the one that it has in the first episode.
    """
    expected = dict(widths or {})
    for entry in entries:
        with open_archive(entry.archive) as archive:
            fingerprint.add(entry, archive)
            stored = {name: read_array(archive, name) for name in fingerprint.names}
        _check_lengths(entry, stored)
        episode = {name: _converted(entry.archive, name, array) for name, array in stored.items()}
        for name, array in episode.items():
            width, owner = expected.setdefault(name, (math.prod(array.shape[1:]), str(entry.archive)))
            if math.prod(array.shape[1:]) != width:
                raise TrajcacheError(
                    f"{entry.archive}: {name} has width {array.shape[1]}, but in {owner} it has width {width}. "
                    "All episodes must come from the environment that ogbench.env names."
                )
        yield episode


def read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    member = find_array(archive, name)
    if member.file_size > MAX_ARRAY_BYTES:
        raise TrajcacheError(
            f"{archive.filename}: {name} has {member.file_size} bytes; the limit is {MAX_ARRAY_BYTES}."
        )
    with archive.open(member) as stream:
        shape, fortran_order, dtype = read_header(stream, member, f"{archive.filename}: {name}")
        data = stream.read()  # Checks the CRC.
    return np.frombuffer(data, dtype).reshape(shape, order="F" if fortran_order else "C")


def read_header(stream: IO[bytes], member: zipfile.ZipInfo, place: str) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Read up to an array's first value. Return its shape, whether it is in Fortran order, and its type."""
    header = stream.read(8)
    length = stream.read(2 if header[6:7] == b"\x01" else 4)
    header += length + stream.read(min(int.from_bytes(length, "little"), _MAX_HEADER_BYTES))
    shape, fortran_order, dtype = _parse_header(header)
    if dtype.kind not in "biuf":
        raise TrajcacheError(f"{place} holds {dtype}, not numbers.")
    if min(shape, default=0) < 0 or math.prod(shape) * dtype.itemsize != member.file_size - len(header):
        raise ValueError(f"{member.filename.removesuffix('.npy')} does not have the size of its shape {shape}")
    return shape, fortran_order, dtype


@functools.lru_cache(maxsize=4096)
def _parse_header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Parsing a header takes longer than reading these small arrays, and few headers are distinct."""
    return mapped.read_header(io.BytesIO(header))


def _check_lengths(entry: Entry, arrays: Episode) -> None:
    for name, array in arrays.items():
        if array.ndim != (1 if name == "success" else 2):
            wanted = "(rows,)" if name == "success" else "(rows, width)"
            raise TrajcacheError(f"{entry.archive}: {name} has shape {array.shape}, and must have shape {wanted}.")
    lengths = {len(array) for array in arrays.values()}
    if len(lengths) > 1:
        listed = ", ".join(f"{name} has {len(array)} rows" for name, array in arrays.items())
        raise TrajcacheError(f"{entry.archive}: arrays of unequal length: {listed}.")
    if (rows := lengths.pop()) != entry.transitions + 1:
        raise TrajcacheError(
            f"{entry.archive}: has {rows} rows, which are {rows - 1} transitions, but its transition_count is "
            f"{entry.transitions} in {entry.subset}, line {entry.line}."
        )


def _converted(archive: Path, name: str, stored: NDArray[Any]) -> NDArray[Any]:
    with np.errstate(over="ignore"):  # Reported below, as infinity.
        array: NDArray[Any] = stored.astype(_DTYPES[name], copy=False)
    # Velocities reach no cache, and the last action was never executed.
    used = {"qvel": array[:0], "action": array[:-1], "success": stored}.get(name, array)
    if not np.isfinite(used).all():
        place = tuple(np.argwhere(~np.isfinite(used))[0])
        value = "NaN" if np.isnan(used[place]) else "infinity"
        raise TrajcacheError(f"{archive}: {name} has {value} in row {place[0]}. Repair the episode, or list another.")
    return array
