"""Have workers scan each file once, and keep each file's scan until the file changes."""

import contextlib
import hashlib
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trajcache.lerobot.metadata import Metadata
from trajcache.lerobot.ranges import merged
from trajcache.lerobot.targets import AUDIT_FORMAT, stamp
from trajcache.progress import Progress
from trajcache.store.atomic import atomic_write, remove_abandoned
from trajcache.workers import Lost, Message, WorkerPool, worker_count

#: What a worker says of a file. One that could not be read has only `failure`, `fix` and `is_passing`.
Scan = dict[str, Any]

# A part costs the opening of its file, and the decoding of a GOP's start.
_MIN_PART_BYTES = 400_000
_MAX_PART_FRAMES = 100_000
_JOINED = (
    "times",
    "damaged",
    "unreachable",
    "unreachable_by_pyav",
    "keyframes",
    "reorders",
    "errors",
    "sizes",
    "images",
)
_AFTER_A_CRASH = "Audit again. If it happens again on this file, the loader is likely to do the same: replace the file."


@dataclass
class _File:
    kind: str
    name: str
    #: As the metadata has it. It only steers the sharing of work.
    frames: int
    size: int = 0
    inode: int = 0
    key: list[Any] = field(default_factory=list)
    parts: dict[int, Scan] = field(default_factory=dict)


@dataclass(frozen=True)
class Scanning:
    metadata: Metadata
    pieces: Path
    workers: int | None
    stall_seconds: float
    force: bool

    def run(self, wanted: dict[tuple[str, str], int]) -> Iterator[tuple[str, str, Scan]]:
        """`wanted` has the expected number of frames for each kind of scan and file. Yields kind, file and scan."""
        setup = self._setup()
        settings = hashlib.sha256(json.dumps({**setup, "root": None}).encode()).hexdigest()
        pending = {}
        for (kind, name), frames in wanted.items():
            file = _File(kind, name, max(frames, 0))
            with contextlib.suppress(OSError, ValueError):
                status = (self.metadata.root / name).stat()
                file.size, file.inode = status.st_size, status.st_ino
                file.key = [AUDIT_FORMAT, *stamp(status), kind != "video" and settings]
            if (kept := self._kept(file)) is None:
                pending[kind, name] = file
            else:
                yield kind, name, kept
        if pending:
            yield from self._scan(pending, setup)

    def _setup(self) -> Message:
        info, tasks = self.metadata.info, self.metadata.tasks
        return {
            "root": str(self.metadata.root.resolve()),
            "fps": info.fps,
            "is_cast": info.shares_files,
            "features": {key: [feature.dtype, feature.shape] for key, feature in info.features.items()},
            "images": info.keys_of("image"),
            "tasks": None if tasks is None else merged([index, index + 1] for index in tasks),
        }

    def _scan(self, files: dict[tuple[str, str], _File], setup: Message) -> Iterator[tuple[str, str, Scan]]:
        remove_abandoned(self.pieces)
        most = worker_count(len(files) + sum(file.size for file in files.values()) // _MIN_PART_BYTES, self.workers)
        tasks = list(_tasks(list(files.values()), most, self.metadata.info.fps))
        # All workers but one begin with frames. If the tables are few, only that one has to import pyarrow.
        tables = sum(task["kind"] == "table" for task in tasks)
        tasks[: tables + most - 1] = tasks[tables : tables + most - 1] + tasks[:tables]
        frames = sum(min(file.frames, file.size) for file in files.values())
        setups = [setup] * min(most, len(tasks))
        with (
            WorkerPool("trajcache.lerobot.audit.worker", setups, stall_seconds=self.stall_seconds) as pool,
            Progress("Decoding", frames, "frames") as progress,
        ):
            for task, result in pool.run_surviving(tasks, progress.advance):
                file = files[task["kind"], task["file"]]
                if isinstance(result, Lost):
                    failure = f"the process that read it {result.fate}"
                    result = {"failure": failure, "fix": _AFTER_A_CRASH, "is_passing": True}
                file.parts[task["part"]] = result
                if len(file.parts) == task["parts"]:
                    scan = _joined([file.parts.pop(part) for part in range(task["parts"])])
                    self._keep(file, scan)
                    yield file.kind, file.name, scan

    def _piece(self, file: _File) -> Path:
        """Not named by the dataset's folder, so that it still serves when that is moved."""
        name = hashlib.sha256(repr((file.kind, file.inode, file.name)).encode()).hexdigest()
        return self.pieces / f"{name[:32]}.json"

    def _kept(self, file: _File) -> Scan | None:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            piece = json.loads(self._piece(file).read_bytes())
            if file.key and piece["key"] == file.key and not self.force:
                return dict(piece["scan"])
        return None

    def _keep(self, file: _File, scan: Scan) -> None:
        if scan.get("is_passing"):
            self._piece(file).unlink(missing_ok=True)
        elif file.key:
            with atomic_write(self._piece(file), durable=False) as piece:
                piece.write(json.dumps({"key": file.key, "scan": scan}).encode())


def _tasks(files: list[_File], workers: int, fps: float) -> Iterator[Message]:
    """Parts shrink as the work runs out, so that all workers finish together however few and large the files are."""
    left = sum(file.size for file in files)
    for file in sorted(files, key=lambda file: (file.kind != "table", -file.size)):
        frames = min(file.frames, file.size)
        # Where each part ends, as a share of the file.
        cuts: list[float] = []
        done = 0.0
        while file.kind != "table" and frames:
            part = max((left - done) / (2 * workers), _MIN_PART_BYTES) if workers > 1 else math.inf
            done += min(part, file.size * _MAX_PART_FRAMES / frames)
            if done > file.size - _MIN_PART_BYTES / 2:
                break
            cuts.append(done / file.size)
        left -= file.size
        if file.kind == "images":
            cuts = cuts[: 2 * workers - 1]
        edges = [None, *(round(cut * frames) / fps for cut in cuts), None]
        for number in range(len(cuts) + 1):
            place = {"part": number, "parts": len(cuts) + 1, "start": edges[number], "stop": edges[number + 1]}
            yield {"kind": file.kind, "file": file.name, **place}


def _joined(parts: list[Scan]) -> Scan:
    if failed := [part for part in parts if "failure" in part]:
        return failed[0]
    return parts[0] | {key: [item for part in parts for item in part[key]] for key in _JOINED if key in parts[0]}
