"""Content hashes: XXH3-128, which runs at the speed of memory. `xxhsum -H2 FILE` prints the same."""

import contextlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import xxhash

from trajcache.errors import TrajcacheError
from trajcache.store.atomic import atomic_write

SNAKEMAKE_TIMESTAMP = ".snakemake_timestamp"
# What other programs drop into a folder is no part of its content.
_NOT_CONTENT = {SNAKEMAKE_TIMESTAMP, ".DS_Store"}


def hash_file(path: Path) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb", buffering=0) as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


class AppendingFile:
    """A file that can only grow, and so can be hashed as it is written."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.digest = file, xxhash.xxh3_128()
        self.flush, self.fileno, self.tell = file.flush, file.fileno, file.tell

    def write(self, data: Any) -> int:
        self.digest.update(data)
        return self._file.write(data)


def hash_lines(lines: Iterable[str]) -> str:
    digest = xxhash.xxh3_128()
    for line in lines:
        digest.update(os.fsencode(f"{line}\n"))
    return digest.hexdigest()


def files_under(folder: Path) -> list[str]:
    """The sorted relative names of a tree's files, and of its links, which are not followed."""
    names = []
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False):
            names += [f"{entry.name}/{name}" for name in files_under(folder / entry.name)]
        elif entry.name not in _NOT_CONTENT:
            names.append(entry.name)
    return sorted(names)


def hash_folder(folder: Path) -> str:
    """The hash of the lines that `xxhsum -H2` prints for the tree's files."""
    return hash_lines(f"{hash_file(folder / name)}  {name}" for name in files_under(folder))


def size_of(path: Path) -> int | None:
    """The bytes in a file or in a tree's files. None for anything else."""
    if path.is_dir():
        return sum(os.lstat(f"{path}/{name}").st_size for name in files_under(path))
    return path.stat().st_size if path.is_file() else None


class HashMemo:
    """Remembers the hashes of files and trees, so that planning need not read gigabytes, until they change."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._known: dict[str, str] = {}
        self._current: dict[str, str] = {}
        with contextlib.suppress(OSError, ValueError, TypeError):
            self._known = dict(json.loads(path.read_bytes()))

    def hash_of(self, path: Path) -> str:
        stamp = _stamp(path)
        self._current[stamp] = self._known.get(stamp) or (hash_folder(path) if path.is_dir() else hash_file(path))
        return self._current[stamp]

    def save(self, just_written: Mapping[Path, str] | None = None) -> None:
        # Only time is lost if this fails, as it does in a folder that is shared read-only.
        with contextlib.suppress(TrajcacheError, OSError):
            self._current.update({_stamp(path): digest for path, digest in (just_written or {}).items()})
            if self._current and self._current != self._known:
                with atomic_write(self._path, durable=False) as file:
                    file.write(json.dumps(self._current).encode())


def _stamp(path: Path) -> str:
    if path.is_dir():
        return hash_lines(_file_stamp(name, os.lstat(f"{path}/{name}")) for name in files_under(path))
    return _file_stamp(path.name, path.stat())


def _file_stamp(name: str, status: os.stat_result) -> str:
    # No tool can set ctime back, as `cp -p` and `rsync` do with mtime.
    return f"{name} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
