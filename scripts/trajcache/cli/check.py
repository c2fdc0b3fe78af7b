"""The subcommands that look at finished caches."""

import json
import sys
from collections.abc import Iterator

from trajcache.cli.arguments import Commands
from trajcache.errors import TrajcacheError

_PATHS_HELP = "a cache's file, its sidecar, or a folder of caches"


def _verify(paths: list[str]) -> Iterator[object]:
    from trajcache.check.verify import verdicts

    failed = []
    for verdict in verdicts(*paths):
        failed.append(verdict.fault is not None)
        yield verdict
    if any(failed):
        raise TrajcacheError(
            f"{sum(failed)} of {len(failed)} files are not as written. Copy them again, or delete and rebuild them."
        )


def _info(paths: list[str], as_json: bool) -> Iterator[object]:
    from trajcache.check.info import describe, lines

    descriptions = describe(*paths)
    yield json.dumps(descriptions, indent=2) if as_json else "\n\n".join("\n".join(lines(d)) for d in descriptions)


def _check_domain(path: str, fast: bool) -> Iterator[object]:
    from trajcache.check.domain import check_domain

    report = check_domain(path, fast=fast)
    yield report
    if not report.passes:
        sys.exit(1)


def add_commands(commands: Commands) -> None:
    verify = commands.add_parser("verify", help="check caches against their recorded hashes")
    verify.add_argument("paths", nargs="+", metavar="PATH", help=_PATHS_HELP)
    verify.set_defaults(run=_verify)

    info = commands.add_parser("info", help="describe caches")
    info.add_argument("paths", nargs="+", metavar="PATH", help=_PATHS_HELP)
    info.add_argument("--json", action="store_true", dest="as_json", help="print a list in JSON")
    info.set_defaults(run=_info)

    domain = commands.add_parser("domain-check", help="check that this environment draws a pixel cache's pixels")
    domain.add_argument("path", metavar="PATH", help="a pixel cache's file, or its sidecar")
    domain.add_argument("--fast", action="store_true", help="draw as the evaluation wrapper FastPixels does")
    domain.set_defaults(run=_check_domain)
