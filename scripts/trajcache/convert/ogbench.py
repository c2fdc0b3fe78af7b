"""An OGBench pixel cache to a LeRobot v3.0 dataset."""

import json
import logging
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from trajcache.config import Config, load_config
from trajcache.config.convert import FromOgbench
from trajcache.convert import conversion
from trajcache.convert.conversion import LEROBOT_FORMAT, LEROBOT_SUFFIX, PathLike
from trajcache.errors import TrajcacheError
from trajcache.lerobot.targets import stamp
from trajcache.ogbench.names import Variant, array_cache
from trajcache.store.paths import user_path
from trajcache.store.provenance import Cache, Recipe

logger = logging.getLogger(__name__)

_FEATURES = {"state": "observation.state", "frames": "observation.images.main", "goals": "observation.images.goal"}
_WHICH_FILE = "Give one such as cache/pix_b0010_frames.npy, which has _goals.npy and _meta.npz beside it."
_STEPS_A_SECOND = {"humanoidmaze": 40, "antmaze": 10, "pointmaze": 10}
_MANIPULATION_STEPS_A_SECOND = 20


def ogbench_to_lerobot(
    path: PathLike,
    *,
    out: PathLike | None = None,
    codec: Literal["av1", "png"] | None = None,
    fps: int | None = None,
    prompt: str | None = None,
    workers: int | None = None,
    force: bool = False,
) -> Path:
    """Convert the pixel cache that has a file at `path`, unless that is up to date, and return the dataset's folder.

    That is `out`, by default such as cache/converted/ogbench/pix_b0010.lerobot. `workers` defaults to one a core. The
    other options are the config's `convert.ogbench` keys. The default codec keeps every pixel.
    """
    config = load_config({"convert": {"ogbench": {"codec": codec, "fps": fps, "prompt": prompt}}})
    file = user_path(path).absolute()
    stem, folder = re.sub(r"(_frames\.npy|_goals\.npy|_meta\.npz)$", "", file.name), file.parent
    if stem == file.name:
        raise TrajcacheError(f"{os.fspath(path)!r}: is no file of a pixel cache. {_WHICH_FILE}")
    if folder.name and str(Variant.parse(folder.name)) == folder.name:  # Variants of one budget go side by side.
        stem, folder = f"{folder.name}/{stem}", folder.parent
    chosen = OgbenchConversion.of(config, folder, stem, out)
    if missing := [part for part in chosen.pixels.files if not part.is_file()]:
        raise TrajcacheError(f"{missing[0]}: there is no such file. {_WHICH_FILE}")
    return conversion.run(chosen, workers, force)


@dataclass(frozen=True)
class OgbenchConversion:
    cache: Cache
    pixels: Cache
    options: FromOgbench

    @classmethod
    def of(cls, config: Config, folder: Path, stem: str, out: PathLike | None = None) -> "OgbenchConversion":
        default = config.convert_dir / "ogbench" / f"{stem}{LEROBOT_SUFFIX}"
        cache = conversion.folder_cache(default if out is None else out)
        return cls(cache, array_cache(folder, stem), config.convert.ogbench)

    def is_current(self, *, read_only: bool = False) -> bool:
        is_built = all(path.is_file() for path in self.pixels.files)
        return conversion.has_recipe(self.cache, self._recipe(self._record()) if is_built else None, read_only)

    def input_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.pixels.files if path.is_file())

    def write(self, threads: int, manifest: Path | None = None) -> None:
        from trajcache.ogbench.pixel_episodes import read_pixel_episodes

        if self.options.codec == "av1":
            logger.warning("AV1 is lossy: the frames of %s will not be the environment's own pixels.", self.cache)
        record = self._record()
        recipe, episodes = self._recipe(record), read_pixel_episodes(*self.pixels.files)
        names = {name: _FEATURES.get(name, name) for name in episodes[0].columns}
        episodes = [conversion.renamed(episode, names) for episode in episodes]
        source = {"pixels": str(self.pixels.files[0].absolute())}
        source |= {key: record[key] for key in ("recipe", "renderer") if key in record}
        tasks = [self.options.prompt] * len(episodes)
        conversion.publish_lerobot(self.cache, recipe, source, episodes, tasks, threads, manifest)

    def _record(self) -> dict[str, Any]:
        """The pixel cache's sidecar, once its hashes are found right. A cache from another program has none."""
        if not self.pixels.sidecar.exists():
            return {}
        self.pixels.inspect(read_only=True)
        return dict(json.loads(self.pixels.sidecar.read_bytes()))

    def _recipe(self, record: dict[str, Any]) -> Recipe:
        env = record.get("recipe", {}).get("env", self.pixels.files[0].name)
        rate = next((rate for family, rate in _STEPS_A_SECOND.items() if family in env), _MANIPULATION_STEPS_A_SECOND)
        return {
            "kind": "ogbench-lerobot",
            "format": LEROBOT_FORMAT,
            **self.options.model_dump(),
            "fps": self.options.fps or rate,
            "inputs": [
                record["files"][path.name]["xxh3_128"] if record else stamp(path.stat()) for path in self.pixels.files
            ],
        }
