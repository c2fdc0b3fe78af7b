"""The RoboTwin subcommand."""

from collections.abc import Sequence
from typing import Any

from trajcache.cli.arguments import Commands, positive


def _robotwin_zarr(
    setup: str | None, variant: str | None, cameras: list[str] | None, **arguments: Any
) -> Sequence[object]:
    from trajcache.robotwin.build import build_zarr

    names = None if cameras is None else " ".join(cameras)
    return [build_zarr(variant=variant or setup, cameras=names, **arguments)]


def add_commands(commands: Commands) -> None:
    zarr = commands.add_parser("robotwin-zarr", help="RoboTwin episodes as Diffusion Policy's zarr store")
    zarr.add_argument("task", help="the task's name, such as beat_block_hammer")
    which = zarr.add_mutually_exclusive_group()
    which.add_argument("setup", nargs="?", metavar="variant", help="as --variant, where RoboTwin 2.0's script has it")
    zarr.add_argument("episodes", type=positive, help="how many episodes, from the first on")
    zarr.add_argument("--root", help="RoboTwin's data folder (default: data)")
    which.add_argument("--variant", help="which of the task's folders, such as D435 or demo_clean")
    where = zarr.add_mutually_exclusive_group()
    where.add_argument("--out", help="the store to write (default: TASK_EPISODES.zarr in --outdir)")
    where.add_argument("--outdir", help="the store's folder (default: cache/robotwin)")
    zarr.add_argument("--cameras", nargs="*", metavar="NAME", help="none or more (default: as the layout's converter)")
    zarr.add_argument("--depth", action="store_true", help="add each camera's depth")
    zarr.add_argument("--point-cloud", action="store_true", help="add the point cloud, for DP3")
    zarr.add_argument("--action-type", help="for XPolicyLab: joint (default) or ee")
    zarr.add_argument("--chunk-length", type=positive, help="frames in a chunk (default: 100)")
    zarr.add_argument("--workers", type=positive, help="threads (default: one a core)")
    zarr.add_argument("--force", action="store_true", help="build even if the store is up to date")
    zarr.set_defaults(run=_robotwin_zarr)
