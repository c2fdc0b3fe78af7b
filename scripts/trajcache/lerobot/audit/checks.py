"""Run every check on a dataset."""

import collections
from typing import Any

from trajcache.config import Config
from trajcache.config.lerobot import LerobotDataset
from trajcache.lerobot.audit.findings import Findings
from trajcache.lerobot.audit.layout import Layout
from trajcache.lerobot.audit.recap import check_returns
from trajcache.lerobot.audit.report import Audit
from trajcache.lerobot.audit.scans import Scan, Scanning
from trajcache.lerobot.audit.statistics import Extremes, check_statistics, widen
from trajcache.lerobot.audit.tables import TableChecks
from trajcache.lerobot.audit.totals import check_settings, check_totals
from trajcache.lerobot.audit.videos import check_videos
from trajcache.lerobot.info import DamagedFileError
from trajcache.lerobot.metadata import Metadata, read_metadata, table_files
from trajcache.lerobot.ranges import merged


def run_checks(dataset: LerobotDataset, config: Config, workers: int | None, force: bool) -> tuple[Audit, bool]:
    """Also tells whether the result will last: it will not if a worker was lost, or a disk failed."""
    findings, damaged = Findings(), set()
    about: dict[str, Any] = {
        "path": str(dataset.path.resolve()),
        "version": None,
        "rows": 0,
        "episodes": 0,
        "videos": 0,
    }

    def on_damage(error: DamagedFileError) -> None:
        damaged.add(error.file)
        findings.add_damage(error)

    try:
        metadata = read_metadata(dataset.path, on_damage)
    except DamagedFileError as error:
        on_damage(error)
        return Audit(False, about, findings.finish(), [], []), findings.will_last
    is_listing_whole = all(file.startswith("meta/tasks") for file in damaged)

    scans: dict[str, dict[str, Scan]] = {"table": {}, "images": {}, "video": {}}
    extremes: Extremes = {}
    scanning = Scanning(metadata, config.pieces_dir / "lerobot", workers, config.lerobot.stall_seconds, force)
    for kind, file, scan in scanning.run(_wanted(metadata, is_listing_whole)):
        widen(extremes, scan.pop("extremes", {}).items())
        scans[kind][file] = scan
        findings.will_last &= not scan.get("is_passing")

    layout = Layout(metadata, scans["table"])
    check_settings(metadata, findings)
    check_statistics(metadata, extremes, findings)
    # So far, only metadata can have kept the loader from opening. A table that does so spoils just its own rows.
    lost_rows = [[0, layout.total]] if findings.is_blocked else []
    table_checks = TableChecks(metadata, layout, findings)
    table_checks.check_tables(scans["table"], needs_frame_index=dataset.tag is not None)
    table_checks.check_images(scans["images"], scans["table"])
    layout.check(findings, is_listing_whole=is_listing_whole)
    if is_listing_whole:
        check_totals(metadata, layout, findings)
    check_videos(metadata, layout, scans["video"], findings)
    if dataset.tag is not None:
        check_returns(metadata.root, dataset, layout, findings)

    found = findings.finish()
    errors = [finding for finding in found if finding.severity == "error"]
    spoilt = {episode for finding in errors for episode in finding.episodes}
    healthy = [] if findings.is_blocked else sorted({episode.index for episode in metadata.episodes} - spoilt)
    bad_rows = merged([*lost_rows, *(pair for finding in errors for pair in finding.rows)])
    about |= {"version": metadata.info.version, "rows": layout.total, "episodes": len(metadata.episodes)}
    about |= {"videos": len(scans["video"]), "fps": metadata.info.fps}
    return Audit(not errors, about, found, bad_rows, healthy), findings.will_last


def _wanted(metadata: Metadata, is_listing_whole: bool) -> dict[tuple[str, str], int]:
    """The files to scan, each with the number of frames that it should hold."""
    root, images = metadata.root, len(metadata.info.keys_of("image"))
    rows = dict.fromkeys(table_files(root, metadata.info), 0)
    videos = collections.Counter[str]()
    for episode in metadata.episodes:
        if episode.table:
            rows[episode.table] = rows.get(episode.table, 0) + episode.length
        videos.update({span.file: episode.length for span in episode.videos.values()})
    if not is_listing_whole:
        videos.update({path.relative_to(root).as_posix(): 0 for path in root.glob("videos/**/*.mp4")})
    return {
        **{("table", file): 0 for file in rows},
        **{("images", file): count * images for file, count in rows.items() if images},
        **{("video", file): count for file, count in videos.items()},
    }
