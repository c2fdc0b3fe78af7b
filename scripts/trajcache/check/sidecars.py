"""From a path that a user names to the sidecars that speak for it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trajcache.errors import TrajcacheError
from trajcache.store.paths import user_path
from trajcache.store.provenance import read_sidecar

PathLike = str | os.PathLike[str]

_ENDING = ".provenance.json"


@dataclass(frozen=True)
class Sidecar:
    path: Path
    record: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> "Sidecar":
        try:
            record = read_sidecar(path)
        except OSError as error:
            raise TrajcacheError(f"{path}: {error.strerror}.") from None
        if record is None:
            raise TrajcacheError(
                f"{path}: is damaged, or not trajcache's. Copy it again, or delete and rebuild the cache."
            )
        return cls(path, record)

    @property
    def files(self) -> dict[Path, dict[str, Any]]:
        return {self.path.with_name(name): entry for name, entry in self.record["files"].items()}


def sidecars_at(typed: PathLike) -> list[Path]:
    """The sidecar of the cache that a path belongs to, or those of all the caches under a folder."""
    path = user_path(typed)
    if path.name.endswith(_ENDING):
        return [path]
    if sidecar := _beside(path) or _beside(Path(os.path.realpath(path))):
        return [sidecar]
    if not path.exists():
        raise TrajcacheError(f"{path}: does not exist. Give a cache's file, its sidecar, or a folder of caches.")
    if found := _under(path):
        return found
    raise TrajcacheError(
        f"{path}: no sidecar (*{_ENDING}) lists it{', and it holds none' * path.is_dir()}. If trajcache wrote it, "
        "give it its first name, and put its sidecar beside it."
    )


def _beside(path: Path) -> Path | None:
    # A sidecar is named after the start of its files' names. The longest comes first.
    for end in reversed([match.start() for match in re.finditer(r"(?<=.)([._-]|$)", path.name)]):
        sidecar = path.with_name(path.name[:end] + _ENDING)
        if sidecar.is_file() and path.name in Sidecar.read(sidecar).record["files"]:
            return sidecar
    return None


def _under(folder: Path) -> list[Path]:
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = [name for name in folders if not name.startswith(".") and not name.endswith(".zarr")]
        found += [Path(parent, name) for name in names if name.endswith(_ENDING) and not name.startswith(".")]
    return sorted(found)
