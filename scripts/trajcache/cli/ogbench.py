"""The OGBench subcommands."""

import argparse
from collections.abc import Sequence
from typing import Any

from trajcache.cli.arguments import Commands, positive


def _ogbench_state(**arguments: Any) -> Sequence[object]:
    from trajcache.ogbench.state import build_state_cache

    return [build_state_cache(**arguments)]


def _ogbench_pixels(**arguments: Any) -> Sequence[object]:
    from trajcache.ogbench.pixels import build_pixel_cache

    return build_pixel_cache(**arguments)


def add_commands(commands: Commands) -> None:
    ogbench = argparse.ArgumentParser(add_help=False)
    ogbench.add_argument("--root", help="the release (default: the one in data/bucket/, else collect episodes here)")
    ogbench.add_argument("--env", help="the evaluation environment (default: visual-cube-single-v0)")
    ogbench.add_argument("--seed", type=int, help="seed of collected episodes (default: 0)")
    ogbench.add_argument("--workers", type=positive, help="worker processes (default: one a core)")
    ogbench.add_argument("--force", action="store_true", help="build even if the cache is up to date")

    state = commands.add_parser("ogbench-state", parents=[ogbench], help="OGBench states, actions and goals")
    state.add_argument("--budget", type=positive, default=1000, help="number of episodes (default: %(default)s)")
    state.add_argument("--out", help="the file to write (default: cache/cube_state_bNNNN.npz)")
    state.set_defaults(run=_ogbench_state)

    pixels = commands.add_parser("ogbench-pixels", parents=[ogbench], help="OGBench episodes, rendered again")
    pixels.add_argument("--budget", type=positive, required=True, help="number of episodes")
    pixels.add_argument("--outdir", help="the cache folder (default: cache)")
    pixels.add_argument("--renderer", help="env, the environment's own (default), or fast")
    pixels.add_argument("--python", help="render under this interpreter and its MuJoCo")
    pixels.add_argument("--require-gpu", action=argparse.BooleanOptionalAction, help="refuse software OpenGL")
    pixels.set_defaults(run=_ogbench_pixels)
