"""Findings from the scans of tables, and of the images inside them."""

import collections
import os
from typing import Any

from trajcache.lerobot.audit.findings import Findings, sentence
from trajcache.lerobot.audit.layout import Layout
from trajcache.lerobot.audit.report import Severity
from trajcache.lerobot.audit.scans import Scan
from trajcache.lerobot.info import RESTORE, SIDECAR_FEATURES, Feature
from trajcache.lerobot.metadata import Metadata
from trajcache.lerobot.ranges import Ranges, shifted

_OR_LEAVE_OUT = "or leave the episode out."
_FAULTS = {
    "not_finite": (
        "{column} holds NaN, an infinity or a null. The loader serves it, also in the chunks of the rows before.",
        f"Correct the values and compute the statistics again, {_OR_LEAVE_OUT}",
    ),
    "wrong_shape": (
        "{column} has {detail} values in a row, and info.json gives it the shape {shape}.",
        "Correct the table, or the shape in info.json.",
    ),
    "wrong_type": (
        "{column} is stored as {detail}, and info.json declares {dtype} of shape {shape}.",
        "Correct the table, or the feature in info.json.",
    ),
    "wrong_index": ("{column} does not count its episode's rows one by one.", f"Number them again, {_OR_LEAVE_OUT}"),
    "unknown_task": (
        "task_index is {detail}, which is not among the dataset's tasks.",
        f"Add the task to meta/, or correct task_index, {_OR_LEAVE_OUT}",
    ),
    "irregular_timestamp": (
        "The timestamp {detail} is more than 0.1 ms from where fps puts its row.",
        f"Set timestamp to frame_index / fps, {_OR_LEAVE_OUT}",
    ),
}


def has_size(feature: Feature, height: int, width: int) -> bool:
    """Channels are declared first or last."""
    return (height, width) in (feature.shape[:2], feature.shape[1:])


