"""The subcommands that convert between formats."""

import argparse
from collections.abc import Sequence
from typing import Any

from trajcache.cli.arguments import Commands, positive


def _joined(names: list[str] | None) -> str | None:
    return None if names is None else ",".join(names)


def _robotwin_lerobot(cameras: list[str] | None, **arguments: Any) -> Sequence[object]:
    from trajcache.convert.robotwin import robotwin_to_lerobot

    return [robotwin_to_lerobot(cameras=_joined(cameras), **arguments)]


def _ogbench_lerobot(**arguments: Any) -> Sequence[object]:
    from trajcache.convert.ogbench import ogbench_to_lerobot

    return [ogbench_to_lerobot(**arguments)]


def _lerobot_zarr(cameras: list[str] | None, **arguments: Any) -> Sequence[object]:
    from trajcache.convert.lerobot import lerobot_to_zarr

    return [lerobot_to_zarr(cameras=_joined(cameras), **arguments)]


def _add_shared(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument("--out", help=f"the folder to write (default: cache/converted/{default})")
    parser.add_argument("--workers", type=positive, help="threads (default: one a core)")
    parser.add_argument("--force", action="store_true", help="convert even if the output is up to date")


def add_commands(commands: Commands) -> None:
    robotwin = commands.add_parser("robotwin-lerobot", help="RoboTwin episodes as a LeRobot v3.0 dataset")
    robotwin.add_argument("task", help="the task's name, such as beat_block_hammer")
    robotwin.add_argument("episodes", type=positive, help="how many episodes, from the first on")
    robotwin.add_argument("--root", help="RoboTwin's data folder (default: data)")
    robotwin.add_argument("--variant", help="which of the task's folders, such as D435 or demo_clean")
    robotwin.add_argument("--cameras", nargs="*", metavar="NAME", help="none or more (default: head, left and right)")
    robotwin.add_argument("--action-type", help="for XPolicyLab: joint (default) or ee")
    robotwin.add_argument("--codec", help="av1 (default: lossy, with lerobot's own settings) or png (lossless)")
    robotwin.add_argument("--fps", type=positive, help="frames a second (default: 50)")
    robotwin.add_argument("--prompt", help="the task's text (default: each episode's instruction, or the task's name)")
    _add_shared(robotwin, "robotwin/TASK_EPISODES.lerobot")
    robotwin.set_defaults(run=_robotwin_lerobot)

    ogbench = commands.add_parser("ogbench-lerobot", help="an OGBench pixel cache as a LeRobot v3.0 dataset")
    ogbench.add_argument("path", help="a file of the pixel cache, such as cache/pix_b0010_frames.npy")
    ogbench.add_argument("--codec", help="png (default: bit for bit) or av1 (lossy)")
    ogbench.add_argument("--fps", type=positive, help="frames a second (default: the environment's steps)")
    ogbench.add_argument("--prompt", help="the task's text (default: reach the goal)")
    _add_shared(ogbench, "ogbench/NAME.lerobot")
    ogbench.set_defaults(run=_ogbench_lerobot)

    lerobot = commands.add_parser("lerobot-zarr", help="a LeRobot dataset as Diffusion Policy's zarr store")
    lerobot.add_argument("path", help="the dataset's folder")
    lerobot.add_argument("--cameras", nargs="*", metavar="NAME", help="none or more (default: all)")
    lerobot.add_argument("--channels-first", action="store_true", help="store frames as RoboTwin's policies read them")
    lerobot.add_argument("--healthy-only", action="store_true", help="leave out the episodes that fail the audit")
    lerobot.add_argument("--chunk-length", type=positive, help="frames in a chunk (default: 100)")
    lerobot.add_argument("--cache-dir", help="where the audit and the default output go (default: cache)")
    _add_shared(lerobot, "lerobot/NAME.zarr")
    lerobot.set_defaults(run=_lerobot_zarr)
