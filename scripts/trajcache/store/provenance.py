"""A cache is some files and a JSON sidecar that says what made them. Every source publishes through this module."""

import contextlib
import hashlib
import json
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from trajcache import __version__
from trajcache.errors import TrajcacheError
from trajcache.store.atomic import atomic_write, partial_file, remove_abandoned, sync
from trajcache.store.hashes import HashMemo, hash_file

logger = logging.getLogger(__name__)

SIDECAR_FORMAT = 1

#: All that decides a cache's bytes and can be known before building it. A cache is rebuilt when its recipe changes.
Recipe = dict[str, Any]

#: A recipe's "origin": the user's own data, or a stand-in that was made here. The second never replaces the first.
RELEASE, COLLECTED = "release", "collected"


@dataclass(frozen=True)
class Existing:
    """What an earlier build left."""

    recipe: Recipe
    #: Whether all of its files are still there.
    is_whole: bool


@dataclass(frozen=True)
class Cache:
    files: tuple[Path, ...]
    sidecar: Path

    def __str__(self) -> str:
        return ", ".join(map(str, self.files))

    def inspect(self, *, read_only: bool = False) -> Existing | None:
        """Return None if nothing is built. Raise if a file at one of the paths is not the one that we wrote."""
        record = self._read_sidecar()
        present = [path for path in self.files if os.path.lexists(path)]
        if not present:
            return None
        if record is None:
            raise _not_ours(present[0], f"it has no {self.sidecar.name} beside it, so trajcache did not write it")
        memo = self._memo()
        for path in present:
            written = record["files"][path.name]
            same_size = path.is_file() and path.stat().st_size == written.get("bytes")
            if not same_size or memo.hash_of(path) != written.get("xxh3_128"):
                raise _not_ours(path, f"it was changed or replaced after trajcache wrote {self.sidecar.name}")
        if not read_only:
            memo.save()
        return Existing(record["recipe"], is_whole=len(present) == len(self.files))

    def inspect_for(self, origin: str | None, *, read_only: bool = False) -> Existing | None:
        """As `inspect`, and raise too if data of this origin may not replace what is there."""
        existing = self.inspect(read_only=read_only)
        if existing and origin == COLLECTED and existing.recipe.get("origin") != COLLECTED:
            raise TrajcacheError(
                f"{self}: built from a release (see {self.sidecar.name}), and not to be replaced by collected "
                "episodes. Name that release as the root again, or move the cache away."
            )
        return existing

    @contextlib.contextmanager
    def publish(self, recipe: Recipe, details: Mapping[str, Any], manifest: Path | None = None) -> Iterator[list[Any]]:
        """Yield a binary file for each of the cache's. They replace an earlier cache when all of them are whole.

        With a `manifest` they wait beside the cache instead, until `commit`. Snakemake deletes a job's outputs when
        the job starts, so all that can fail must be over by then.
        """
        remove_abandoned(self.sidecar.parent)
        with contextlib.ExitStack() as stack:
            files = [stack.enter_context(partial_file(path)) for path in self.files]
            yield files
            for file in files:
                sync(file)
                file.close()
            partials = [Path(file.name) for file in files]
            record = {
                "trajcache_sidecar": SIDECAR_FORMAT,
                "trajcache": __version__,
                "created": datetime.now(timezone.utc).isoformat(timespec="seconds"),
                "recipe": recipe,
                **details,
                "files": {
                    path.name: {"bytes": partial.stat().st_size, "xxh3_128": hash_file(partial)}
                    for path, partial in zip(self.files, partials, strict=True)
                },
            }
            self.inspect_for(recipe.get("origin"))  # Something may have been put here while we worked.
            if manifest is None:
                self._replace(record, partials)
                return
            for partial, waiting in zip(partials, self._waiting(manifest), strict=True):
                partial.replace(waiting)
            with atomic_write(manifest) as file:
                file.write(json.dumps(record).encode())

    def commit(self, manifest: Path) -> None:
        record = json.loads(manifest.read_bytes())
        self.inspect_for(record["recipe"].get("origin"))
        self._replace(record, self._waiting(manifest))

    def _waiting(self, manifest: Path) -> list[Path]:
        # Named after the manifest, so that the next build overwrites what an interrupted one left.
        owner = hashlib.sha256(bytes(manifest.resolve())).hexdigest()[:12]
        return [path.with_name(f".{path.name}.{owner}.waiting") for path in self.files]

    def _replace(self, record: Mapping[str, Any], new_files: Sequence[Path]) -> None:
        """In this order, every file that exists matches the sidecar, wherever a crash falls."""
        with atomic_write(self.sidecar) as sidecar:
            sidecar.write(json.dumps(record, indent=2).encode() + b"\n")
            sync(sidecar)
            for path in self.files:
                path.unlink(missing_ok=True)
        for new_file, path in zip(new_files, self.files, strict=True):
            new_file.replace(path)
        self._memo().save({path: record["files"][path.name]["xxh3_128"] for path in self.files})
        logger.info("Wrote %s", self)

    def _memo(self) -> HashMemo:
        return HashMemo(self.sidecar.with_name(f".{self.sidecar.stem}.hashes"))

    def _read_sidecar(self) -> dict[str, Any] | None:
        try:
            record = json.loads(self.sidecar.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, RecursionError):
            record = None
        match record:
            case {"trajcache_sidecar": int(version)} if version > SIDECAR_FORMAT:
                raise TrajcacheError(
                    f"{self.sidecar}: written by a newer trajcache. Upgrade this one to use the cache."
                )
            case {"trajcache_sidecar": int(), "recipe": dict(), "files": dict(files)} if all(
                isinstance(entry, dict) for entry in files.values()
            ):
                if set(files) != {path.name for path in self.files}:
                    raise _not_ours(self.sidecar, f"it belongs to another cache ({', '.join(files)})")
                return dict(record)
        raise _not_ours(self.sidecar, "it is not a sidecar that trajcache wrote")


def _not_ours(path: Path, cause: str) -> TrajcacheError:
    return TrajcacheError(
        f"{path}: {cause}. It is neither trusted nor overwritten. To go on, move it away or delete it, or send the "
        "output to another folder."
    )
