"""How large a build is, told from its name and the config. The planner imports this module, so it needs no numpy."""

import contextlib
import math
from dataclasses import dataclass

from trajcache.config import Config
from trajcache.config.ogbench_datasets import DATASETS, VISUAL
from trajcache.errors import TrajcacheError
from trajcache.ogbench.names import PixelName
from trajcache.ogbench.official import dataset_files, published_episodes
from trajcache.ogbench.release import read_subset
from trajcache.ogbench.targets import Source

#: Of the oracle's episodes, on average.
EPISODE_ROWS = 66
#: All of a row's numbers, in the widest environments.
ROW_BYTES = 600
#: A row of an official visual file, compressed.
_VISUAL_ROW_BYTES = 6000

# Enough to be worth a job's start-up and its wait in a queue.
_FRAMES_PER_JOB = {"env": 100_000, "fast": 1_000_000}
_RELEASE_EPISODES_PER_JOB = {"env": 250, "fast": 5000}
#: Sites let a user queue a few hundred jobs or more.
_MAX_JOBS = 100


@dataclass(frozen=True)
class Workload:
    episodes: int
    rows: int
    #: Of one frame.
    pixels: int = 0

    @property
    def frame_bytes(self) -> int:
        return 3 * self.pixels * self.rows


def part_count(config: Config, name: PixelName) -> int:
    """The number of render jobs. It depends on no data, so that a dry run shows the whole plan."""
    settings = config.ogbench
    episodes = name.budget or _dataset_episodes(config, name)
    if settings.episodes_per_job:
        return math.ceil(episodes / settings.episodes_per_job)
    if name.budget:
        return min(math.ceil(episodes / _RELEASE_EPISODES_PER_JOB[settings.renderer]), _MAX_JOBS)
    return min(
        math.ceil(episodes * DATASETS[name.dataset].episode_rows / _FRAMES_PER_JOB[settings.renderer]), _MAX_JOBS
    )


def release_rows(source: Source, budget: int) -> int:
    with contextlib.suppress(TrajcacheError):  # Not collected yet, or the build's first job will say what is wrong.
        return sum(entry.transitions + 1 for entry in read_subset(source.root, budget))
    return budget * EPISODE_ROWS


def pixel_workload(config: Config, source: Source, name: PixelName) -> Workload:
    is_visual = name.budget is None or config.ogbench.env.startswith(VISUAL)
    pixels = math.prod(name.variant.size or ((64, 64) if is_visual else (200, 200)))
    if name.budget:
        return Workload(name.budget, release_rows(source, name.budget), pixels)
    episodes = _dataset_episodes(config, name)
    return Workload(episodes, episodes * DATASETS[name.dataset].episode_rows, pixels)


def download_bytes(name: PixelName, episodes: int) -> int:
    return (
        episodes * DATASETS[name.dataset].episode_rows * (_VISUAL_ROW_BYTES if name.variant.from_visual else ROW_BYTES)
    )


def _dataset_episodes(config: Config, name: PixelName) -> int:
    counts = [(published_episodes(name, file), file.limit) for file in dataset_files(config, name)]
    return sum(min(published, limit or published) for published, limit in counts)
