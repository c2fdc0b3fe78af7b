"""RL Unplugged Atari from Python and from the command line."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from trajcache.atari import steps
from trajcache.atari.shards import game_named, games_named, sample_shard, selected_runs
from trajcache.atari.targets import Target, find_source, target_of
from trajcache.config import Config, load_config

_Folder = str | os.PathLike[str] | None


def build_atari_caches(
    games: str | Sequence[str],
    runs: int | str | Sequence[int | str] = 1,
    shards: int | str | Sequence[int | str] = 0,
    *,
    layout: str | None = None,
    total_shards: int | None = None,
    url: _Folder = None,
    out_dir: _Folder = None,
    cache_dir: _Folder = None,
    existing_shards: _Folder = None,
    keep_downloads: bool | None = None,
    workers: int | None = None,
    force: bool = False,
) -> list[Path]:
    """Download and convert the selected shards, unless their files are up to date, and return the files' paths.

    All but `workers` and `force` are the config's keys, with the same defaults.
    """
    config = _config(
        cache_dir,
        games=games,
        runs=runs,
        shards=shards,
        layout=layout,
        total_shards=total_shards,
        url=None if url is None else os.fspath(url),
        out_dir=out_dir,
        existing_shards=existing_shards,
        keep_downloads=keep_downloads,
    )
    source, selected = find_source(config, config.atari.layout), games_named(config.atari.games)
    targets = [
        Target(shard, source, config.atari_dir) for run in selected_runs(config.atari, selected) for shard in run
    ]
    outdated = [target for target in targets if not target.is_current() or force]
    for start in range(0, len(outdated), steps.PARALLEL_DOWNLOADS):
        batch = outdated[start : start + steps.PARALLEL_DOWNLOADS]
        steps.download(batch)
        for target in batch:
            steps.bring_up_to_date(target, config.atari, workers, force=force)
    return [target.cache.files[0] for target in targets]


def build_atari_sample(
    game: str = "Pong",
    transitions: int | None = None,
    *,
    python: _Folder = None,
    out_dir: _Folder = None,
    cache_dir: _Folder = None,
    workers: int | None = None,
    force: bool = False,
) -> Path:
    """Play `game` at random into a shard, convert that, and return the HDF5 file's path.

    `python` is an interpreter that has TensorFlow and ale-py, if this one does not.
    """
    config = _config(cache_dir, sample_transitions=transitions, sample_python=python, out_dir=out_dir)
    target = target_of(config, sample_shard(game_named(game)))
    if not target.is_current() or force:
        if not target.find_file():
            steps.play(target, config.atari)
        steps.bring_up_to_date(target, config.atari, workers, force=force)
    return target.cache.files[0]


def _config(cache_dir: _Folder, **atari: Any) -> Config:
    return load_config({"cache_dir": cache_dir, "atari": atari})
