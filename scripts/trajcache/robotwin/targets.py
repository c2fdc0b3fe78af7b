"""The store of one task: where it goes, and whether it is up to date. The planner imports this, so no numpy."""

import functools
from dataclasses import dataclass
from pathlib import Path

from trajcache.config.robotwin import RobotwinConfig
from trajcache.robotwin.layouts import Dataset, Recording, find_dataset
from trajcache.store.hashes import hash_lines
from trajcache.store.provenance import Cache, Recipe

# Raise this when a change to the code changes the arrays: the stores that it made are then rebuilt.
_FORMAT = 1

#: More would only wait for Python's lock and for the disk, and each holds a chunk.
MAX_THREADS = 16


def store_path(folder: Path, task: str, episodes: int | str) -> Path:
    """`task` and `episodes` may be Snakemake's wildcards."""
    return folder / f"{task}_{episodes}.zarr"


def store_cache(path: Path) -> Cache:
    return Cache((path,), path.with_name(f"{path.name.removesuffix('.zarr')}.provenance.json"))


@dataclass(frozen=True)
class Target:
    cache: Cache
    settings: RobotwinConfig
    task: str
    episodes: int

    @functools.cached_property
    def dataset(self) -> Dataset:
        return find_dataset(self.settings, self.task)

    @functools.cached_property
    def recordings(self) -> list[Recording]:
        return self.dataset.recordings(self.episodes)

    def recipe(self) -> Recipe:
        return {
            "kind": "robotwin-zarr",
            "format": _FORMAT,
            "task": self.task,
            "episodes": self.episodes,
            "layout": self.dataset.layout.value,
            "cameras": sorted(self.dataset.cameras(self.settings)),
            **self.settings.model_dump(include={"depth", "point_cloud", "action_type", "chunk_length"}),
            "inputs": hash_lines(recording.contents for recording in self.recordings),
            "changes": {
                "folder_inode": self.dataset.folder.stat().st_ino,
                "times": hash_lines(recording.changes for recording in self.recordings),
            },
        }

    def is_current(self, *, read_only: bool = False) -> bool:
        """Whether building would change nothing. Raises if building cannot start, or would destroy something."""
        recipe = self.recipe()
        existing = self.cache.inspect(read_only=read_only)
        if existing is None:
            return False
        # Change times show even an edit that kept size and date, but they say nothing about a copy of the folder.
        changes = existing.recipe.get("changes", {})
        if changes.get("folder_inode") != recipe["changes"]["folder_inode"]:
            recipe["changes"] = changes
        return existing.recipe == recipe
