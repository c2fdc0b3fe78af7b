"""A LeRobot dataset to Diffusion Policy's zarr store."""

import collections
import dataclasses
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from trajcache.config import Config, load_config
from trajcache.convert import conversion
from trajcache.convert.conversion import PathLike
from trajcache.errors import TrajcacheError
from trajcache.lerobot.audit.build import write_audit
from trajcache.lerobot.audit.report import Audit, read_audit
from trajcache.lerobot.info import INFO, require_dataset
from trajcache.lerobot.targets import audit_target, config_of, dataset_named, list_files, require_outside
from trajcache.store.provenance import Cache, Recipe

logger = logging.getLogger(__name__)

# Raise this when a change to the code changes the arrays: the stores that it made are then rebuilt.
_FORMAT = 1
# The store's episode_ends say the same.
_POSITIONS = ("index", "frame_index", "episode_index")


def lerobot_to_zarr(
    path: PathLike,
    *,
    out: PathLike | None = None,
    cache_dir: PathLike | None = None,
    cameras: Sequence[str] | None = None,
    channels_first: bool = False,
    healthy_only: bool = False,
    chunk_length: int | None = None,
    workers: int | None = None,
    force: bool = False,
) -> Path:
    """Audit the dataset at `path` and convert it, unless that is up to date. Return the store's folder.

    That is `out`, by default cache/converted/lerobot/{the folder's name}.zarr. The audit goes under `cache_dir`.
    `workers` defaults to one a core. The other options are the config's `convert.lerobot` keys.
    """
    options = {"cameras": cameras, "channels_first": channels_first, "healthy_only": healthy_only}
    settings = load_config({"convert": {"lerobot": {**options, "chunk_length": chunk_length}}}).convert
    config, name = config_of(path, cache_dir)
    chosen = LerobotConversion.of(config.model_copy(update={"convert": settings}), name, out)
    return conversion.run(chosen, workers, force)


@dataclass(frozen=True)
class LerobotConversion:
    cache: Cache
    config: Config
    name: str

    @classmethod
    def of(cls, config: Config, name: str, out: PathLike | None = None) -> "LerobotConversion":
        default = config.convert_dir / "lerobot" / f"{name}.zarr"
        return cls(conversion.folder_cache(default if out is None else out), config, name)

    @property
    def _root(self) -> Path:
        return dataset_named(self.config, self.name).path

    def is_current(self, *, read_only: bool = False) -> bool:
        return conversion.has_recipe(self.cache, self._recipe(), read_only)

    def input_bytes(self) -> int:
        return list_files(self._root).bytes

    def write(self, threads: int, manifest: Path | None = None) -> None:
        from trajcache.lerobot.metadata import read_metadata
        from trajcache.lerobot.read.episodes import cameras_of, read_episodes
        from trajcache.progress import Progress
        from trajcache.robotwin.zarr_store import write_zarr

        options, recipe = self.config.convert.lerobot, self._recipe()
        # The audit speaks of any damage.
        metadata = read_metadata(self._root, on_damage=lambda error: None)
        available = cameras_of(metadata.info)
        cameras = self._chosen(available)
        healthy = set(self._passed_audit(threads).healthy_episodes)
        entries = [entry for entry in metadata.episodes if entry.index in healthy]
        skipped = [entry.index for entry in metadata.episodes if entry.index not in healthy]

        episodes = read_episodes(metadata, entries, cameras)
        first = episodes[0]
        if unread := [key for key in metadata.info.features if key not in first.columns and key not in available]:
            logger.warning("Left out, being text, depth maps or not in the tables: %s.", ", ".join(map(repr, unread)))
        names = _array_names([key for key in first.columns if key not in _POSITIONS])
        # The writer puts an image's channels first, and leaves other columns as they are.
        streams = {key: dataclasses.replace(first.streams[key], is_image=options.channels_first) for key in cameras}
        episodes = [conversion.renamed(dataclasses.replace(episode, streams=streams), names) for episode in episodes]

        frames = sum(episode.length for episode in episodes)
        source = {"root": str(self._root.absolute()), "skipped_episodes": skipped, "left_out": unread}
        details = {"source": source, "frames": frames, "fps": metadata.info.fps, "tasks": metadata.tasks}
        with (
            self.cache.publish_folder(recipe, details, manifest) as folder,
            Progress(self.cache.files[0].name, frames, "frames") as progress,
        ):
            write_zarr(
                episodes, folder, chunk_length=options.chunk_length, threads=threads, on_progress=progress.advance
            )
            if self._recipe() != recipe:
                raise TrajcacheError(f"{self._root}: it has changed since its audit started. Run again.")

    def _recipe(self) -> Recipe:
        require_dataset(self._root)
        require_outside(self._root, self.cache.sidecar.parent)
        options = self.config.convert.lerobot.model_dump(mode="json")
        if options["healthy_only"]:  # The audit's settings then choose the episodes.
            options["audit"] = audit_target(self.config, self.name).settings | {"path": None}
        return {"kind": "lerobot-zarr", "format": _FORMAT, **options, "dataset": list_files(self._root).fingerprint}

    def _chosen(self, available: list[str]) -> list[str]:
        wanted = self.config.convert.lerobot.cameras
        known = {short: key for key, short in _array_names(available).items()} | {key: key for key in available}
        if unknown := [name for name in wanted or () if name not in known]:
            choices = ", ".join(map(repr, available)) or "none"
            raise TrajcacheError(f"{self._root / INFO}: has no camera {unknown[0]!r}. Choose from: {choices}.")
        return available if wanted is None else list(dict.fromkeys(known[name] for name in wanted))

    def _passed_audit(self, threads: int) -> Audit:
        target = audit_target(self.config, self.name)
        is_current = target.is_current()
        audit = read_audit(target.cache.files[0]) if is_current else write_audit(target, self.config, workers=threads)
        healthy, total = len(audit.healthy_episodes), audit.dataset["episodes"]
        if audit.ok:
            return audit
        if healthy and self.config.convert.lerobot.healthy_only:
            logger.warning("Converting only the %d healthy episodes of %d: see %s.", healthy, total, target.cache)
            return audit
        instead = f", or take only its {healthy} healthy episodes with convert.lerobot.healthy_only (--healthy-only)"
        raise TrajcacheError(
            f"{self.cache} is not written, because of {target.cache}:\n{audit.summary()}\n"
            f"Mend the dataset{instead if healthy else ''}."
        )


def _array_names(keys: Sequence[str]) -> dict[str, str]:
    """Diffusion Policy's names are short. Features that would share one keep their own."""
    short = {key: re.sub(r"^observation\.(images\.)?", "", key) for key in keys}
    uses = collections.Counter(short.values())
    return {key: name if uses[name] == 1 else key for key, name in short.items()}
