"""A shard's HDF5 file: where its shard comes from, and whether it is up to date.

The planner asks this of 23,000 shards, so the module needs no numpy, and joins paths as text until it needs a `Path`.
"""

import functools
import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from trajcache.atari.shards import SAMPLE, Shard
from trajcache.config import Config
from trajcache.config.atari import TRANSITIONS
from trajcache.errors import TrajcacheError
from trajcache.store.provenance import COLLECTED, RELEASE, Cache, Recipe
from trajcache.store.urls import local_folder, url_of, without_secrets

#: One process inflates the shard, and keeps about this many busy.
MAX_WORKERS = 8

# Raise this when a change to the code changes the datasets: the files that it made are then rebuilt.
_FORMAT = 1
_GZIP_TRAILER_BYTES = 8
_DATED = ", modified at "
_ENDS = (".hdf5", ".provenance.json")


class ShardError(TrajcacheError):
    """A fault of one shard, which says nothing of the others."""


@dataclass(frozen=True)
class Source:
    """Where one layout's shards are."""

    #: A URL without its secrets, or an absolute path.
    name: str
    #: The folder that holds the shards or, with a `url`, the one that they are downloaded to.
    folder: Path
    url: str | None = None
    #: Someone else's downloads from the bucket.
    existing: Path | None = None


def find_source(config: Config, layout: str) -> Source:
    settings = config.atari
    if layout == SAMPLE:
        folder = config.cache_dir / "collected" / "atari" / f"{settings.sample_transitions}_transitions"
        return Source(folder.name, folder)
    # In the bucket, and in a copy of it, the episode layouts are beside the folder `atari`.
    if local := local_folder(settings.url):
        beside = local.parent / layout
        folder = beside if local.name == TRANSITIONS and beside.is_dir() else local
        return Source(os.path.abspath(folder), folder)  # noqa: PTH100
    parts = urlsplit(settings.url)
    parent, _, last = parts.path.rstrip("/").rpartition("/")
    url = parts._replace(path=f"{parent}/{layout if last == TRANSITIONS else last}").geturl()
    # Two servers may hold different files under one name.
    name = without_secrets(url)
    folder = config.downloads_dir / "atari" / hashlib.sha256(name.encode()).hexdigest()[:8]
    existing = local_folder(str(settings.existing_shards)) if layout == TRANSITIONS else None
    return Source(name, folder, url, existing)


def shard_cache(folder: Path, shard: object) -> Cache:
    """`shard` may be a Snakemake wildcard."""
    return Cache((folder / f"{shard}.hdf5",), folder / f"{shard}.provenance.json")


@dataclass(frozen=True)
class Target:
    shard: Shard
    source: Source
    out_dir: Path

    @functools.cached_property
    def cache(self) -> Cache:
        return shard_cache(self.out_dir, self.shard)

    @property
    def own_file(self) -> Path:
        """The shard in the source's folder."""
        return self.source.folder / self.shard.name

    @property
    def url(self) -> str | None:
        return self.source.url and url_of(self.source.url, self.shard.name)

    def find_file(self) -> str | None:
        """The shard, if it is on the disk."""
        for folder in (self.source.folder, self.source.existing):
            if folder and os.access(path := f"{folder}/{self.shard.name}", os.F_OK):
                return path
        return None

    def require_file(self) -> str:
        if path := self.find_file():
            return path
        advice = (
            "Run again to fetch it."
            if self.source.url or self.shard.layout == SAMPLE
            else "atari.url (--url) must be a URL or a folder that holds {Game}/run_…; if a run has another number of "
            "shards, set atari.total_shards (--total-num-shards)."
        )
        raise ShardError(f"{self.own_file}: the shard does not exist. {advice}")

    def recipe(self, content: str) -> Recipe:
        origin = COLLECTED if self.shard.layout == SAMPLE else RELEASE
        settings = {"kind": "atari", "format": _FORMAT, "origin": origin, "shard": str(self.shard)}
        return {**settings, "source": self.source.name, "content": content}

    def details(self) -> dict[str, Any]:
        """The sidecar of a file that is built."""
        return dict(json.loads(self.cache.sidecar.read_bytes()))

    def is_current(self, *, read_only: bool = False) -> bool:
        """Whether building would change nothing. Raises if building cannot start, or would destroy something."""
        is_new = not any(
            os.access(f"{self.out_dir}/{self.shard}{end}", os.F_OK, follow_symlinks=False) for end in _ENDS
        )
        existing = None if is_new else self.cache.inspect(read_only=read_only)
        if existing:
            built = existing.recipe
            # The same content from elsewhere is the same shard. Without its file, only the same source vouches for it.
            path = self.find_file()
            content = str(built.get("content"))
            wanted = self.recipe(fingerprint(path, dated=_DATED in content) if path else content)
            if built == (wanted | {"source": built.get("source")} if path else wanted):
                return True
        if not self.source.url and self.shard.layout != SAMPLE:
            self.require_file()
        return False


def fingerprint(path: str, *, dated: bool = False) -> str:
    """The size, and gzip's own CRC-32 of the content, so that copying or touching a shard changes nothing.

    That CRC covers only the last gzip member, so a file of several must be `dated`.
    """
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            start = file.seek(max(file.seek(0, os.SEEK_END) - _GZIP_TRAILER_BYTES, 0))
            trailer = file.read(_GZIP_TRAILER_BYTES)
            date = f"{_DATED}{os.fstat(file.fileno()).st_mtime_ns}" if dated else ""
    except OSError as error:
        raise TrajcacheError(f"{path}: the shard cannot be read: {error.strerror}.") from None
    return f"{start + len(trailer)} bytes, ending {trailer.hex()}{date}"


def target_of(config: Config, shard: Shard) -> Target:
    return Target(shard, find_source(config, shard.layout), config.atari_dir)
