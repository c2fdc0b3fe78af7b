"""Write episodes as the zarr store that Diffusion Policy's ReplayBuffer reads.

    data/NAME           the episodes' rows, end to end; images with their channels first
    meta/episode_ends   where each episode stops

zarr writes the description of the arrays. The chunks are compressed here, straight from the buffer that the episodes
are read into: zarr would copy each of them several times.
"""

import bisect
import itertools
import math
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numcodecs import Blosc

from trajcache.episode import Column, Episode, Rows
from trajcache.errors import TrajcacheError
from trajcache.store.atomic import start_sync

#: Blosc's own limit is just above.
MAX_CHUNK_BYTES = 2_000_000_000

# In blocks this large zstd sees earlier frames, and its fastest level is both faster and smaller than in Blosc's own.
_COMPRESSOR = Blosc("zstd", clevel=1, shuffle=Blosc.SHUFFLE, blocksize=1 << 22)


def write_zarr(
    episodes: Sequence[Episode],
    folder: Path,
    *,
    chunk_length: int = 100,
    threads: int = 1,
    on_progress: Callable[[int], None] = lambda rows: None,
) -> None:
    """Fill the empty `folder`. Each thread holds one chunk of one stream, and its compressed copy."""
    writer = _ChunkWriter(episodes, folder, chunk_length)
    first = episodes[0]
    # The small arrays go along with a stream: both may be in the same files.
    groups = [[name] for name in first.streams] or [[]]
    groups[0] += first.arrays
    rows = writer.ends[-1]
    pool = ThreadPoolExecutor(threads)
    try:
        chunks = [
            (start, [pool.submit(writer.write, start, names) for names in groups])
            for start in range(0, rows, chunk_length)
        ]
        described = pool.submit(_describe, folder, first.columns, writer.ends, chunk_length)
        for start, parts in chunks:  # In order, so that the error is always that of the first bad chunk.
            for part in parts:
                part.result()
            on_progress(min(chunk_length, rows - start))
        described.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _stored_shape(column: Column) -> tuple[int, ...]:
    return (column.shape[-1], *column.shape[:-1]) if column.is_image else column.shape


class _ChunkWriter:
    def __init__(self, episodes: Sequence[Episode], folder: Path, chunk_length: int) -> None:
        _check(episodes, chunk_length)
        self._episodes, self._folder, self._chunk_length = episodes, folder / "data", chunk_length
        self._columns = episodes[0].columns
        self._thread = threading.local()
        self.ends = list(itertools.accumulate(episode.length for episode in episodes))
        for name in self._columns:
            (self._folder / name).mkdir(parents=True)

    def write(self, start: int, names: Sequence[str]) -> None:
        chunks = {name: self._empty_chunk(name) for name in names}
        views = {
            name: np.moveaxis(chunk, 1, -1) if self._columns[name].is_image else chunk for name, chunk in chunks.items()
        }
        row, stop = start, min(start + self._chunk_length, self.ends[-1])
        while row < stop:
            number = bisect.bisect_right(self.ends, row)
            episode, until = self._episodes[number], min(stop, self.ends[number])
            parts = {name: view[row - start : until - start] for name, view in views.items()}
            episode.read_into(row - (self.ends[number] - episode.length), parts)
            row = until
        for name, chunk in chunks.items():
            chunk[stop - start :] = 0  # The last chunk is stored at full length too.
            key = str(start // self._chunk_length) + ".0" * (chunk.ndim - 1)
            with (self._folder / name / key).open("wb") as file:
                file.write(_COMPRESSOR.encode(chunk))
                start_sync(file)

    def _empty_chunk(self, name: str) -> Rows:
        column = self._columns[name]
        shape = (self._chunk_length, *_stored_shape(column))
        if name not in self._episodes[0].streams:
            return np.empty(shape, column.dtype)
        # Fresh pages cost as much as filling them, so a thread keeps one buffer for all its streams.
        size = _chunk_bytes(column, self._chunk_length)
        if len(getattr(self._thread, "buffer", ())) < size:
            self._thread.buffer = np.empty(size, np.uint8)
        return np.ndarray(shape, column.dtype, self._thread.buffer)


def _chunk_bytes(column: Column, chunk_length: int) -> int:
    return chunk_length * math.prod(column.shape) * column.dtype.itemsize


def _check(episodes: Sequence[Episode], chunk_length: int) -> None:
    if not episodes:
        raise TrajcacheError("a zarr store needs at least one episode.")
    first = episodes[0]
    for name, column in first.columns.items():
        if name in ("", ".", "..") or name.startswith(".z") or set(name) & set("/\\\0") or 0 in column.shape:
            raise TrajcacheError(f"{first.source}: {name!r}, {column}, cannot be an array of a zarr store.")
        if _chunk_bytes(column, chunk_length) > MAX_CHUNK_BYTES:
            raise TrajcacheError(
                f"{first.source}: {chunk_length} rows of {name}, {column}, are more than the "
                f"{MAX_CHUNK_BYTES / 1e9:g} GB that a chunk can hold. Choose a smaller chunk_length."
            )
    for episode in episodes:
        if episode.length < 1:
            raise TrajcacheError(f"{episode.source}: the episode is empty. Leave it out.")
        for name in first.columns | episode.columns:
            if (found := episode.columns.get(name)) != (expected := first.columns.get(name)):
                raise TrajcacheError(
                    f"{episode.source}: {name} is {found or 'missing'}, but in {first.source} it is "
                    f"{expected or 'missing'}. All episodes of a store must hold the same."
                )


def _describe(folder: Path, columns: Mapping[str, Column], ends: Sequence[int], chunk_length: int) -> None:
    import zarr  # Late, while the disk and the other threads are busy: it takes as long as hundreds of frames.

    root = zarr.create_group(folder, zarr_format=2)
    data, meta = root.create_group("data"), root.create_group("meta")
    for name, column in columns.items():
        shape = _stored_shape(column)
        data.create_array(
            name, shape=(ends[-1], *shape), chunks=(chunk_length, *shape), dtype=column.dtype, compressors=_COMPRESSOR
        )
    meta.create_array("episode_ends", data=np.array(ends, np.int64), compressors=_COMPRESSOR)
