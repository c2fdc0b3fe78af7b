"""Read one table, and tell what is wrong with it by itself and where its episodes are."""

import json
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from trajcache.lerobot.audit.loader import TOLERANCE, regular_timestamps
from trajcache.lerobot.parquet import Columns, batches, episode_runs, is_list, open_table, scalars, value_type
from trajcache.lerobot.ranges import Ranges, merged, where

_KEYS = ("episode_index", "index", "frame_index", "task_index", "timestamp", "is_success")


def scan_table(path: Path, setup: dict[str, Any], progress: Callable[[int], None]) -> dict[str, Any]:
    table = open_table(path)
    scan = _Scan(setup)
    names = table.schema_arrow.names
    columns = [name for name in names if name not in setup["images"]]
    runs, position = [], 0
    for episode, run in episode_runs(scan.check_batches(batches(table, columns), progress)):
        runs.append({"episode": episode, "start": position, **scan.check_run(run, position)})
        position += runs[-1]["rows"]
    if position != table.metadata.num_rows:
        raise ValueError(f"its footer counts {table.metadata.num_rows} rows, and it holds {position}")
    return {
        "rows": position,
        "columns": names,
        "marked_images": _marked_images(table.schema_arrow),
        "runs": runs,
        "faults": [[*key, detail, merged(rows)] for key, (detail, rows) in scan.faults.items()],
        "extremes": {name: [low.tolist(), high.tolist()] for name, (low, high) in scan.extremes.items()},
    }


def _marked_images(schema: Any) -> list[str]:
    """The columns that the datasets library decodes as images when it is given no features."""
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    match described:
        case {"info": {"features": dict(features)}}:
            return [
                name for name, entry in features.items() if isinstance(entry, dict) and entry.get("_type") == "Image"
            ]
    return []


def _is_number(kind: Any) -> bool:
    return any(test(kind) for test in (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean))


