"""The caches of an official dataset: which of its files they show, and whether they are up to date.

The planner imports this module, so it needs no numpy.
"""

import contextlib
import hashlib
import json
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trajcache.config import Config
from trajcache.config.ogbench_datasets import DATASETS, VISUAL
from trajcache.errors import TrajcacheError
from trajcache.ogbench.names import VALIDATION, PixelName
from trajcache.ogbench.release import find_array, open_archive
from trajcache.ogbench.targets import pixel_settings
from trajcache.store.provenance import RELEASE, Cache, Recipe
from trajcache.store.urls import local_folder, url_of, without_secrets
from trajcache.versions import Versions

# Raise this when a change to the reader or to the files' layout changes the bytes.
_DATASET_FORMAT = 1
_VALIDATION_SHARE = 10


@dataclass(frozen=True)
class DatasetFile:
    path: Path
    #: Where it is downloaded from, or None if it is the user's own.
    url: str | None
    #: How many episodes to take, or None for all.
    limit: int | None

    @contextlib.contextmanager
    def open(self) -> Iterator[zipfile.ZipFile]:
        advice = "Delete it to download it again." if self.url else "Restore it, or set ogbench.url to download it."
        if not self.url and not self.path.exists():
            name = self.path.name
            twin = self.path.with_name(name.removeprefix(VISUAL) if name.startswith(VISUAL) else VISUAL + name)
            if twin.exists():
                advice = f"To draw the episodes of {twin.name} instead, name that dataset."
        with open_archive(self.path, advice) as archive:
            yield archive


def downloads_folder(config: Config) -> Path:
    """One for each URL: two servers may hold different episodes under one name."""
    url = without_secrets(config.ogbench.url).rstrip("/")
    return config.downloads_dir / "ogbench" / hashlib.sha256(url.encode()).hexdigest()[:8]


def dataset_files(config: Config, name: PixelName) -> list[DatasetFile]:
    """The training file, the validation file, or both in that order."""
    location, first = config.ogbench.url, name.variant.first_episodes
    folder, files = local_folder(location), []
    for part in name.as_arrays() if name.is_dataset_file else [name]:
        file = f"{VISUAL if name.variant.from_visual else ''}{part.base}.npz"
        limit = max(1, first // _VALIDATION_SHARE) if first and part.base.endswith(VALIDATION) else first
        url = url_of(location, file) if folder is None else None
        files.append(DatasetFile((folder or downloads_folder(config)) / file, url, limit))
    return files


def published_episodes(name: PixelName, file: DatasetFile) -> int:
    """How many episodes the file has as OGBench publishes it. Only estimates rest on this."""
    return DATASETS[name.dataset].episodes // (_VALIDATION_SHARE if file.path.stem.endswith(VALIDATION) else 1)


class DatasetFingerprint:
    """Identifies some arrays of some files by the checksums that the files already hold."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._digest = hashlib.blake2b(digest_size=16)

    def add(self, archive: zipfile.ZipFile) -> None:
        members = (find_array(archive, name) for name in self.names)
        self._digest.update(repr([(member.file_size, member.CRC) for member in members]).encode())

    def __str__(self) -> str:
        return self._digest.hexdigest()


@dataclass(frozen=True)
class DatasetTarget:
    cache: Cache
    name: PixelName
    files: list[DatasetFile]
    #: The arrays of each file that the cache is made from.
    arrays: tuple[str, ...]
    settings: dict[str, Any]

    def recipe(self, episodes: str) -> Recipe:
        taken = {file.path.name: file.limit for file in self.files}
        return {
            **self.settings,
            "dataset_format": _DATASET_FORMAT,
            "taken": taken,
            "origin": RELEASE,
            "episodes": episodes,
        }

    def details(self) -> dict[str, Any]:
        places = [without_secrets(file.url) if file.url else str(file.path.absolute()) for file in self.files]
        return {"source": {"files": places}}

    def is_current(self, *, read_only: bool = False) -> bool:
        """Whether building would change nothing. Raises if building cannot start, or would destroy something."""
        existing = self.cache.inspect(read_only=read_only)
        built = existing.recipe if existing and existing.is_whole else None
        if any(file.url and not file.path.exists() for file in self.files):
            # A download may be deleted once it is used, and its absence must not cost a rebuild.
            return (
                built is not None
                and built == self.recipe(built.get("episodes", ""))
                and json.loads(self.cache.sidecar.read_bytes()).get("source") == self.details()["source"]
            )
        fingerprint = DatasetFingerprint(self.arrays)
        for file in self.files:
            with file.open() as archive:
                fingerprint.add(archive)
        return built == self.recipe(str(fingerprint))


def dataset_target(config: Config, name: PixelName, versions: Versions | None = None) -> DatasetTarget:
    family, *_ = words = name.dataset.split("-")
    env = VISUAL + "-".join([*words[:-2], words[-1]])
    if config.ogbench.renderer == "fast" and family != "cube":
        raise TrajcacheError(
            f"{name.dataset}: the fast renderer draws only the cube environments, not {env}. Set ogbench.renderer: env."
        )
    arrays = ["terminals", "actions", "qpos", "qvel"]
    if family in ("scene", "puzzle"):
        arrays.append("button_states")
    if not name.is_dataset_file and not name.variant.from_visual:
        arrays.append("observations")
    settings = pixel_settings(config, env, name.variant, versions)
    if name.is_dataset_file:
        settings["kind"] = "ogbench-dataset"
    return DatasetTarget(name.cache(config.ogbench_dir), name, dataset_files(config, name), tuple(arrays), settings)
