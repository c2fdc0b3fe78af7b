"""What all conversions share. The planner imports this module, so it needs no numpy."""

import dataclasses
import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from trajcache.errors import TrajcacheError
from trajcache.store.paths import user_path
from trajcache.store.provenance import Cache, Recipe
from trajcache.workers import usable_cores

if TYPE_CHECKING:
    from trajcache.episode import Episode, Rows

logger = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]

#: Raise this when a change to the code changes what a LeRobot dataset holds: they are then rebuilt.
LEROBOT_FORMAT = 1
LEROBOT_SUFFIX = ".lerobot"
#: More would only wait for Python's lock, and each holds an encoder or a chunk.
MAX_THREADS = 16


class Conversion(Protocol):
    @property
    def cache(self) -> Cache: ...

    def is_current(self, *, read_only: bool = False) -> bool:
        """Whether converting would change nothing. Raises if it cannot start, or would destroy something."""

    def write(self, threads: int, manifest: Path | None = None) -> None:
        """`manifest` is as in `Cache.publish`."""

    def input_bytes(self) -> int: ...


def folder_cache(folder: PathLike) -> Cache:
    path = user_path(folder)
    if path.name in ("", ".."):
        raise TrajcacheError(f"{os.fspath(folder)!r}: the output is a new folder, and needs a name of its own.")
    return Cache((path,), path.with_name(f"{path.name}.provenance.json"))


def has_recipe(cache: Cache, recipe: Recipe | None, read_only: bool) -> bool:
    existing = cache.inspect(read_only=read_only)
    return existing is not None and existing.recipe == recipe


def run(conversion: Conversion, workers: int | None, force: bool) -> Path:
    if workers is not None and workers < 1:
        raise TrajcacheError(f"workers must be 1 or more, not {workers}.")
    if conversion.is_current() and not force:
        logger.info("Up to date: %s", conversion.cache)
    else:
        conversion.write(min(workers or usable_cores(), MAX_THREADS))
    return conversion.cache.files[0]


def renamed(episode: "Episode", names: Mapping[str, str]) -> "Episode":
    """Only the columns that `names` has, under the names that it gives them."""
    original = {new: old for old, new in names.items()}

    def read_into(start: int, buffers: Mapping[str, "Rows"]) -> None:
        episode.read_into(start, {original[name]: buffer for name, buffer in buffers.items()})

    arrays, streams = (
        {names[name]: column for name, column in columns.items() if name in names}
        for columns in (episode.arrays, episode.streams)
    )
    return dataclasses.replace(episode, arrays=arrays, streams=streams, read_into=read_into)


def publish_lerobot(
    cache: Cache,
    recipe: Recipe,
    source: Mapping[str, Any],
    episodes: Sequence["Episode"],
    tasks: Sequence[str],
    threads: int,
    manifest: Path | None,
) -> None:
    """With the `recipe`'s codec and fps."""
    from trajcache.lerobot.write.dataset import write_dataset
    from trajcache.progress import Progress

    frames, as_video = sum(episode.length for episode in episodes), recipe["codec"] == "av1"
    with (
        cache.publish_folder(
            recipe, {"source": source, "frames": frames, "lossless": not as_video}, manifest
        ) as folder,
        Progress(cache.files[0].name, frames, "frames") as progress,
    ):
        write_dataset(
            episodes, tasks, folder, fps=recipe["fps"], as_video=as_video, threads=threads, on_progress=progress.advance
        )
