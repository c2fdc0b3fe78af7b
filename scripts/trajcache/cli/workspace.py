"""The subcommands that set up a place to build in."""

import argparse
from collections.abc import Iterable, Sequence

from trajcache.cli.arguments import Commands

_PREPARE_HELP = """usage: trajcache prepare [TARGET ...] [SNAKEMAKE'S OPTIONS]

Do a build's downloads and, with --sdm conda, build its environments, so that it then needs no network.
Run it in the working directory, with the arguments of the build, such as: trajcache prepare atari --profile slurm"""


def _init(folder: str) -> Sequence[object]:
    from trajcache.workflow.init import init_folder

    return init_folder(folder) or [f"{folder}: has all its files already."]


def _prepare(arguments: list[str]) -> Sequence[object]:
    if {"-h", "--help"} & set(arguments):
        return [_PREPARE_HELP]
    from trajcache.workflow.prepare import prepare

    return [prepare(arguments)]


def _doctor(**arguments: str | None) -> Iterable[str]:
    from trajcache.doctor import examine

    return examine(**arguments)


def add_commands(commands: Commands) -> None:
    init = commands.add_parser("init", help="lay out a working directory for the workflow")
    init.add_argument("folder")
    init.set_defaults(run=_init)

    # No prefix of its own, so that all options are Snakemake's.
    prepare = commands.add_parser(
        "prepare", prefix_chars="\0", add_help=False, help="do a build's downloads, and build its conda environments"
    )
    prepare.add_argument("arguments", nargs=argparse.REMAINDER)
    prepare.set_defaults(run=_prepare)

    doctor = commands.add_parser("doctor", help="show the versions, the OpenGL device and its speed, and what to fix")
    doctor.add_argument("--python", help="look at rendering under this interpreter")
    doctor.add_argument("--renderer", help="time env (default) or fast")
    doctor.set_defaults(run=_doctor)
