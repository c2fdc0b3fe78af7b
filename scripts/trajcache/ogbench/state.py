"""The state cache: observations, actions and hindsight goals of a budget's episodes, in one npz."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from trajcache.config import load_config
from trajcache.errors import TrajcacheError
from trajcache.ogbench.episodes import Episode, read_episodes
from trajcache.ogbench.release import Fingerprint, read_subset
from trajcache.ogbench.start import needs_building
from trajcache.ogbench.targets import Target, state_target
from trajcache.store.arrays import open_table
from trajcache.store.disk import require_space
from trajcache.store.paths import user_path

_HEADER_BYTES = 4096


def build_state_cache(
    budget: int,
    *,
    root: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    env: str | None = None,
    seed: int | None = None,
    workers: int | None = None,
    force: bool = False,
) -> Path:
    """Build the state cache of `budget` episodes, unless it is up to date, and return its path.

    `out` defaults to cache/cube_state_bNNNN.npz. `root`, `env` and `seed` are the config's `ogbench` keys; the last
    two, like `workers`, matter only to collected episodes.
    """
    config = load_config({"ogbench": {"root": root, "env": env, "seed": seed}})
    target = state_target(config, budget, out=None if out is None else _npz_path(os.fspath(out)))
    if needs_building(target, config, workers=workers, force=force):
        write_states(target)
    return target.cache.files[0]


def write_states(target: Target, manifest: Path | None = None) -> None:
    """`manifest` is as in `Cache.publish`."""
    started = time.monotonic()
    fingerprint, folder = Fingerprint(target.arrays), target.cache.sidecar.parent
    with open_table(folder) as table, target.source.reading():
        for rows in _rows(target, fingerprint):
            table.append(rows)
        require_space([(folder, table.nbytes + _HEADER_BYTES)])
        details = {
            **target.source.details(),
            "transitions": table.rows("traj_id"),
            "seconds": time.monotonic() - started,
        }
        with target.cache.publish(target.recipe(str(fingerprint)), details, manifest) as (file,):
            table.write_npz(file)


def _npz_path(typed: str) -> Path:
    if not typed or typed.endswith(os.sep):
        raise TrajcacheError(f"{typed!r}: the output must be a file, such as {typed}states.npz.")
    return user_path(typed.removesuffix(".npz") + ".npz")


def _rows(target: Target, fingerprint: Fingerprint) -> Iterator[Episode]:
    for number, episode in enumerate(read_episodes(read_subset(target.source.root, target.budget), fingerprint)):
        observation = episode["observation"]
        transitions = len(observation) - 1
        yield {
            "observation": observation[:-1],
            "action": episode["action"][:-1],
            "goal": observation[-1:].repeat(transitions, axis=0),
            "success": episode["success"][:-1],
            "traj_id": np.full(transitions, number, np.int32),
        }
