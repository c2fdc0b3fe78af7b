"""The LeRobot subcommands."""

import argparse
import contextlib
import json
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from trajcache.cli.arguments import Commands, positive


def _audit(*, dataset_path: str | None, path: str | None, as_json: bool, **arguments: Any) -> Iterator[str]:
    from trajcache.lerobot.audit.build import audit_dataset

    audit = audit_dataset(str(path or dataset_path), **arguments)
    yield audit.to_json().rstrip() if as_json else audit.summary()
    if not audit.ok:
        sys.exit(1)


def _returns(*, dataset_path: str | None, path: str | None, **arguments: Any) -> Sequence[str]:
    from trajcache.lerobot.returns import build_returns

    return [build_returns(str(path or dataset_path), **arguments).summary()]


def _probe(*, dataset_path: str | None, path: str | None, pairs: list[Any], **arguments: Any) -> Sequence[str]:
    from trajcache.lerobot.probe import probe_dataset

    arguments |= {"arguments": dict(pairs), "on_line": lambda line: print(line, flush=True)}
    if not probe_dataset(str(path or dataset_path), **arguments).ok:
        sys.exit(1)
    return []


def _pair(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals or not name.isidentifier():
        raise argparse.ArgumentTypeError(f"must be NAME=VALUE, not {text!r}")
    with contextlib.suppress(ValueError):
        return name, json.loads({"True": "true", "False": "false", "None": "null"}.get(value, value))
    return name, value


def _command(commands: Commands, name: str, help: str) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=help)
    place = parser.add_mutually_exclusive_group(required=True)
    place.add_argument("path", nargs="?", help="the dataset's folder")
    place.add_argument("--dataset-path", help="the same, as an option")
    return parser


def _add_building(parser: argparse.ArgumentParser, default_out: str) -> None:
    parser.add_argument("--out", help=f"the file to write (default: CACHE_DIR/lerobot/{default_out})")
    parser.add_argument("--cache-dir", help="default: cache")
    parser.add_argument("--force", action="store_true", help="do all the work again, even if it is up to date")
    parser.add_argument(
        "--type", help="sft (all episodes succeeded) or rollout (default: rollout if is_success exists)"
    )
    parser.add_argument("--gamma", type=float, help="the returns' discount (default: 1)")


def add_commands(commands: Commands) -> None:
    audit = _command(commands, "lerobot-audit", "find every row of a LeRobot dataset that will break training")
    audit.add_argument("--workers", type=positive, help="worker processes (default: one a core)")
    audit.add_argument("--json", dest="as_json", action="store_true", help="print the audit, not its summary")
    _add_building(audit, "FOLDER.audit.json")
    audit.add_argument("--tag", help="also check RECAP's meta/returns_TAG.parquet")
    audit.add_argument("--failure-reward", type=float, help="the last reward that a failed episode must have")
    audit.add_argument("--return-min", type=float, help="the lowest return that training is configured for")
    audit.add_argument("--return-max", type=float, help="the highest")
    audit.set_defaults(run=_audit)

    returns = _command(commands, "lerobot-returns", "RECAP's returns sidecar for a LeRobot dataset")
    _add_building(returns, "FOLDER/returns_TAG.parquet")
    returns.add_argument("--tag", default="", help="names the file (default: none, for returns.parquet)")
    returns.add_argument("--failure-reward", type=float, help="the last reward of a failed episode (default: -300)")
    returns.set_defaults(run=_returns)

    probe = _command(commands, "lerobot-probe", "read a LeRobot dataset through the real lerobot")
    probe.add_argument("--seeds", type=int, nargs="+", help="one shuffle for each (default: 0 to 7)")
    probe.add_argument("--samples-per-seed", type=positive, help="default: 100")
    probe.add_argument("--audit", help="read the bad_rows of this audit instead of shuffles")
    probe.add_argument("--workers", type=int, help="forked DataLoader workers (default: 0)")
    probe.add_argument("--python", help="the interpreter that has lerobot (default: this one)")
    probe.add_argument("--dataset-class", metavar="MODULE:CLASS", help="read through this, not LeRobotDataset")
    argument = "an argument of the class: JSON, or else text. May be repeated"
    probe.add_argument(
        "--argument", dest="pairs", type=_pair, action="append", default=[], metavar="NAME=VALUE", help=argument
    )
    probe.add_argument("--tag", help="passed to --dataset-class as its tag")
    probe.set_defaults(run=_probe)
