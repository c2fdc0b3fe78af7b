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


def _ogbench_dataset(**arguments: Any) -> Sequence[object]:
    from trajcache.ogbench.pixels import build_dataset_cache

    return build_dataset_cache(**arguments)


def add_commands(commands: Commands) -> None:
    release = argparse.ArgumentParser(add_help=False)
    release.add_argument("--root", help="the release (default: the one in data/bucket/, else collect episodes here)")
    release.add_argument("--env", help="the evaluation environment (default: visual-cube-single-v0)")
    release.add_argument("--seed", type=int, help="seed of collected episodes (default: 0)")

    build = argparse.ArgumentParser(add_help=False)
    build.add_argument("--workers", type=positive, help="worker processes (default: one a core)")
    build.add_argument("--force", action="store_true", help="build even if the cache is up to date")

    drawing = argparse.ArgumentParser(add_help=False)
    drawing.add_argument("--outdir", help="the cache folder (default: cache)")
    drawing.add_argument("--size", help="of a frame: 128, or WIDTHxHEIGHT (default: the environment's)")
    drawing.add_argument("--camera", help="one of the environment's cameras (default: that of its observations)")
    drawing.add_argument("--renderer", help="env, the environment's own (default), or fast")
    drawing.add_argument("--python", help="render under this interpreter and its MuJoCo")
    drawing.add_argument("--require-gpu", action=argparse.BooleanOptionalAction, help="refuse software OpenGL")

    state = commands.add_parser("ogbench-state", parents=[release, build], help="OGBench states, actions and goals")
    state.add_argument("--budget", type=positive, default=1000, help="number of episodes (default: %(default)s)")
    state.add_argument("--out", help="the file to write (default: cache/cube_state_bNNNN.npz)")
    state.set_defaults(run=_ogbench_state)

    pixels = commands.add_parser(
        "ogbench-pixels", parents=[release, drawing, build], help="OGBench episodes, rendered again"
    )
    pixels.add_argument("--budget", type=positive, required=True, help="number of episodes")
    pixels.set_defaults(run=_ogbench_pixels)

    dataset = commands.add_parser(
        "ogbench-dataset", parents=[drawing, build], help="an official OGBench dataset, rendered again"
    )
    dataset.add_argument("dataset", help="its name, such as scene-play-v0")
    dataset.add_argument("--url", help="a URL or a folder that holds its files (default: OGBench's server)")
    dataset.add_argument("--first-episodes", type=positive, help="take only this many, and a tenth as many of -val")
    dataset.add_argument(
        "--layout",
        type=str.lower,
        choices=["ogbench", "arrays"],
        default="ogbench",
        help="ogbench: a visual dataset (default); arrays: frames, goals and meta",
    )
    dataset.set_defaults(run=_ogbench_dataset)
