"""The RL Unplugged Atari subcommands."""

import argparse
import os
from collections.abc import Sequence
from typing import Any

from trajcache.cli.arguments import Commands, positive

_DATASET_DIR, _CACHE_DIR = "~/.rl_unplugged/datasets", "~/.rl_unplugged/cache"


def _atari(out_dir: str | None, cache_dir: str | None, **arguments: Any) -> Sequence[object]:
    from trajcache.atari.build import build_atari_caches

    out_dir = out_dir or os.environ.get("RLU_DATASET_DIR") or _DATASET_DIR
    cache_dir = cache_dir or os.environ.get("RLU_CACHE_DIR") or _CACHE_DIR
    return build_atari_caches(**arguments, out_dir=out_dir, cache_dir=cache_dir, existing_shards=cache_dir)


def _atari_sample(**arguments: Any) -> Sequence[object]:
    from trajcache.atari.build import build_atari_sample

    return [build_atari_sample(**arguments)]


def add_commands(commands: Commands) -> None:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--workers", type=positive, help="worker processes (default: one a core, up to 8)")
    shared.add_argument("--force", action="store_true", help="convert even if the file is up to date")

    atari = commands.add_parser("atari", parents=[shared], help="RL Unplugged Atari shards, as HDF5")
    option = atari.add_argument
    option("--task", dest="games", nargs="+", required=True, metavar="GAME", help="games, or tuning, testing or all")
    option("--run-id", dest="runs", nargs="+", default=1, metavar="RUN", help="1 to 5, or all (default: 1)")
    option("--shard-id", dest="shards", nargs="+", default=0, metavar="SHARD", help="from 0, or all (default: 0)")
    option("--total-num-shards", dest="total_shards", type=positive, metavar="N", help="(default: as published)")
    option("--layout", help="atari (default), atari_episodes, atari_episodes_v2 or atari_episodes_ordered")
    option("--url", help="a URL or a folder that holds GAME/run_... (default: the public bucket)")
    option("--dataset-dir", dest="out_dir", help=f"for the HDF5 files (default: $RLU_DATASET_DIR, or {_DATASET_DIR})")
    option("--cache-dir", help=f"for shards; any there are used (default: $RLU_CACHE_DIR, or {_CACHE_DIR})")
    option("--keep-downloads", action=argparse.BooleanOptionalAction, help="once converted (default: keep them)")
    atari.set_defaults(run=_atari)

    sample = commands.add_parser("atari-sample", parents=[shared], help="a small Atari shard, played here, as HDF5")
    option = sample.add_argument
    option("--task", dest="game", default="Pong", help="the game (default: %(default)s)")
    option("--transitions", type=positive, help="(default: 2000)")
    option("--python", help="an interpreter with TensorFlow and ale-py (default: this one)")
    option("--dataset-dir", dest="out_dir", help="the file goes to its sample/ (default: cache/atari)")
    option("--cache-dir", help="the shard goes to its collected/ (default: cache)")
    sample.set_defaults(run=_atari_sample)
