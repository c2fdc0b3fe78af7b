"""RoboTwin episodes to a LeRobot v3.0 dataset."""

import functools
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from trajcache.config import Config, load_config
from trajcache.config.convert import FromRobotwin
from trajcache.convert import conversion
from trajcache.convert.conversion import LEROBOT_FORMAT, LEROBOT_SUFFIX, PathLike
from trajcache.errors import TrajcacheError
from trajcache.robotwin.layouts import Layout
from trajcache.robotwin.targets import Target
from trajcache.store.hashes import hash_lines
from trajcache.store.provenance import Recipe

logger = logging.getLogger(__name__)

# Those that RoboTwin's own converter to LeRobot takes.
_CAMERAS = ("head_camera", "left_camera", "right_camera")


def robotwin_to_lerobot(
    task: str,
    episodes: int,
    *,
    root: PathLike | None = None,
    variant: str | None = None,
    out: PathLike | None = None,
    cameras: Sequence[str] | None = None,
    action_type: str | None = None,
    codec: Literal["av1", "png"] | None = None,
    fps: int | None = None,
    prompt: str | None = None,
    workers: int | None = None,
    force: bool = False,
) -> Path:
    """Convert the task's first `episodes`, unless that is up to date, and return the dataset's folder.

    That is `out`, by default cache/converted/robotwin/TASK_EPISODES.lerobot. `workers` defaults to one a core. The
    other options are the config's `robotwin` and `convert.robotwin` keys. The default codec is lerobot's: lossy AV1.
    """
    reading = {"root": root, "variant": variant, "cameras": cameras, "action_type": action_type}
    writing = {"codec": codec, "fps": fps, "prompt": prompt}
    config = load_config({"robotwin": {"tasks": {task: episodes}, **reading}, "convert": {"robotwin": writing}})
    ((task, episodes),) = config.robotwin.tasks.items()
    return conversion.run(RobotwinConversion.of(config, task, episodes, out), workers, force)


@dataclass(frozen=True)
class RobotwinConversion(Target):
    options: FromRobotwin

    @classmethod
    def of(cls, config: Config, task: str, episodes: int, out: PathLike | None = None) -> "RobotwinConversion":
        default = config.convert_dir / "robotwin" / f"{task}_{episodes}{LEROBOT_SUFFIX}"
        cameras = _CAMERAS if config.robotwin.cameras is None else config.robotwin.cameras
        settings = config.robotwin.model_copy(update={"cameras": cameras})
        cache = conversion.folder_cache(default if out is None else out)
        return cls(cache, settings, task, episodes, config.convert.robotwin)

    def recipe(self) -> Recipe:
        recipe = {key: value for key, value in super().recipe().items() if key not in ("depth", "point_cloud")}
        del recipe["chunk_length"]
        return recipe | {
            "kind": "robotwin-lerobot",
            "format": [recipe["format"], LEROBOT_FORMAT],
            "codec": self.options.codec,
            "fps": self.options.fps,
            "prompts": hash_lines(map(json.dumps, self.prompts)),
        }

    def input_bytes(self) -> int:
        return sum(recording.size for recording in self.recordings)

    @functools.cached_property
    def prompts(self) -> list[str]:
        instructions = self.dataset.folder.resolve().with_name("instructions")
        if self.options.prompt is None and self.dataset.layout is Layout.HDF5 and instructions.is_dir():
            return [_instruction(instructions / f"episode{number}.json") for number in range(self.episodes)]
        return [self.options.prompt or self.task.replace("_", " ")] * self.episodes

    def write(self, threads: int, manifest: Path | None = None) -> None:
        from trajcache.robotwin.episodes import read_episodes

        if self.settings.depth or self.settings.point_cloud:
            logger.warning("%s gets no depth and no point cloud: only the zarr store does.", self.cache)
        if self.options.codec == "av1" and self.settings.cameras:
            logger.info("The cameras become lossy video, with lerobot's default settings. The codec png is lossless.")
        recipe = self.recipe()
        settings = self.settings.model_copy(update={"depth": False, "point_cloud": False})
        episodes = read_episodes(self.dataset, self.recordings, settings)
        names = {name: name for name in episodes[0].arrays} | {"state": "observation.state"}
        names |= {camera: f"observation.images.{camera}" for camera in episodes[0].streams}
        episodes = [conversion.renamed(episode, names) for episode in episodes]
        source = {"folder": str(self.dataset.folder.absolute())}
        conversion.publish_lerobot(self.cache, recipe, source, episodes, self.prompts, threads, manifest)


def _instruction(path: Path) -> str:
    try:
        match json.loads(path.read_bytes()):
            case {"seen": [str(first), *_]} if first.strip():
                return first.encode().decode()  # JSON can hold text that parquet cannot.
        cause = 'it has no list of texts under "seen"'
    except OSError as error:
        cause = f"it cannot be read: {error.strerror}"
    except (ValueError, RecursionError) as error:
        cause = f"it is not valid JSON: {error}"
    raise TrajcacheError(
        f"{path}: {cause}. Generate the instructions again, or give one for all episodes with "
        "convert.robotwin.prompt (--prompt)."
    )
