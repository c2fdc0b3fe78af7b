"""The `trajcache` command. Each subcommand imports what it needs only when it runs, and returns the lines to print."""

import argparse
from collections.abc import Sequence

from trajcache import __version__
from trajcache.cli import atari, check, convert, lerobot, ogbench, report, robotwin, workspace
from trajcache.console import reporting


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="trajcache", description="Build verified training caches, and print their paths."
    )
    parser.add_argument("--version", action="version", version=f"trajcache {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for group in (ogbench, atari, robotwin, lerobot, convert, check, report, workspace):
        group.add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    arguments = vars(_parser().parse_args(argv))
    with reporting():
        for line in arguments.pop("run")(**arguments):
            print(line)
