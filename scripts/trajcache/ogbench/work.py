"""Where a build keeps its intermediates, and how rendering is split into jobs. The planner imports this module."""

import math
from dataclasses import dataclass
from pathlib import Path

from trajcache.config import Config

# Enough to be worth a job's start-up and its wait in a queue.
_EPISODES_PER_JOB = {"env": 250, "fast": 5000}


def part_count(config: Config, budget: int) -> int:
    """The number of render jobs. It depends on no data, so that a dry run shows the whole plan."""
    return math.ceil(budget / (config.ogbench.episodes_per_job or _EPISODES_PER_JOB[config.ogbench.renderer]))


def pieces_root(config: Config) -> Path:
    return config.cache_dir / "pieces"


@dataclass(frozen=True)
class Work:
    folder: Path

    @property
    def manifest(self) -> Path:
        """Says that the new cache is whole, and waits to be published."""
        return self.folder / "manifest.json"


class PixelWork(Work):
    @property
    def plan(self) -> Path:
        return self.folder / "plan.json"

    @property
    def qpos(self) -> Path:
        return self.folder / "qpos.npy"

    @property
    def meta(self) -> Path:
        return self.folder / "meta.npz"

    def receipt(self, part: int | str, parts: int | str) -> Path:
        """What a render job leaves when all of its episodes have pieces. Parts count from 1."""
        return self.folder / f"part-{part}-of-{parts}.json"

    def claim(self, token: str) -> Path:
        """Names the renderer of the first render job to start."""
        return self.folder / f"renderer-{token}.json"

    def remove_claims(self) -> None:
        for path in self.folder.glob(self.claim("*").name):
            path.unlink(missing_ok=True)
