"""What the sidecars say: an entry for each cache, or for each folder of Atari shards."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from trajcache.check.sidecars import Sidecar
from trajcache.errors import TrajcacheError
from trajcache.report.target import SIDECAR_ENDING


@dataclass
class Entry:
    path: Path
    kind: str
    #: Several only for shards.
    sidecars: list[Path] = field(default_factory=list)
    rows: int | None = 0
    bytes: int = 0
    #: None unless every sidecar records it.
    seconds: float | None = 0
    created: str = ""

    def add(self, sidecar: Sidecar) -> None:
        record = sidecar.record
        rows = next((record[key] for key in ("transitions", "frames", "rows") if key in record), None)
        seconds = record.get("seconds")
        self.sidecars.append(sidecar.path)
        self.rows = self.rows + rows if self.rows is not None and isinstance(rows, int) else None
        self.seconds = self.seconds + seconds if self.seconds is not None and isinstance(seconds, int | float) else None
        self.bytes += sum(file["bytes"] for file in record["files"].values())
        self.created = max(self.created, str(record.get("created", "")))


def take_inventory(paths: Iterable[Path]) -> tuple[list[Entry], list[str]]:
    """The entries, and a line for each cache that cannot be one."""
    entries: dict[Path, Entry] = {}
    problems = []
    for path in paths:
        try:
            sidecar = Sidecar.read(path)
            if not _is_there(sidecar):
                continue
        except TrajcacheError as error:
            problems.append(str(error))
            continue
        kind = str(sidecar.record["recipe"].get("kind"))
        place = path.parent if kind == "atari" else path.with_name(path.name.removesuffix(SIDECAR_ENDING))
        entries.setdefault(place if kind == "atari" else path, Entry(place, kind)).add(sidecar)
    return list(entries.values()), problems


def _is_there(sidecar: Sidecar) -> bool:
    """False if the cache was deleted without its sidecar. Raises if only some of it is there."""
    files, faults = sidecar.files, []
    for path, written in files.items():
        size = written.get("bytes")
        try:
            if not isinstance(size, int) or (path.stat().st_size != size and not path.is_dir()):
                faults.append(f"{path}: has {path.stat().st_size:,} bytes, and its sidecar says {size}")
        except OSError as error:
            faults.append(f"{path}: {error.strerror}")
    if faults and any(map(os.path.lexists, files)):
        raise TrajcacheError(f"{faults[0]}. Copy it again, or delete and rebuild the cache.")
    return not faults
