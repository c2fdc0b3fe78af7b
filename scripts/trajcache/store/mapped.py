"""The arrays of .npy and .npz files, mapped into memory."""

import math
import mmap
import struct
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from trajcache.errors import TrajcacheError

_LOCAL_HEADER = struct.Struct("<26xHH")


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether it is in Fortran's order, and the type."""
    is_first_version = np.lib.format.read_magic(file) == (1, 0)
    try:
        return (np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0)(file)
    except (tokenize.TokenError, SyntaxError, TypeError) as error:
        raise ValueError("an array's header cannot be parsed") from error


def map_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """An .npy's one array is named "". Arrays that were compressed cannot be mapped, and are read."""
    try:
        with path.open("rb") as file:
            memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            if path.suffix == ".npy":
                return {"": _map(file, memory)}
            arrays = {}
            with zipfile.ZipFile(file) as archive:
                for member in archive.infolist():
                    if member.compress_type == zipfile.ZIP_STORED:
                        name_and_extra = sum(_LOCAL_HEADER.unpack_from(memory, member.header_offset))
                        file.seek(member.header_offset + _LOCAL_HEADER.size + name_and_extra)
                        array = _map(file, memory)
                    else:
                        array = np.lib.format.read_array(archive.open(member))
                    arrays[member.filename.removesuffix(".npy")] = array
            return arrays
    except (OSError, ValueError, TypeError, EOFError, struct.error, zipfile.BadZipFile, zlib.error) as error:
        raise TrajcacheError(f"{path}: cannot be read as arrays ({error}). Check it with `trajcache verify`.") from None


def _map(file: IO[bytes], memory: mmap.mmap) -> NDArray[Any]:
    shape, is_by_column, dtype = read_header(file)
    flat = np.frombuffer(memory, dtype, math.prod(shape), file.tell())
    return flat.reshape(shape, order="F" if is_by_column else "C")
