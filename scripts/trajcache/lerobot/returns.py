"""RECAP's returns sidecar, built into the cache. The dataset is not touched: the user copies the file there."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path

from trajcache.lerobot.targets import PathLike, Target, config_of, returns_name, returns_target


@dataclass(frozen=True)
class Returns:
    path: Path
    #: Where RLinf reads it.
    destination: Path
    return_min: float
    return_max: float
    episodes: int
    failures: int

    def summary(self) -> str:
        copy = shlex.join(["cp", str(self.path.absolute()), str(self.destination.absolute())])
        return (
            f"{self.path}: returns of {self.episodes} episodes, of which {self.failures} failed.\n"
            f"Configure return_min: {self.return_min:.9g} and return_max: {self.return_max:.9g}, or the widest range "
            f"of all the datasets that you train on together.\nTo put it where RLinf reads it: {copy}"
        )


def build_returns(
    path: PathLike,
    tag: str = "",
    *,
    out: PathLike | None = None,
    cache_dir: PathLike | None = None,
    type: str | None = None,
    gamma: float | None = None,
    failure_reward: float | None = None,
    force: bool = False,
) -> Returns:
    """Compute the returns of the dataset at `path` as RLinf does, unless they are up to date.

    `out` defaults to cache/lerobot/{the folder's name}/returns_{tag}.parquet. `tag`, `type`, `gamma` and
    `failure_reward` are the keys of a dataset in the config.
    """
    config, name = config_of(path, cache_dir, tag=tag, type=type, gamma=gamma, failure_reward=failure_reward)
    target = returns_target(config, name, out)
    if not target.is_current() or force:
        from trajcache.lerobot.returns_table import write_returns

        write_returns(target)
    return built_returns(target)


def built_returns(target: Target) -> Returns:
    destination = target.dataset.path / "meta" / returns_name(target.dataset.tag or "")
    return Returns(target.cache.files[0], destination, **json.loads(target.cache.sidecar.read_bytes())["returns"])
