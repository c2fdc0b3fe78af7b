"""From sidecars to HTML."""

import collections
import json
import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import jinja2

from trajcache import __version__
from trajcache.check.info import describe
from trajcache.check.sidecars import Sidecar
from trajcache.errors import TrajcacheError
from trajcache.report.inventory import Entry, take_inventory
from trajcache.report.target import LARGEST_EMBEDDED
from trajcache.report.view import View
from trajcache.store.disk import format_size

logger = logging.getLogger(__name__)

#: In the page's order.
_TITLES = {
    "ogbench-pixels": "OGBench pixels",
    "ogbench-dataset": "OGBench visual dataset",
    "ogbench-state": "OGBench states",
    "lerobot-audit": "LeRobot audit",
    "recap-returns": "RECAP returns",
    "lerobot-probe": "LeRobot probe",
    "robotwin-zarr": "RoboTwin store",
    "ogbench-lerobot": "OGBench as LeRobot",
    "robotwin-lerobot": "RoboTwin as LeRobot",
    "lerobot-zarr": "LeRobot as zarr",
    "atari": "Atari shards",
}
# Atari has 46 games.
_OPENED_OF_A_KIND = 50
_VALUE_CHARACTERS = 400


@dataclass
class Section:
    entry: Entry
    title: str
    #: None if it was not opened, or could not be.
    view: View | None = None
    failure: str = ""
    provenance: list[tuple[str, str]] = field(default_factory=list)


def render(sidecars: Sequence[Path]) -> bytes:
    entries, problems = take_inventory(sidecars)
    order, seen, sections = {kind: at for at, kind in enumerate(_TITLES)}, collections.Counter[str](), []
    for entry in sorted(entries, key=lambda entry: order.get(entry.kind, len(order))):
        sections.append(section := Section(entry, _TITLES.get(entry.kind, entry.kind)))
        seen[entry.kind] += 1
        if seen[entry.kind] <= _OPENED_OF_A_KIND:
            _open(section)
    problems = [section.failure for section in sections if section.failure] + problems
    if problems:
        logger.warning("warning: the page lists %d that cannot be read, such as %r", len(problems), problems[0])

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"number": _number, "size": _size, "duration": _duration}
    made = datetime.now(timezone.utc).strftime("%Y-%m-%d %H:%M UTC")
    values = {"sections": sections, "problems": problems, "limit": _OPENED_OF_A_KIND, "made": made}
    for most_strips in (None, 2, 1):
        text = templates.get_template("page.html").render(values, most_strips=most_strips, version=__version__)
        # A file's name need not be UTF-8.
        if len(page := text.encode(errors="backslashreplace")) <= LARGEST_EMBEDDED:
            break
    return page


def _open(section: Section) -> None:
    entry = section.entry
    try:
        section.provenance = list(_flattened(describe(entry.sidecars[0])[0]))
        section.view = _view(entry)
    except TrajcacheError as error:
        section.failure = str(error)
    except Exception as error:  # Parsers raise anything on damaged files, and the other caches are still worth a page.
        section.failure = f"{entry.path}: cannot be read ({error!r:.300}). Run `trajcache verify` on it."


def _view(entry: Entry) -> View:
    """Imports only the readers that the caches need."""
    sidecar = Sidecar.read(entry.sidecars[0])
    path = next(iter(sidecar.files))
    match entry.kind:
        case "ogbench-pixels" | "ogbench-dataset" | "ogbench-state":
            from trajcache.report.ogbench import view_ogbench

            return view_ogbench(path)
        case "atari":
            from trajcache.report.atari import view_atari

            return view_atari(entry.sidecars)
        case "robotwin-zarr" | "lerobot-zarr":
            from trajcache.report.stores import view_store

            return view_store(path)
        case "ogbench-lerobot" | "robotwin-lerobot":
            from trajcache.report.lerobot import Dataset, view_dataset

            return view_dataset(Dataset(path))
        case "lerobot-audit":
            from trajcache.report.audits import view_audit

            return view_audit(path, sidecar)
        case "recap-returns" | "lerobot-probe":
            from trajcache.report.audits import view_probe, view_returns

            return view_probe(path) if entry.kind == "lerobot-probe" else view_returns(path)
    return View()


def _flattened(description: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in description.items():
        if isinstance(value, dict) and value.keys() == {"shape", "dtype"}:
            yield prefix + key, f"{value['dtype']} {tuple(value['shape'])}"
        elif isinstance(value, dict) and key != "tasks":
            yield from _flattened(value, f"{prefix}{key} / ")
        else:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield prefix + key, text[:_VALUE_CHARACTERS] + "…" * (len(text) > _VALUE_CHARACTERS)


def _number(value: object) -> str:
    if not isinstance(value, int | float) or not math.isfinite(value):
        return "" if value is None else str(value)
    is_whole = abs(value) < 1e15 and (value % 1 == 0 or abs(value) >= 100)
    return f"{round(value):,}" if is_whole else f"{value:.3g}"


def _size(size: int) -> str:
    return format_size(size) if size >= 1e6 else f"{size / 1e3:.1f} kB"


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    unit, scale = ("h", 3600) if seconds >= 7200 else ("min", 60) if seconds >= 120 else ("s", 1)
    return f"{seconds / scale:,.1f} {unit}" if seconds >= 1 else f"{seconds:.2f} s"
