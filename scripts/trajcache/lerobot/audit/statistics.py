"""Findings in the statistics by which training normalises its inputs."""

import math
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trajcache.lerobot.audit.findings import Findings
from trajcache.lerobot.audit.report import Severity
from trajcache.lerobot.info import SIDECAR_FEATURES, DamagedFileError, Feature, read_json, reading
from trajcache.lerobot.metadata import Metadata, read_lines, whole_number

#: The lowest and the highest value of each of a column's dimensions.
Extremes = dict[str, tuple[NDArray[Any], NDArray[Any]]]

_OVERALL, _BY_EPISODE = "meta/stats.json", "meta/episodes_stats.jsonl"
_NORMALISED = ("action", "actions", "state", "observation.state")
_BOOKKEEPING = ("timestamp", "index", "frame_index", "episode_index", "task_index")
_REQUIRED = ("min", "max", "mean", "std")
_FIX = "Compute the statistics again from the data."


def widen(extremes: Extremes, more: Iterable[tuple[str, Any]]) -> None:
    for name, (low, high) in more:
        lowest, highest = extremes.get(name, (low, high))
        extremes[name] = np.minimum(lowest, low), np.maximum(highest, high)


def check_statistics(metadata: Metadata, data: Extremes, findings: Findings) -> None:
    """`data` is what the tables hold."""
    file = _BY_EPISODE if metadata.info.version == "v2.1" else _OVERALL
    check = _Check(metadata, file, findings)
    try:
        if file == _BY_EPISODE:
            check.by_episode()
        elif os.path.lexists(metadata.root / file):
            check.entry(read_json(metadata.root, file), [], data)
        else:
            findings.add("statistics_missing", file, "There is no such file, so training cannot normalise.", _FIX)
    except DamagedFileError as error:
        findings.add_damage(error)
        return
    for name, (low, high) in check.extremes.items():
        if name in data and name not in _BOOKKEEPING:
            slack = 1e-3 * (high - low) + 1e-5 * np.maximum(np.abs(low), np.abs(high)) + 1e-9
            if (data[name][0] < low - slack).any() or (data[name][1] > high + slack).any():
                message = f"{name} has values outside its min and max: the statistics are of other data."
                findings.add("statistics_stale", file, message, _FIX, severity="warning")


class _Check:
    def __init__(self, metadata: Metadata, file: str, findings: Findings) -> None:
        self._metadata, self._file, self._findings = metadata, file, findings
        self.extremes: Extremes = {}
        self._first_shapes: dict[str, list[tuple[int, ...]]] = {}

    def by_episode(self) -> None:
        missing = {episode.index for episode in self._metadata.episodes}
        with reading(self._metadata.root, self._file):
            for line in read_lines(self._metadata.root, self._file, self._findings.add_damage):
                index = whole_number(line, "episode_index")
                missing.discard(index)
                for name, entry in dict(line["stats"]).items():
                    if fault := self._obstacle(name, entry):
                        message = f"The statistics of {name} {fault}, so the loader cannot combine the episodes'."
                        place: dict[str, Any] = {"episodes": [index], "cause": name, "blocks": True}
                        self._findings.add("statistics_invalid", self._file, message, _FIX, **place)
                self.entry(dict(line["stats"]), [index], {})
        if missing:
            message = "It has no line for some episodes, and the loader fails if it is given one of them."
            self._findings.add("statistics_missing", self._file, message, _FIX, episodes=missing, cause="episodes")

    def _obstacle(self, name: str, entry: Any) -> str | None:
        """The loader of v2.1 combines all episodes' statistics when it opens, whichever episodes it is given."""
        try:
            shapes = {key: np.shape(value) for key, value in entry.items()}
            required, count = [shapes[key] for key in _REQUIRED], shapes.pop("count")
        except KeyError as error:
            return f"lack {error}"
        except (ValueError, AttributeError):
            return "are not arrays of numbers"
        if count != (1,) or () in shapes.values():
            return "must all be lists, and their count a list of one number"
        if "image" in name and set(shapes.values()) != {(3, 1, 1)}:
            return "do not have the shape [3, 1, 1], which lerobot requires of any feature with `image` in its name"
        return None if self._first_shapes.setdefault(name, required) == required else "differ in shape between episodes"

    def entry(self, statistics: dict[str, Any], episodes: list[int], data: Extremes) -> None:
        for name, feature in self._metadata.info.features.items():
            is_camera = feature.dtype in ("image", "video")
            if name in SIDECAR_FEATURES or not (is_camera or feature.dtype.startswith("float")):
                continue
            if name in statistics:
                code, fault = "statistics_invalid", self._fault(name, feature, statistics[name], data)
            else:
                code, fault = "statistics_missing", "are missing" if name in _NORMALISED else None
            if fault:
                severity: Severity = "warning" if name in _BOOKKEEPING else "error"
                message = f"The statistics of {name} {fault}, which breaks its normalisation."
                self._findings.add(code, self._file, message, _FIX, severity=severity, episodes=episodes, cause=name)

    def _fault(self, name: str, feature: Feature, entry: Any, data: Extremes) -> str | None:
        try:
            keys = [*_REQUIRED, *(key for key in entry if key.startswith("q"))]
            values = np.array([entry[key] for key in keys], np.float64).reshape(len(keys), -1)
        except KeyError as error:
            return f"lack {error}"
        except (TypeError, ValueError, AttributeError, OverflowError):
            return "are not arrays of numbers, all of one shape"
        is_camera = feature.dtype in ("image", "video")
        # lerobot reduces a feature of several axes to its last one, or not at all.
        sizes = (1, 3, 4) if is_camera else (math.prod(feature.shape), *feature.shape[-1:])
        low, high, _, deviation = values[:4]
        if len(low) not in sizes and (is_camera or len(feature.shape) < 2):
            return f"have {len(low)} values, for the shape {list(feature.shape)}"
        if not np.isfinite(values).all():
            return "hold NaN or an infinity"
        if (deviation < 0).any() or (low > high).any():
            return "have a negative std, or a min above the max"
        if not is_camera and len(low) == math.prod(feature.shape):
            widen(self.extremes, [(name, (low, high))])
            # A dimension that never moves has a std of 0, or nearly, and normalises to 0.
            spread = data[name][1] - data[name][0] if name in data else np.zeros(len(low))
            if (flat := (deviation == 0) & (spread > 1e-2 * np.maximum(np.abs(high), 1e-2))).any():
                return f"have a std of 0 for dimension {flat.argmax()}, whose values vary"
        return None
