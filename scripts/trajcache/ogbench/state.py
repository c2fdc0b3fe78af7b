"""The state cache: observations, actions and hindsight goals of a budget's episodes, in one npz."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from trajcache.config import load_config
from trajcache.ogbench.episodes import Episode, read_episodes
from trajcache.ogbench.release import Fingerprint, read_subset
from trajcache.ogbench.start import needs_building
from trajcache.ogbench.targets import Target, state_target
from trajcache.store.arrays import open_table
from trajcache.store.disk import require_space

logger = logging.getLogger(__name__)

_HEADER_BYTES = 4096


def build_state_cache(
    budget: int,
    *,
    root: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    force: bool = False,
) -> Path:
    """Build the state cache of `budget` episodes, unless it is up to date, and return its path.

    `root` is the release, as `ogbench.root` in the config. `out` defaults to cache/cube_state_bNNNN.npz.
    """
    config = load_config({"ogbench": {"root": root}})
    if out is not None:
        out = Path(os.fspath(out).removesuffix(".npz") + ".npz").expanduser()
    target = state_target(config, budget, out=out)
    if needs_building(target, config, workers=workers, force=force):
        write_states(target)
    return target.cache.files[0]


def check_states(target: Target) -> None:
    """Raise whatever `write_states` would, and write nothing."""
    size = sum(block.nbytes for rows in _rows(target, Fingerprint(target.arrays)) for block in rows.values())
    _require_space(target, size)


def write_states(target: Target) -> None:
    fingerprint = Fingerprint(target.arrays)
    with open_table(target.cache.sidecar.parent) as table:
        for rows in _rows(target, fingerprint):
            table.append(rows)
        _require_space(target, table.nbytes)
        transitions = table.rows("traj_id")
        details = {**target.source.details(), "transitions": transitions}
        with target.cache.publish(target.recipe(str(fingerprint)), details) as (file,):
            table.write_npz(file)
    logger.info("Wrote %s: %d episodes, %d transitions.", target.cache, target.budget, transitions)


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


def _require_space(target: Target, size: int) -> None:
    # Twice: a large table is spooled beside the cache while the cache is written.
    require_space([(target.cache.sidecar.parent, 2 * size + _HEADER_BYTES)])
