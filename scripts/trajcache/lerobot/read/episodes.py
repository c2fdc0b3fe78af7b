"""A dataset's features as lazy episodes. Audit it first: this trusts what the audit checks."""

import functools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from trajcache.episode import Column, Episode, Rows
from trajcache.lerobot.info import DamagedFileError, Info, reading
from trajcache.lerobot.metadata import Episode as Entry
from trajcache.lerobot.metadata import Metadata, table_files
from trajcache.lerobot.parquet import is_list, open_table, read_runs, value_type
from trajcache.lerobot.read.frames import image_pixels, video_pixels
from trajcache.lerobot.read.tables import TableReader

_NUMBERS = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)")


@dataclass(frozen=True)
class _Place:
    entry: Entry
    table: str
    first_row: int


def cameras_of(info: Info) -> list[str]:
    """Without depth maps, which the loader turns into distances."""
    return [key for key in (*info.keys_of("video"), *info.keys_of("image")) if not info.features[key].is_depth]


def read_episodes(metadata: Metadata, entries: Sequence[Entry], cameras: Sequence[str]) -> list[Episode]:
    """Each has those `cameras`, and every feature of numbers that the tables hold."""
    places = list(_places(metadata, entries))
    reader = _Reader(metadata, places[0], cameras)
    return [
        Episode(
            f"{metadata.root}: episode {place.entry.index}",
            place.entry.length,
            reader.arrays,
            reader.streams,
            functools.partial(reader.read_into, place),
        )
        for place in places
    ]


def _places(metadata: Metadata, entries: Sequence[Entry]) -> Iterator[_Place]:
    """The loader goes by the tables' own rows, not by the table that an entry names."""
    runs = {}
    for file in table_files(metadata.root, metadata.info):
        with reading(metadata.root, file) as path:
            row = 0
            for index, run in read_runs(open_table(path), ["episode_index"]):
                runs[index, len(run["episode_index"])] = file, row
                row += len(run["episode_index"])
    for entry in entries:
        if (entry.index, entry.length) not in runs:
            cause = f"no table holds the {entry.length} rows of episode {entry.index} in one piece"
            raise DamagedFileError(metadata.root, entry.listed_in, cause, "Write them to one table.")
        yield _Place(entry, *runs[entry.index, entry.length])


class _Reader:
    def __init__(self, metadata: Metadata, first: _Place, cameras: Sequence[str]) -> None:
        self._root = root = metadata.root
        with reading(root, first.table) as path:
            stored = {field.name: value_type(field.type) for field in open_table(path).schema_arrow}
        self.arrays = {
            key: Column(feature.shape, _dtype(metadata.info, feature.dtype, stored[key]))
            for key, feature in metadata.info.features.items()
            if _NUMBERS.fullmatch(feature.dtype) and key in stored and 0 not in feature.shape
        }
        self._numbers, self._times = TableReader(root, list(self.arrays)), TableReader(root, ["timestamp"])
        self._images = {key: TableReader(root, [key]) for key in cameras if key not in first.entry.videos}
        self.streams = {}
        for camera in cameras:  # info.json has the channels first, last or wrong.
            ((_, _, pixels),) = self._frames(first, camera, 0, 1)
            self.streams[camera] = Column(pixels.shape, pixels.dtype, is_image=True)

    def read_into(self, place: _Place, start: int, buffers: Mapping[str, Rows]) -> None:
        stop = start + len(next(iter(buffers.values())))
        if names := [name for name in buffers if name in self.arrays]:
            table = self._numbers.read(place.table, place.first_row + start, place.first_row + stop)
            with reading(self._root, place.table):
                for name in names:
                    buffers[name][:] = _values(table, name, self.arrays[name].shape)
        for camera in (name for name in buffers if name in self.streams):
            for file, row, pixels in self._frames(place, camera, start, stop):
                if (found := Column(pixels.shape, pixels.dtype, is_image=True)) != self.streams[camera]:
                    cause = f"a frame of {camera} is {found}, but the first is {self.streams[camera]}"
                    raise DamagedFileError(self._root, file, cause, "Give all its frames one size, or leave it out.")
                buffers[camera][row] = pixels

    def _frames(self, place: _Place, camera: str, start: int, stop: int) -> Iterator[tuple[str, int, Rows]]:
        rows = place.table, place.first_row + start, place.first_row + stop
        if span := place.entry.videos.get(camera):
            with reading(self._root, span.file) as path:
                # The loader makes a float32 of a timestamp, whatever the table holds.
                times = _values(self._times.read(*rows), "timestamp", ()).astype(np.float32).astype(np.float64)
                yield from ((span.file, row, pixels) for row, pixels in video_pixels(path, span.start + times))
        else:
            with reading(self._root, place.table):
                for row, image in enumerate(self._images[camera].read(*rows)[camera]):
                    yield place.table, row, image_pixels(image.as_py())


def _dtype(info: Info, declared: str, stored: Any) -> np.dtype[Any]:
    """The loader of v2 does not cast: a wrong declaration must not round or wrap the values that it serves."""
    is_cast = info.shares_files or declared.startswith("float")
    return np.dtype(declared if is_cast else pa.array([], stored).to_numpy(zero_copy_only=False).dtype)


def _values(table: Any, name: str, shape: tuple[int, ...]) -> Rows:
    values = table[name].combine_chunks()
    values = getattr(values, "storage", values)
    while is_list(values.type):
        values = values.flatten()
    if values.null_count or len(values) != len(table) * math.prod(shape):
        raise ValueError(f"some rows of {name} are not numbers of shape {list(shape)}")
    return np.asarray(values.to_numpy(zero_copy_only=False)).reshape(len(table), *shape)
