"""The meta/ folder."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from trajcache.episode import Column
from trajcache.lerobot.info import INFO
from trajcache.lerobot.write import files
from trajcache.lerobot.write.cameras import video_info
from trajcache.lerobot.write.statistics import Statistics

_EPISODES_PATH = "meta/episodes/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
_EPISODES_IN_A_FILE = 1000
_BOOKKEEPING = {"timestamp": "float32"} | dict.fromkeys(
    ("frame_index", "episode_index", "index", "task_index"), "int64"
)

# The loader takes a task's text from the index that pandas restores from this.
_TASKS_FOR_PANDAS = {
    "index_columns": ["task"],
    "column_indexes": [],
    "columns": [
        {"name": name, "field_name": name, "pandas_type": kind, "numpy_type": dtype, "metadata": None}
        for name, kind, dtype in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
    ],
}


class Meta:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._entries: list[dict[str, Any]] = []
        self.episodes = self.rows = 0

    def add(self, length: int, task: str, places: Mapping[str, Any], statistics: Mapping[str, Statistics]) -> None:
        entry = {"episode_index": self.episodes, "tasks": [task], "length": length}
        entry |= {"dataset_from_index": self.rows, "dataset_to_index": self.rows + length}
        own = files.place_of(self.episodes // _EPISODES_IN_A_FILE)
        for prefix, values in {**places, **_listed(statistics, "stats/"), "meta/episodes": own}.items():
            entry |= {f"{prefix}/{key}": value for key, value in values.items()}
        self._entries.append(entry)
        self.episodes, self.rows = self.episodes + 1, self.rows + length
        if len(self._entries) == _EPISODES_IN_A_FILE:
            self._write_entries()

    def finish(
        self,
        columns: Mapping[str, Column],
        tasks: Sequence[str],
        statistics: Mapping[str, Statistics],
        *,
        fps: int,
        as_video: bool,
    ) -> None:
        if self._entries:
            self._write_entries()
        listed = {"task_index": range(len(tasks)), "task": tasks}
        table = pa.table(listed, metadata={"pandas": json.dumps(_TASKS_FOR_PANDAS)})
        pq.write_table(table, self._folder / "meta/tasks.parquet")
        features = {name: _feature(column, fps, as_video) for name, column in columns.items()}
        features |= {name: {"dtype": dtype, "shape": [1], "names": None} for name, dtype in _BOOKKEEPING.items()}
        info = {
            "codebase_version": "v3.0",
            "robot_type": None,
            "fps": fps,
            "total_episodes": self.episodes,
            "total_frames": self.rows,
            "total_tasks": len(tasks),
            "splits": {"train": f"0:{self.episodes}"},
            "chunks_size": files.FILES_IN_A_CHUNK,
            "data_files_size_in_mb": files.TABLE_MEGABYTES,
            "video_files_size_in_mb": files.VIDEO_MEGABYTES,
            "data_path": files.TABLE_PATH,
            "video_path": files.VIDEO_PATH if as_video else None,
            "features": features,
        }
        for name, content in ((INFO, info), ("meta/stats.json", _listed(statistics))):
            (self._folder / name).write_text(json.dumps(content, indent=4) + "\n")

    def _write_entries(self) -> None:
        path = self._folder / _EPISODES_PATH.format(**files.place_of((self.episodes - 1) // _EPISODES_IN_A_FILE))
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.Table.from_pylist(self._entries), path)
        self._entries = []


def _listed(statistics: Mapping[str, Statistics], prefix: str = "") -> dict[str, dict[str, Any]]:
    return {prefix + name: {key: value.tolist() for key, value in one.items()} for name, one in statistics.items()}


def _feature(column: Column, fps: int, as_video: bool) -> dict[str, Any]:
    if not column.is_image:
        return {"dtype": column.dtype.name, "shape": column.shape, "names": None}
    camera = {"dtype": "image", "shape": column.shape, "names": ["height", "width", "channels"]}
    return camera | {"dtype": "video", "info": video_info(column, fps)} if as_video else camera
