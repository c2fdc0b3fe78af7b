"""Findings within the metadata: the order of episodes, and the settings, totals and splits of info.json."""

import math
import re

from trajcache.lerobot.audit.findings import Findings
from trajcache.lerobot.audit.layout import Layout
from trajcache.lerobot.audit.report import Severity
from trajcache.lerobot.info import INFO, DamagedFileError
from trajcache.lerobot.metadata import Metadata

_MAX_AXES = 5


def check_settings(metadata: Metadata, findings: Findings) -> None:
    """What the loader of v3.0 refuses in info.json, though the audit can do without it."""
    info, causes = metadata.info, []
    for key in ("chunks_size", "data_files_size_in_mb", "video_files_size_in_mb"):
        if not isinstance(size := info.declared.get(key, 1), int | float) or size <= 0:
            causes.append(f"{key} must be a positive number, not {size!r:.40}")
    for key, feature in info.features.items():
        if feature.dtype != feature.dtype.lower():
            causes.append(f"the dtype of {key} must be in lower case, not {feature.dtype!r:.40}")
        if feature.dtype not in ("image", "video", "language") and not 1 <= len(feature.shape) <= _MAX_AXES:
            causes.append(f"the shape of {key} must have 1 to {_MAX_AXES} axes: that of a single value is [1]")
    for cause in causes if info.shares_files else ():
        findings.add_damage(DamagedFileError(metadata.root, INFO, cause, "Correct it."))


def check_totals(metadata: Metadata, layout: Layout, findings: Findings) -> None:
    _check_order(metadata, layout, findings)
    info, episodes = metadata.info, metadata.episodes
    actual = {"total_episodes": len(episodes), "total_frames": sum(episode.length for episode in episodes)}
    if metadata.tasks is not None:
        actual["total_tasks"] = len(metadata.tasks)
    if not info.shares_files and isinstance(size := info.declared.get("chunks_size"), int) and size > 0:
        actual["total_chunks"] = math.ceil(len(episodes) / size)
        actual["total_videos"] = len(episodes) * len(info.keys_of("video"))
    for key, count in actual.items():
        declared = info.declared.get(key, count if key in ("total_chunks", "total_videos") else 0)
        # An episode whose length is listed wrongly has its own finding.
        if declared != count and not (key == "total_frames" and declared == layout.total):
            _wrong_total(metadata, key, declared, count, findings)
    splits = info.declared.get("splits")
    for name, split in splits.items() if isinstance(splits, dict) else ():
        bounds = re.fullmatch(r"(\d{1,18}):(\d{1,18})", str(split))
        if bounds and int(bounds[2]) > len(episodes):
            message = f"The split {name} is {split}, and there are {len(episodes)} episodes."
            findings.add("wrong_split", INFO, message, f"End it at {len(episodes)}.", severity="warning", cause=name)
    if not episodes:
        findings.add("no_episodes", INFO, "The dataset has no episodes.", "Record or download them.")


def _wrong_total(metadata: Metadata, key: str, declared: object, count: int, findings: Findings) -> None:
    number = declared if isinstance(declared, int) else 0
    is_v3 = metadata.info.shares_files
    # v3.0's loader takes its length from total_frames, and reads no tasks if there are said to be none.
    blocks = is_v3 and key != "total_frames" and number <= 0
    is_used = key == "total_episodes" or (is_v3 and key == "total_frames") or blocks
    severity: Severity = "error" if is_used else "warning"
    findings.add(
        "wrong_total",
        INFO,
        f"{key} is {declared!r:.40}, and the rest of the metadata makes it {count}.",
        f"Set it to {count}.",
        severity=severity,
        cause=key,
        blocks=blocks,
        rows=[[count, number]] if key == "total_frames" else [],
        episodes=range(max(number, 0), count) if is_v3 and key == "total_episodes" else (),
    )


def _check_order(metadata: Metadata, layout: Layout, findings: Findings) -> None:
    for position, episode in enumerate(metadata.episodes):
        if episode.index != position:
            message = f"Episode {episode.index} is entry {position}, and the loader finds an episode by its position."
            fix = "List the episodes in order, numbered from 0 without gaps, and number the tables' rows to match."
            file, rows = episode.listed_in, layout.rows_of(episode)
            findings.add("episodes_out_of_order", file, message, fix, cause="all", episodes=[episode.index], rows=rows)
