"""Compute and write the rows of a RECAP returns sidecar, with the values that RLinf's compute_returns.py gives."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from trajcache.config.lerobot import LerobotDataset
from trajcache.errors import TrajcacheError
from trajcache.lerobot.info import DamagedFileError, reading
from trajcache.lerobot.metadata import Metadata, read_metadata, table_files
from trajcache.lerobot.parquet import Columns, joined, open_table, read_runs
from trajcache.lerobot.targets import Target

_FAILURE_REWARD = -300.0
_NO_TASK = "perform the task"
_ROWS_A_GROUP = 1 << 17
_AUDIT = "Run `trajcache lerobot-audit` on the dataset, which says how to mend it."
_SCHEMA = pa.schema(
    [
        ("episode_index", pa.int64()),
        ("frame_index", pa.int64()),
        ("return", pa.float32()),
        ("reward", pa.float32()),
        ("prompt", pa.string()),
    ]
)


class _Countdown:
    """The returns of an episode, which depend only on its last reward and on the number of steps to go."""

    def __init__(self, last_reward: float, gamma: float) -> None:
        self._gamma, self._backwards = np.float32(gamma), np.array([last_reward], np.float32)

    def returns(self, steps: int) -> NDArray[np.float32]:
        if (known := len(self._backwards)) < steps:
            self._backwards = np.resize(self._backwards, 2 * steps)
            for step in range(known, 2 * steps):  # One at a time and in float32, to round as RLinf does.
                self._backwards[step] = self._gamma * self._backwards[step - 1] - np.float32(1)
        return self._backwards[:steps][::-1]


def write_returns(target: Target, manifest: Path | None = None) -> None:
    """`manifest` is as in `Cache.publish`."""
    recipe, settings = target.recipe(), target.dataset
    metadata = read_metadata(settings.path)
    failure = _FAILURE_REWARD if settings.failure_reward is None else settings.failure_reward
    countdowns = {True: _Countdown(0.0, settings.gamma), False: _Countdown(failure, settings.gamma)}
    # RLinf looks for the tasks only in tasks.jsonl, which v3.0 lacks. Its value loader does not read this column.
    tasks = {} if metadata.info.shares_files else metadata.tasks or {}
    # Filled in below, before the sidecar is written.
    totals: dict[str, Any] = {"return_min": np.inf, "return_max": -np.inf, "episodes": 0, "failures": 0}
    details = {**target.details(), "returns": totals}
    with target.cache.publish(recipe, details, manifest) as (file,), pq.ParquetWriter(file, _SCHEMA) as writer:
        group: list[Columns] = []
        rows = 0
        for run, is_success in _episodes(metadata, settings):
            returns = countdowns[is_success].returns(len(run["frame_index"]))
            rewards = np.append(np.full(len(returns) - 1, -1, np.float32), returns[-1])
            indices = {name: run[name].astype(np.int64) for name in _SCHEMA.names[:2]}
            group.append({**indices, "return": returns, "reward": rewards, "prompt": _prompts(run, tasks)})
            totals["return_min"] = min(totals["return_min"], float(returns.min()))
            totals["return_max"] = max(totals["return_max"], float(returns.max()))
            totals["episodes"] += 1
            totals["failures"] += not is_success
            if (rows := rows + len(returns)) >= _ROWS_A_GROUP:
                writer.write_table(pa.table(joined(group), _SCHEMA))
                group, rows = [], 0
        if group:
            writer.write_table(pa.table(joined(group), _SCHEMA))


def _prompts(run: Columns, tasks: dict[int, str]) -> NDArray[np.object_]:
    keys = run.get("task", run.get("task_index", np.full(len(run["frame_index"]), -1)))
    distinct, which = np.unique(keys.astype(str) if "task" in run else keys, return_inverse=True)
    texts = distinct.tolist() if "task" in run else [tasks.get(key, _NO_TASK) for key in distinct.tolist()]
    return np.array(texts, object)[which]


def _episodes(metadata: Metadata, settings: LerobotDataset) -> Iterator[tuple[Columns, bool]]:
    root, lengths = metadata.root, {episode.index: episode.length for episode in metadata.episodes}
    for file in table_files(root, metadata.info):
        with reading(root, file) as path:
            table = open_table(path)
            stored = table.schema_arrow.names
            for name in ("episode_index", "frame_index", *["is_success"] * (settings.type == "rollout")):
                if name not in stored:
                    fix = (
                        "Add it, or set type to sft if every episode succeeded." if name == "is_success" else "Add it."
                    )
                    raise DamagedFileError(root, file, f"it has no column {name}, which returns need", fix)
            wanted = ("episode_index", "frame_index", "task", "task_index", *["is_success"] * (settings.type != "sft"))
            for episode, run in read_runs(table, [name for name in wanted if name in stored]):
                frames = run["frame_index"]
                if lengths.pop(episode, 0) != len(frames) or (frames != np.arange(len(frames))).any():
                    cause = f"the rows of episode {episode} are not its frames 0, 1, 2 and so on to its listed length"
                    raise DamagedFileError(root, file, cause, _AUDIT)
                yield run, "is_success" not in run or bool(np.nan_to_num(run["is_success"][-1]))
    if lengths or not metadata.episodes:
        cause = f"episode {min(lengths)} is in no table" if lengths else "it has no episodes"
        raise TrajcacheError(f"{root}: {cause}. {_AUDIT}")