class TableChecks:
    def __init__(self, metadata: Metadata, layout: Layout, findings: Findings) -> None:
        self._root, self._info, self._layout, self._findings = metadata.root, metadata.info, layout, findings

    def check_tables(self, tables: dict[str, Scan], *, needs_frame_index: bool) -> None:
        readable = {file: tables[file] for file in self._layout.starts if "failure" not in tables[file]}
        everywhere = collections.Counter(name for scan in readable.values() for name in scan["columns"])
        common = {name for name, count in everywhere.items() if count == len(readable)}
        for file in self._layout.starts:
            if file in readable:
                self._check_columns(file, tables[file]["columns"], common, needs_frame_index)
                self._check_values(file, tables[file]["faults"])
                if not self._info.shares_files:
                    self._check_marks(file, tables[file])
            else:
                self._unreadable(file, tables[file])

    def _whole(self, file: str) -> dict[str, Any]:
        rows = [pair for run in self._layout.runs[file] for pair in run.rows]
        return {"episodes": self._layout.episodes_in(file), "rows": rows}

    def _with_its_types(self, file: str) -> dict[str, Any]:
        """The loader of v2 casts every table to the types of the first that it is given, not to those of info.json."""
        is_first = not self._info.shares_files and file == next(iter(self._layout.starts))
        return self._whole(file) | ({"rows": [[0, self._layout.total]]} if is_first else {})

    def _part(self, file: str, rows: Ranges) -> dict[str, Any]:
        rows = shifted(rows, self._layout.starts[file])
        return {"episodes": self._layout.episodes_in(file, rows), "rows": rows}

    def _unreadable(self, file: str, scan: Scan) -> None:
        exists = os.path.lexists(self._root / file)
        if not exists and not self._layout.runs[file]:  # Its episodes are in another table.
            return
        # The loader of v3.0 opens every table in data/, and only then picks the episodes.
        blocks = exists and self._info.shares_files
        fix = scan["fix"] + " To train on the rest, move it out of data/ and audit again." * blocks
        code = "table_unreadable" if exists else "table_missing"
        cause = file if scan["fix"] == RESTORE and exists else scan["failure"]
        self._findings.add(code, file, sentence(scan["failure"]), fix, cause=cause, blocks=blocks, **self._whole(file))

    def _check_columns(self, file: str, columns: list[str], common: set[str], needs_frame_index: bool) -> None:
        features = self._info.features
        declared = [key for key, feature in features.items() if feature.dtype != "video"]
        used = ["timestamp", "episode_index", "task_index", *["index"] * self._info.shares_files]
        needed = {*declared, *used, *["frame_index"] * needs_frame_index} - set(SIDECAR_FEATURES)
        for name in sorted((needed | {"index", "frame_index"}).difference(columns)):
            severity: Severity = "error" if name in needed else "warning"
            message = f"The table has no column {name}."
            fix = "Add the column" + (", or remove the feature from info.json." if name in declared else ".")
            place = self._whole(file) if name in needed else {}
            self._findings.add("column_missing", file, message, fix, severity=severity, cause=name, **place)
        for name in columns:
            # v3.0 is cast to the declared features, and v2 to the columns of its first table.
            if name not in declared and (self._info.shares_files or name not in common):
                message = f"The loader fails on the column {name}, which info.json does not declare for the tables."
                fix = "Declare it among the features in info.json, or drop it from the tables."
                self._findings.add(
                    "column_undeclared",
                    file,
                    message,
                    fix,
                    cause=name,
                    blocks=self._info.shares_files,
                    **self._whole(file),
                )

    def _check_marks(self, file: str, scan: Scan) -> None:
        for camera in self._info.keys_of("image"):
            if camera in scan["columns"] and camera not in scan["marked_images"]:
                message = (
                    f"The table's `huggingface` schema metadata does not mark {camera} as an image. If it is the first "
                    'table that the loader reads, every row fails with "Could not infer dtype of dict".'
                )
                fix = "With datasets: Dataset.from_parquet(file).cast_column(camera, Image()).to_parquet(file)."
                place = self._with_its_types(file)
                self._findings.add("image_unmarked", file, message, fix, cause=camera, **place).camera = camera

    def _check_values(self, file: str, faults: list[Any]) -> None:
        for code, column, detail, rows in faults:
            feature = self._info.features.get(column, Feature("", (), {}))
            message, fix = _FAULTS[code]
            shape, detail = list(feature.shape), detail.removesuffix(".0")
            message = message.format(column=column, detail=detail, dtype=feature.dtype, shape=shape)
            if self._info.shares_files:
                is_unused = code == "irregular_timestamp" and not self._info.keys_of("video")
            else:
                is_unused = (code, column) == ("wrong_index", "index")
            severity: Severity = "warning" if is_unused else "error"
            place = self._with_its_types(file) if code == "wrong_type" else self._part(file, rows)
            # The loader of v3.0 casts each table, even if it is given none of that table's episodes.
            blocks = code == "wrong_type" and self._info.shares_files
            self._findings.add(code, file, message, fix, severity=severity, cause=column, blocks=blocks, **place)

    def check_images(self, images: dict[str, Scan], tables: dict[str, Scan]) -> None:
        sizes = collections.defaultdict[str, set[tuple[int, ...]]](set)
        for scan in images.values():
            for camera, outcome, _ in scan.get("images", ()):
                sizes[camera] |= set() if isinstance(outcome, str) else {tuple(outcome)}
        for file, scan in sorted(images.items()):
            if "failure" in scan and "failure" not in tables[file]:
                self._unreadable(file, scan)
            for camera, outcome, rows in scan.get("images", ()):
                self._check_image(file, camera, outcome, rows, is_uniform=len(sizes[camera]) == 1)

    def _check_image(self, file: str, camera: str, outcome: Any, rows: Ranges, *, is_uniform: bool) -> None:
        feature = self._info.features[camera]
        if isinstance(outcome, str):
            message = f"An image of {camera} cannot be decoded: {outcome}."
            fix = f"Restore the table from a copy, {_OR_LEAVE_OUT}"
            place = self._part(file, rows)
            self._findings.add("image_damaged", file, message, fix, cause=(file, camera), **place).camera = camera
        elif not has_size(feature, *outcome[:2]) or not (is_uniform or outcome[2] in feature.shape):
            message = f"Images of {camera} have the shape {list(outcome)}, and info.json says {list(feature.shape)}."
            fix = "Correct the shape in info.json." if is_uniform else "Resize them: a batch needs one shape."
            severity: Severity = "warning" if is_uniform else "error"
            place = self._part(file, rows)
            finding = self._findings.add("wrong_size", file, message, fix, severity=severity, cause=camera, **place)
            finding.camera = camera
