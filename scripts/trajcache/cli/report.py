"""The subcommand that shows caches."""

from collections.abc import Sequence

from trajcache.cli.arguments import Commands


def _report(paths: list[str], out: str | None, force: bool) -> Sequence[object]:
    from trajcache.report.build import build_report

    return [build_report(*paths, out=out, force=force)]


def add_commands(commands: Commands) -> None:
    report = commands.add_parser("report", help="write one HTML page that shows what caches hold")
    report.add_argument("paths", nargs="*", metavar="PATH", help="caches, or folders of them (default: cache)")
    report.add_argument("--out", help="the page (default: cache/report.html)")
    report.add_argument("--force", action="store_true", help="write it even if it is up to date")
    report.set_defaults(run=_report)
