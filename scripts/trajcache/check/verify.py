"""Whether caches still have the bytes that their sidecars record. Every byte is read: no remembered hash counts."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trajcache.check.sidecars import PathLike, Sidecar, sidecars_at
from trajcache.errors import TrajcacheError
from trajcache.store.hashes import hash_file, hash_folder, size_of

# They mostly wait for the disk.
_THREADS = 8


@dataclass(frozen=True)
class Verdict:
    path: Path
    #: None if the file is as it was written.
    fault: str | None = None

    def __str__(self) -> str:
        return f"{self.path}: {'ok' if self.fault is None else 'FAILED: ' + self.fault}"


def verify(*paths: PathLike) -> list[Verdict]:
    """A verdict on each file of the caches that `paths` belong to or hold."""
    return list(verdicts(*paths))


def verdicts(*paths: PathLike) -> Iterator[Verdict]:
    """As `verify`, but each as soon as it is known."""
    files: dict[Path, dict[str, Any]] = {}
    for sidecar in [sidecar for path in paths for sidecar in sidecars_at(path)]:
        try:
            record = Sidecar.read(sidecar)
        except TrajcacheError as error:
            yield Verdict(sidecar, str(error).removeprefix(f"{sidecar}: ").rstrip("."))
        else:
            files |= record.files
    pool = ThreadPoolExecutor(_THREADS)
    try:
        yield from map(Verdict, files, pool.map(_fault, files, files.values()))
    finally:
        pool.shutdown(cancel_futures=True)


def _fault(path: Path, recorded: dict[str, Any]) -> str | None:
    try:
        if not path.exists():
            return "it is missing"
        if (size := size_of(path)) != recorded.get("bytes"):
            return f"it has {size} bytes, and was written with {recorded.get('bytes')}"
        digest = hash_folder(path) if path.is_dir() else hash_file(path)
    except OSError as error:
        return f"it cannot be read: {error.strerror}"
    return None if digest == recorded.get("xxh3_128") else "its content has changed"
