"""The numbered tables and videos that episodes share. An episode never spans two."""

import abc
import io
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import pyarrow.parquet as pq

FILES_IN_A_CHUNK = 1000
TABLE_MEGABYTES, VIDEO_MEGABYTES = 100, 200
TABLE_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
VIDEO_PATH = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"

# Past 1,024 s, lerobot up to 0.6.1 fails to find frames: it compares their times as float32.
_VIDEO_SECONDS = 1000


def place_of(number: int) -> dict[str, int]:
    return dict(zip(("chunk_index", "file_index"), divmod(number, FILES_IN_A_CHUNK), strict=True))


class _Series(abc.ABC):
    def __init__(self, folder: Path, template: str, megabytes: int) -> None:
        self._folder, self._template, self._limit = folder, template, megabytes * 2**20
        self._number, self._rows = 0, 0
        self._file: Any = None

    @property
    def _path(self) -> Path:
        return self._folder / self._template.format(**place_of(self._number))

    def start_episode(self, length: int, size: int) -> dict[str, Any]:
        """Return where an episode of about `size` bytes will be."""
        if self._file is not None and self._is_full(length, size):
            self.close()
            self._number, self._rows = self._number + 1, 0
        self._path.parent.mkdir(parents=True, exist_ok=True)
        return place_of(self._number)

    @abc.abstractmethod
    def _is_full(self, length: int, size: int) -> bool: ...

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            file.close()


class Tables(_Series):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, TABLE_PATH, TABLE_MEGABYTES)

    def _is_full(self, length: int, size: int) -> bool:
        return self._path.stat().st_size + size > self._limit

    def append(self, table: Any) -> None:
        if self._file is None:
            self._file = pq.ParquetWriter(self._path, table.schema, write_page_checksum=True)
        self._file.write_table(table, row_group_size=len(table))


class Videos(_Series):
    def __init__(self, folder: Path, camera: str, fps: int) -> None:
        super().__init__(folder, VIDEO_PATH.replace("{video_key}", camera), VIDEO_MEGABYTES)
        self._fps, self._bytes = fps, 0

    def start_episode(self, length: int, size: int) -> dict[str, Any]:
        place = super().start_episode(length, size)
        return place | {"from_timestamp": self._rows / self._fps, "to_timestamp": (self._rows + length) / self._fps}

    def _is_full(self, length: int, size: int) -> bool:
        return self._bytes + size > self._limit or self._rows + length > _VIDEO_SECONDS * self._fps

    def append(self, video: bytes) -> None:
        """Copy the packets of an mp4. In AV1 each is one frame, in the order of showing."""
        with av.open(io.BytesIO(video), "r") as source:
            if self._file is None:
                self._file = av.open(str(self._path), "w", options={"movflags": "faststart"})
                self._file.add_stream_from_template(source.streams.video[0], opaque=True)
                self._bytes = 0
            for packet in source.demux():
                if packet.size:
                    packet.stream, packet.time_base = self._file.streams[0], Fraction(1, self._fps)
                    packet.pts = packet.dts = self._rows
                    packet.duration = 1
                    self._file.mux(packet)
                    self._rows += 1
        self._bytes += len(video)
