"""An audit's findings, with the frames around each fault, and the other files that are made from a LeRobot dataset."""

from collections.abc import Iterator
from pathlib import Path

from trajcache.check.sidecars import Sidecar
from trajcache.errors import TrajcacheError
from trajcache.lerobot.audit.report import Finding, read_audit
from trajcache.lerobot.parquet import open_table, read_runs
from trajcache.lerobot.ranges import Ranges, in_words, size
from trajcache.lerobot.targets import list_files
from trajcache.report.charts import histogram
from trajcache.report.lerobot import Dataset, view_dataset
from trajcache.report.pictures import Mark, Strip, tile
from trajcache.report.view import View

_FINDINGS, _PLACES = 20, 2
_BEFORE, _AFTER = 3, 2
_EPISODES = 2000
_PROBE_CHARACTERS = 4000


def view_audit(path: Path, sidecar: Sidecar) -> View:
    audit = read_audit(path)
    root = Path(audit.dataset["path"])
    try:
        dataset = Dataset(root)
    except TrajcacheError as error:
        view = View(warnings=[f"No frames or charts: {error}"])
    else:
        view = view_dataset(dataset, audit.healthy_episodes)
        view.faults = [list(_around(dataset, finding)) for finding in audit.findings[:_FINDINGS]]
        if len(audit.findings) > _FINDINGS:
            view.sampled.append(f"The first {_FINDINGS} findings have frames.")
        if any(len(finding.frames or finding.rows) > _PLACES for finding in audit.findings[:_FINDINGS]):
            view.sampled.append(f"A finding has frames around its first {_PLACES} places.")
        if list_files(root).fingerprint != sidecar.record["recipe"].get("dataset"):
            view.warnings.append("The dataset has changed since this audit. The frames and charts are newer than it.")
    view.audit = audit
    view.facts |= {"Rows": audit.dataset["rows"], "Episodes": audit.dataset["episodes"]}
    view.facts |= {"Bad rows": size(audit.bad_rows), "Healthy episodes": len(audit.healthy_episodes)}
    return view


def _around(dataset: Dataset, finding: Finding) -> Iterator[Strip]:
    if finding.video and finding.frames:
        for start, stop in finding.frames[:_PLACES]:
            tiles = [
                tile(
                    number, dataset.video_frame(finding.video, number / dataset.info.fps), _mark(number, finding.frames)
                )
                for number in numbers_around(start, stop)
            ]
            while tiles and not (tiles[-1].image or tiles[-1].mark):  # The video may end there.
                tiles.pop()
            yield Strip(in_words([[start, stop]], "Frame"), finding.video, tiles)
    elif camera := finding.camera or next(iter(dataset.cameras), None):
        for start, stop in finding.rows[:_PLACES]:
            places = {row: place for row in numbers_around(start, stop) if (place := dataset.locate(row))}
            tiles = [
                tile(row, dataset.frame(episode, camera, step), _mark(row, finding.rows))
                for row, (episode, step) in places.items()
            ]
            yield Strip(in_words([[start, stop]], "Row"), camera, tiles)


def numbers_around(start: int, stop: int) -> list[int]:
    """Some before a range, both of its ends, and some after it."""
    numbers = {*range(start - _BEFORE, start + 2), *range(stop - 2, stop + _AFTER)}
    return sorted(number for number in numbers if number >= 0)


def _mark(number: int, faults: Ranges) -> Mark:
    return "fault" if any(start <= number < stop for start, stop in faults) else ""


def view_returns(path: Path) -> View:
    table, view, lengths, returns = open_table(path), View(), list[int](), list[float]()
    for _, run in read_runs(table, ["episode_index", "return"]):
        if len(lengths) == _EPISODES:
            view.sampled.append(f"Charts are of the first {_EPISODES:,} episodes.")
            break
        lengths.append(len(run["return"]))
        returns.append(run["return"][0])
    view.facts["Rows"] = table.metadata.num_rows
    view.histograms = [histogram("Episode length", lengths), histogram("Return from the first step", returns)]
    return view


def view_probe(path: Path) -> View:
    with path.open(encoding="utf-8", errors="replace") as file:
        return View(text=file.read(_PROBE_CHARACTERS), sampled=["This is the start of the file."] * bool(file.read(1)))