class _Scan:
    def __init__(self, setup: dict[str, Any]) -> None:
        self._features, self._fps, self._is_cast = setup["features"], setup["fps"], setup["is_cast"]
        self._tasks = None if setup["tasks"] is None else np.array(setup["tasks"], np.int64).reshape(-1, 2)
        #: By code and column: the first case in words, and the rows.
        self.faults: dict[tuple[str, str], tuple[str, Ranges]] = {}
        self.extremes: dict[str, tuple[NDArray[Any], NDArray[Any]]] = {}

    def _note(self, code: str, column: str, mask: NDArray[Any], position: int, values: Any = None) -> None:
        if rows := where(mask, position):
            detail = str(values[rows[0][0] - position] if isinstance(values, np.ndarray) else values)
            self.faults.setdefault((code, column), (detail, []))[1].extend(rows)

    def check_batches(self, source: Iterator[Any], progress: Callable[[int], None]) -> Iterator[Columns]:
        position = 0
        for batch in source:
            names = batch.schema.names
            for name in names:
                if name in self._features:
                    self._check_column(name, batch[name], position)
            keys = {name: scalars(batch[name]).astype(np.float64) for name in _KEYS if name in names}
            yield {"episode_index": np.full(len(batch), np.nan), **keys}
            position += len(batch)
            progress(0)

    def _check_column(self, name: str, column: Any, position: int) -> None:
        dtype, shape = self._features[name]
        rows, stored = len(column), column.type
        # The loader of v2 serves what is stored, whatever is declared.
        if not dtype.startswith(("float", "int", "uint", "bool")) and not _is_number(value_type(stored)):
            if dtype == "string":
                self._note("not_finite", name, scalars(column.is_null()), position)
            return
        # The row that each value belongs to.
        owners, misshapen, null, depth = np.arange(rows), np.zeros(rows, bool), np.zeros(rows, bool), 0
        while is_list(column.type):
            lengths = scalars(column.value_lengths())
            null[owners[np.isnan(lengths)]] = True
            lengths = np.nan_to_num(lengths).astype(np.int64)
            misshapen[owners[lengths != (shape[depth] if depth < len(shape) else -1)]] = True
            owners, column, depth = np.repeat(owners, lengths), column.flatten(), depth + 1
        depths = ((0,) if self._is_cast else (0, 1)) if shape == [1] else (len(shape),)
        if depth not in depths or not self._can_serve(name, column, dtype):
            self._note("wrong_type", name, np.ones(rows, bool), position, stored)
            return
        if (misshapen := misshapen & ~null).any():
            self._note("wrong_shape", name, misshapen, position, np.bincount(owners, minlength=rows))
        values = scalars(column)
        if dtype.startswith("float") or values.dtype.kind in "fO":
            with np.errstate(over="ignore"):  # The loader serves float32, whatever is stored.
                values = values.astype(np.float32)
            null[owners[~np.isfinite(values)]] = True
        self._note("not_finite", name, null, position)
        if values.dtype.kind == "f" and len(values) and not misshapen.any() and not null.any():
            grid = values.reshape(rows, math.prod(shape))
            low, high = self.extremes.get(name, (np.inf, -np.inf))
            self.extremes[name] = np.minimum(low, grid.min(axis=0)), np.maximum(high, grid.max(axis=0))

    def _can_serve(self, name: str, values: Any, dtype: str) -> bool:
        if pa.types.is_null(values.type):
            return True
        try:
            served = values.cast(dtype).type if self._is_cast else values.type
        except (ValueError, NotImplementedError):
            return False
        must_be_whole = name == "episode_index"  # The loader puts it in a file's name, and takes it as a position.
        return _is_number(values.type) and _is_number(served) and (pa.types.is_integer(served) or not must_be_whole)

    def check_run(self, run: Columns, position: int) -> dict[str, Any]:
        """NaN compares as false here: it has been noted already."""
        steps = np.arange(len(run["episode_index"]))
        result: dict[str, Any] = {"rows": len(steps)}
        for name in sorted({"index", "frame_index"}.intersection(run)):
            first = _usual(run[name] - steps)
            result[f"first_{name}"] = int(first)
            self._note("wrong_index", name, np.abs(run[name] - steps - first) > 0, position)
        if "task_index" in run and self._tasks is not None:
            # A task is known if it falls after a range's start and before its stop.
            is_known = np.searchsorted(self._tasks.ravel(), run["task_index"], side="right") % 2 == 1
            is_unknown = (~is_known | (run["task_index"] != np.floor(run["task_index"]))) & np.isfinite(
                run["task_index"]
            )
            self._note("unknown_task", "task_index", is_unknown, position, run["task_index"])
        if "is_success" in run:
            result["is_success"] = bool(np.nan_to_num(run["is_success"][-1]))
        if "timestamp" in run:
            with np.errstate(over="ignore", invalid="ignore"):
                result |= self._check_timestamps(run["timestamp"].astype(np.float32), position)
        return result

    def _check_timestamps(self, times: NDArray[np.float32], position: int) -> dict[str, Any]:
        regular = regular_timestamps(len(times), self._fps)
        if np.array_equal(times, regular) and times[-1] < 512:  # Later, float32 is too coarse for every check.
            return {}
        errors = times.astype(np.float64) - regular
        offset = _usual(errors)
        offset = offset if abs(offset) > TOLERANCE else 0.0
        is_off = np.abs(errors - offset) > TOLERANCE
        if not self._is_cast:  # The loader of v2 also checks each step, when it opens the dataset.
            is_jump = np.abs(np.diff(times) - 1.0 / self._fps) > TOLERANCE
            is_off[1:] |= is_jump & ~is_off[:-1]
        self._note("irregular_timestamp", "timestamp", is_off, position, times)
        # Rows that are known to be bad are not also blamed on the video.
        usable = np.where(is_off, np.float32("nan"), times)
        return {"offset": offset, "timestamps": usable.tobytes().hex()}


def _usual(values: NDArray[Any]) -> float:
    finite = np.sort(values[np.isfinite(values)])
    return float(finite[len(finite) // 2]) if len(finite) else 0.0
