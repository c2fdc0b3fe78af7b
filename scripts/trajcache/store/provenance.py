"""A cache is some files, or one folder, and a JSON sidecar that says what made it. Every source publishes here."""

import contextlib
import hashlib
import json
import logging
import os
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, BinaryIO

from trajcache import __version__
from trajcache.errors import TrajcacheError
from trajcache.store.atomic import atomic_write, partial_file, partial_folder, remove_abandoned, sync, taking_turns
from trajcache.store.hashes import (
    SNAKEMAKE_TIMESTAMP,
    AppendingFile,
    HashMemo,
    files_under,
    hash_file,
    hash_folder,
    size_of,
)

logger = logging.getLogger(__name__)

SIDECAR_FORMAT = 1

# A network file system takes a round trip for each file.
_SYNCING_THREADS = 8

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
            same_size = path.exists() and size_of(path) == written.get("bytes")
            if not same_size or memo.hash_of(path) != written.get("xxh3_128"):
                raise _not_ours(path, f"it was changed or replaced after trajcache wrote {self.sidecar.name}")
        if not read_only:
            memo.save()
            _remove_timestamp(present[0])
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
    def publish(
        self, recipe: Recipe, details: Mapping[str, Any], manifest: Path | None = None, *, append_only: bool = False
    ) -> Iterator[list[Any]]:
        """Yield a binary file for each of the cache's. They replace an earlier cache when all of them are whole.

        With a `manifest` they wait beside the cache instead, until `commit`. Snakemake deletes a job's outputs when
        the job starts, so all that can fail must be over by then. `append_only` files cannot seek, and need not be read
        back for their hashes.
        """
        started = time.monotonic()
        remove_abandoned(self.sidecar.parent)
        with contextlib.ExitStack() as stack:
            files = [stack.enter_context(partial_file(path)) for path in self.files]
            appending = [AppendingFile(file) for file in files if append_only]
            yield appending or files
            for file in files:
                sync(file)
                file.close()
            partials = [Path(file.name) for file in files]
            hashes = [file.digest.hexdigest() for file in appending] or list(map(hash_file, partials))
            self._finish(self._record(recipe, details, started, partials, hashes), partials, manifest)

    @contextlib.contextmanager
    def publish_folder(
        self, recipe: Recipe, details: Mapping[str, Any], manifest: Path | None = None
    ) -> Iterator[Path]:
        """As `publish`, for a cache whose one path is a folder: yield an empty folder to fill."""
        (path,) = self.files
        started = time.monotonic()
        remove_abandoned(self.sidecar.parent)
        with partial_folder(path) as partial:
            yield partial
            with ThreadPoolExecutor(_SYNCING_THREADS) as pool:
                synced = pool.map(_sync_path, [partial / name for name in files_under(partial)])
                record = self._record(recipe, details, started, [partial], [hash_folder(partial)])
                list(synced)
            with taking_turns(path.parent):
                self._finish(record, [partial], manifest)

    def commit(self, manifest: Path) -> None:
        waiting = self._waiting(manifest)
        with taking_turns(waiting[0].parent) if waiting[0].is_dir() else contextlib.nullcontext():
            self._finish(json.loads(manifest.read_bytes()), waiting, None)

    def discard(self, manifest: Path) -> None:
        """Remove what waits for a `commit` that will not come."""
        for waiting in self._waiting(manifest):
            with contextlib.suppress(OSError):
                (shutil.rmtree if waiting.is_dir() else os.unlink)(waiting)

    def _record(
        self,
        recipe: Recipe,
        details: Mapping[str, Any],
        started: float,
        partials: Sequence[Path],
        hashes: Sequence[str],
    ) -> dict[str, Any]:
        return {
            "trajcache_sidecar": SIDECAR_FORMAT,
            "trajcache": __version__,
            "created": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "recipe": recipe,
            **details,
            # `details` has the time of any work that was done before the files were opened.
            "seconds": round(details.get("seconds", 0) + time.monotonic() - started, 2),
            "files": {
                path.name: {"bytes": size_of(new), "xxh3_128": digest}
                for path, new, digest in zip(self.files, partials, hashes, strict=True)
            },
        }

    def _finish(self, record: Mapping[str, Any], partials: Sequence[Path], manifest: Path | None) -> None:
        self.inspect_for(record["recipe"].get("origin"))  # Something may have been put here while we worked.
        if manifest is None:
            (self._replace_folder if partials[0].is_dir() else self._replace_files)(record, partials)
            self._memo().save({path: record["files"][path.name]["xxh3_128"] for path in self.files})
            logger.info("Wrote %s", self)
            return
        self.discard(manifest)
        for partial, waiting in zip(partials, self._waiting(manifest), strict=True):
            partial.replace(waiting)
        with atomic_write(manifest) as file:
            file.write(json.dumps(record).encode())

    def _waiting(self, manifest: Path) -> list[Path]:
        # Named after the manifest, so that the next build overwrites what an interrupted one left.
        owner = hashlib.sha256(bytes(manifest.resolve())).hexdigest()[:12]
        return [path.with_name(f".{path.name}.{owner}.waiting") for path in self.files]

    def _replace_files(self, record: Mapping[str, Any], new_files: Sequence[Path]) -> None:
        """In this order, every file that exists matches the sidecar, wherever a crash falls."""
        with atomic_write(self.sidecar) as sidecar:
            _write_sidecar(sidecar, record)
            for path in self.files:
                path.unlink(missing_ok=True)
        for new_file, path in zip(new_files, self.files, strict=True):
            new_file.replace(path)

    def _replace_folder(self, record: Mapping[str, Any], new_folders: Sequence[Path]) -> None:
        """The same order in three renames. If they are cut short, the folder that the sidecar describes is put in."""
        (path,), (new,) = self.files, new_folders
        with partial_folder(path) as aside, partial_file(self.sidecar) as sidecar:
            _write_sidecar(sidecar, record)
            earlier, new_sidecar = aside / path.name, Path(sidecar.name)
            try:
                if os.path.lexists(path):
                    path.replace(earlier)
                new_sidecar.replace(self.sidecar)
                new.replace(path)
            except BaseException:
                with contextlib.suppress(OSError):
                    (earlier if new_sidecar.exists() else new).replace(path)
                raise

    def _memo(self) -> HashMemo:
        return HashMemo(self.sidecar.with_name(f".{self.sidecar.stem}.hashes"))

    def _read_sidecar(self) -> dict[str, Any] | None:
        try:
            record = read_sidecar(self.sidecar)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if record is None:
            raise _not_ours(self.sidecar, "it is not a sidecar that trajcache wrote")
        if set(record["files"]) != {path.name for path in self.files}:
            raise _not_ours(self.sidecar, f"it belongs to another cache ({', '.join(record['files'])})")
        return record


