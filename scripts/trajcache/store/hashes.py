"""Content hashes: XXH3-128, which runs at the speed of memory. `xxhsum -H2 FILE` prints the same."""

import contextlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

import xxhash

from trajcache.errors import TrajcacheError
from trajcache.store.atomic import atomic_write


def hash_file(path: Path) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb", buffering=0) as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


class HashMemo:
    """Remembers the hashes of files, so that planning need not read gigabytes. A changed file is hashed again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._known: dict[str, str] = {}
        self._current: dict[str, str] = {}
        with contextlib.suppress(OSError, ValueError, TypeError):
            self._known = dict(json.loads(path.read_bytes()))

    def hash_of(self, path: Path) -> str:
        stamp = _stamp(path, path.stat())
        self._current[stamp] = self._known.get(stamp) or hash_file(path)
        return self._current[stamp]

    def save(self, just_written: Mapping[Path, str] | None = None) -> None:
        # Only time is lost if this fails, as it does in a folder that is shared read-only.
        with contextlib.suppress(TrajcacheError, OSError):
            self._current.update({_stamp(path, path.stat()): digest for path, digest in (just_written or {}).items()})
            if self._current and self._current != self._known:
                with atomic_write(self._path, durable=False) as file:
                    file.write(json.dumps(self._current).encode())


def _stamp(path: Path, status: os.stat_result) -> str:
    # No tool can set ctime back, as `cp -p` and `rsync` do with mtime.
    return f"{path.name} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
