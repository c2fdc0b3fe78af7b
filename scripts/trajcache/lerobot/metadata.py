"""What a dataset's meta/ folder says: its tasks, its episodes, and where each one's rows and frames are.

Formats v2.0, v2.1 and v3.0 read alike. Nothing here opens a table or a video. Files are named relative to the root.
"""

import contextlib
import json
import math
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import pyarrow.parquet as pq

from trajcache.lerobot.info import INFO, DamagedFileError, Info, read_info, reading

OnDamage = Callable[[DamagedFileError], None]

# Python's own format strings could also reach attributes, or pad to any width.
_TEMPLATE = re.compile(r"([^{}\0]|\{\w+(:0?\d{0,2}d?)?\})+")
_MAX_INDEX = 2**53


@dataclass(frozen=True, slots=True)
class Span:
    """An episode's part of one camera's video. A row's frame is at `start` + the row's timestamp, in seconds."""

    file: str
    start: float
    stop: float


@dataclass(frozen=True, slots=True)
class Episode:
    index: int
    length: int
    #: Its rows are [start, stop) of the whole dataset.
    start: int
    stop: int
    tasks: tuple[str, ...]
    #: The parquet file that holds its rows. In v3.0 it holds other episodes too.
    table: str
    #: By camera, for the features whose dtype is video.
    videos: dict[str, Span]
    #: The file that says all this.
    listed_in: str


@dataclass(frozen=True)
class Metadata:
    root: Path
    info: Info
    #: The text that the loader gives for each task_index. None if `on_damage` was told of the file.
    tasks: dict[int, str] | None
    #: In the loader's order.
    episodes: list[Episode]


def _refuse(error: DamagedFileError) -> NoReturn:
    raise error from None


def read_metadata(root: str | os.PathLike[str], on_damage: OnDamage = _refuse) -> Metadata:
    """If `on_damage` returns, what it was told of is left out: episodes, a camera's span, or a table (as "")."""
    root = Path(root)
    reader = _Reader(root, read_info(root), on_damage)
    tasks = None
    with reader.surviving():
        tasks = reader.shared_tasks() if reader.info.shares_files else reader.listed_tasks()
    episodes = reader.shared_episodes() if reader.info.shares_files else reader.listed_episodes()
    return Metadata(root, reader.info, tasks, list(episodes))


def table_files(root: Path, info: Info) -> list[str]:
    """The tables that the loader reads, in its order. It goes by what is in data/, not by the metadata."""
    paths = (root / "data").glob("*/*.parquet" if info.shares_files else "**/*.parquet")
    files = [path.relative_to(root).as_posix() for path in sorted(paths)]
    # The loader of v2 leaves hidden files out, such as the ._ files of macOS. That of v3.0 trips over them.
    return files if info.shares_files else [file for file in files if "/." not in file]


def read_lines(root: Path, file: str, on_damage: OnDamage = _refuse) -> Iterator[dict[str, Any]]:
    with reading(root, file) as path, path.open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, 1):
            try:
                entry = json.loads(line)
            except ValueError:
                entry = None
            if isinstance(entry, dict):
                yield entry
            else:
                cause = "is no JSON object" if line.strip() else "is blank, which lerobot refuses"
                on_damage(DamagedFileError(root, file, f"line {number} {cause}", "Correct or remove that line."))


def whole_number(entry: dict[str, Any], key: str) -> int:
    value = entry[key]
    if not isinstance(value, int | float) or not abs(value) <= _MAX_INDEX or value != int(value):
        raise ValueError(f"{key} must be a whole number, not {value!r:.40}")
    return int(value)


def _seconds(entry: dict[str, Any], key: str) -> float:
    value = entry[key]
    if not isinstance(value, int | float) or not math.isfinite(value):
        raise ValueError(f"{key} must be a number, not {value!r:.40}")
    return float(value)


def _task_texts(entry: dict[str, Any]) -> tuple[str, ...]:
    tasks = entry.get("tasks") or ()
    return tuple(map(str, tasks)) if isinstance(tasks, list | tuple) else (str(tasks),)


