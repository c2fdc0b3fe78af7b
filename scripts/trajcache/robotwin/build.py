"""Build a task's zarr store."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from trajcache.config import load_config
from trajcache.errors import TrajcacheError
from trajcache.progress import Progress
from trajcache.robotwin.targets import MAX_THREADS, Target, store_cache, store_path
from trajcache.store.paths import user_path
from trajcache.workers import usable_cores

logger = logging.getLogger(__name__)


def build_zarr(
    task: str,
    episodes: int,
    *,
    root: str | os.PathLike[str] | None = None,
    variant: str | None = None,
    out: str | os.PathLike[str] | None = None,
    outdir: str | os.PathLike[str] | None = None,
    cameras: Sequence[str] | None = None,
    depth: bool = False,
    point_cloud: bool = False,
    action_type: str | None = None,
    chunk_length: int | None = None,
    workers: int | None = None,
    force: bool = False,
) -> Path:
    """Build the store of the task's first `episodes`, unless it is up to date, and return its path.

    That is `out`, or else TASK_EPISODES.zarr in `outdir`, by default cache/robotwin. `workers` defaults to one a core.
    The other options are the config's `robotwin` keys.
    """
    options = {"cameras": cameras, "depth": depth, "point_cloud": point_cloud, "action_type": action_type}
    places = {"root": root, "variant": variant, "out_dir": outdir}
    config = load_config({"robotwin": {"tasks": {task: episodes}, "chunk_length": chunk_length, **places, **options}})
    ((task, episodes),) = config.robotwin.tasks.items()
    if workers is not None and workers < 1:
        raise TrajcacheError(f"workers must be 1 or more, not {workers}.")
    path = store_path(config.robotwin_dir, task, episodes) if out is None else _zarr_path(os.fspath(out))
    target = Target(store_cache(path), config.robotwin, task, episodes)
    if target.is_current() and not force:
        logger.info("Up to date: %s", target.cache)
    else:
        write_store(target, workers or usable_cores())
    return path


def write_store(target: Target, threads: int, manifest: Path | None = None) -> None:
    """`manifest` is as in `Cache.publish`."""
    from trajcache.robotwin.episodes import read_episodes
    from trajcache.robotwin.zarr_store import write_zarr

    episodes = read_episodes(target.dataset, target.recordings, target.settings)
    frames = sum(episode.length for episode in episodes)
    details = {"source": {"folder": str(target.dataset.folder.absolute())}, "frames": frames}
    with (
        target.cache.publish_folder(target.recipe(), details, manifest) as folder,
        Progress(target.cache.files[0].name, frames, "frames") as progress,
    ):
        write_zarr(
            episodes,
            folder,
            chunk_length=target.settings.chunk_length,
            threads=min(threads, MAX_THREADS),
            on_progress=progress.advance,
        )


def _zarr_path(typed: str) -> Path:
    path = user_path(typed)
    if path.suffix != ".zarr":
        raise TrajcacheError(f"{typed!r}: the output's name must end in .zarr. To choose only its folder, use outdir.")
    return path