def read_sidecar(path: Path) -> dict[str, Any] | None:
    """The record, or None if the file is damaged or not ours."""
    try:
        record = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        return None
    match record:
        case {"trajcache_sidecar": int(version)} if version > SIDECAR_FORMAT:
            raise TrajcacheError(f"{path}: written by a newer trajcache. Upgrade this one to use the cache.")
        case {"trajcache_sidecar": int(), "recipe": dict(), "files": dict(files)} if files and all(
            isinstance(entry, dict) and name not in ("", "..") and "/" not in name for name, entry in files.items()
        ):
            return dict(record)
    return None


def _write_sidecar(file: BinaryIO, record: Mapping[str, Any]) -> None:
    file.write(json.dumps(record, indent=2).encode() + b"\n")
    sync(file)


def _sync_path(path: Path) -> None:
    with path.open("rb") as file:
        sync(file)


def _remove_timestamp(folder: Path) -> None:
    """zarr warns about Snakemake's marker. Without it Snakemake goes by the folder's date, so move the date there."""
    with contextlib.suppress(OSError):
        marker = folder / SNAKEMAKE_TIMESTAMP
        dates = (marker.stat().st_atime_ns, marker.stat().st_mtime_ns)
        os.utime(folder, ns=dates)  # Only the owner may: find that out while the marker is still there.
        marker.unlink()
        os.utime(folder, ns=dates)


def _not_ours(path: Path, cause: str) -> TrajcacheError:
    return TrajcacheError(
        f"{path}: {cause}. It is neither trusted nor overwritten. To go on, move it away or delete it, or send the "
        "output to another folder."
    )