class _Reader:
    def __init__(self, root: Path, info: Info, on_damage: OnDamage) -> None:
        self.root, self.info, self.on_damage = root, info, on_damage
        self.cameras = info.keys_of("video")

    @contextlib.contextmanager
    def surviving(self) -> Iterator[None]:
        try:
            yield
        except DamagedFileError as error:
            self.on_damage(error)

    def listed_tasks(self) -> dict[int, str]:
        file = "meta/tasks.jsonl"
        with reading(self.root, file):
            entries = read_lines(self.root, file, self.on_damage)
            return {whole_number(entry, "task_index"): str(entry["task"]) for entry in entries}

    def shared_tasks(self) -> dict[int, str]:
        """The loader takes a task by its position, and its text from the pandas index."""
        with reading(self.root, "meta/tasks.parquet") as path:
            table = pq.ParquetFile(path).read(use_threads=False)
            index = (table.schema.pandas_metadata or {}).get("index_columns", [])
            if not index or not isinstance(index[0], str):
                cause = "the tasks' texts are not its pandas index, so the loader gives a number as each row's task"
                fix = "Rewrite it with pandas: read_parquet(file).set_index('task').to_parquet(file)."
                raise DamagedFileError(self.root, "meta/tasks.parquet", cause, fix)
            if table["task_index"].to_pylist() != list(range(len(table))):
                cause = "its task_index is not 0, 1, 2 and so on, and the loader takes a task by its position"
                fix = "Sort it by task_index, and number the tasks without gaps here and in the tables."
                raise DamagedFileError(self.root, "meta/tasks.parquet", cause, fix)
            return dict(enumerate(map(str, table[index[0]].to_pylist())))

    def listed_episodes(self) -> Iterator[Episode]:
        file, entries, start = "meta/episodes.jsonl", {}, 0
        with self.surviving(), reading(self.root, file):
            for entry in read_lines(self.root, file, self.on_damage):
                entries[whole_number(entry, "episode_index")] = whole_number(entry, "length"), _task_texts(entry)
        chunk_size = 1000
        with self.surviving(), reading(self.root, INFO):
            if (declared := whole_number(self.info.declared, "chunks_size")) < 1:
                raise ValueError("chunks_size must be positive")
            chunk_size = declared
        for index, (length, tasks) in sorted(entries.items()):
            place = {"episode_chunk": index // chunk_size, "episode_index": index}
            files = {camera: self._file("video_path", video_key=camera, **place) for camera in self.cameras}
            videos = {camera: Span(video, 0.0, length / self.info.fps) for camera, video in files.items() if video}
            yield Episode(index, length, start, start + length, tasks, self._file("data_path", **place), videos, file)
            start += length

    def shared_episodes(self) -> Iterator[Episode]:
        paths = sorted((self.root / "meta/episodes").glob("*/*.parquet"))
        files = [path.relative_to(self.root).as_posix() for path in paths]
        for file in files or ["meta/episodes/chunk-000/file-000.parquet"]:
            with self.surviving(), reading(self.root, file) as path:
                table = pq.ParquetFile(path)
                columns = [name for name in table.schema_arrow.names if not name.startswith("stats/")]
                for entry in table.read(columns, use_threads=False).to_pylist():
                    try:
                        yield self._shared_episode(entry, file)
                    except ValueError as error:
                        cause = f"episode {entry['episode_index']}: {error}"
                        self.on_damage(DamagedFileError(self.root, file, cause))

    def _shared_episode(self, entry: dict[str, Any], file: str) -> Episode:
        def place(prefix: str) -> dict[str, int]:
            return {key: whole_number(entry, f"{prefix}/{key}") for key in ("chunk_index", "file_index")}

        videos = {}
        for camera in self.cameras:
            prefix = f"videos/{camera}"
            if f"{prefix}/file_index" not in entry:
                cause = f"it declares the camera {camera}, which meta/episodes does not have"
                self.on_damage(
                    DamagedFileError(self.root, INFO, cause, "Remove that feature, or restore the episodes.")
                )
            elif video := self._file("video_path", video_key=camera, **place(prefix)):
                times = (_seconds(entry, f"{prefix}/{end}_timestamp") for end in ("from", "to"))
                videos[camera] = Span(video, *times)
        index, length, start, stop = (
            whole_number(entry, key) for key in ("episode_index", "length", "dataset_from_index", "dataset_to_index")
        )
        table = self._file("data_path", **place("data"))
        return Episode(index, length, start, stop, _task_texts(entry), table, videos, file)

    def _file(self, key: str, **fields: object) -> str:
        """Links are not resolved: those of a Hugging Face cache all lead out of the folder."""
        template = self.info.declared.get(key)
        cause = f"{key} is no template for a file's name: {template!r:.100}"
        if isinstance(template, str) and _TEMPLATE.fullmatch(template):
            with contextlib.suppress(LookupError, ValueError):
                file = template.format(**fields)
                parts = [part for part in file.split("/") if part not in ("", ".")]
                if parts and not file.startswith("/") and ".." not in parts:
                    return "/".join(parts)
                cause = f"{key}, with the names that are put into it, leads outside the dataset's folder"
        self.on_damage(DamagedFileError(self.root, INFO, cause, f"Make {key} name the files inside the folder."))
        return ""
