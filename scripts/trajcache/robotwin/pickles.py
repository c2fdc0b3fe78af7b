"""RoboTwin 1.0: a folder for each episode, a pickle for each frame."""

import collections
import contextlib
import functools
import os
from collections.abc import Generator, Iterator, Mapping, Sequence

import numpy as np

from trajcache.episode import Column, Episode, Rows
from trajcache.errors import TrajcacheError
from trajcache.robotwin.checks import CHOICE_ADVICE, REPLACE_ADVICE, changed, first_column, require_finite
from trajcache.robotwin.layouts import Recording
from trajcache.robotwin.pickle_map import Key, MissingKeyError, PickleMap
from trajcache.robotwin.pickle_parser import PickleError
from trajcache.robotwin.streams import POINT_CLOUD, Stream

_VECTORS: dict[str, Key] = {"state": ("joint_action",), "action": ("joint_action",), "tcp_action": ("endpose",)}

# Files whose wanted parts the disk is fetching while one is read.
_FILES_AHEAD = 12
_CAN_ADVISE = hasattr(os, "posix_fadvise")


def read_pickles(recordings: Sequence[Recording], streams: Sequence[Stream]) -> list[Episode]:
    frames = _Frames(recordings[0].files[0], streams)
    return [
        Episode(
            recording.path,
            len(recording.files),
            frames.arrays,
            frames.streams,
            functools.partial(frames.read_into, recording.files),
        )
        for recording in recordings
    ]


class _Frames:
    """Reads frames that have the columns of the `first`."""

    def __init__(self, first: str, streams: Sequence[Stream]) -> None:
        self._keys = _VECTORS | {stream.name: stream.native_key for stream in streams}
        with _reading(first), open(first, "rb", buffering=0) as file:  # noqa: PTH123
            self._map = PickleMap(file.fileno())
            rows = {name: self._map.read(file.fileno(), key) for name, key in self._keys.items()}
        self.arrays = {
            name: Column(first_column(self._place(first, name), rows[name], axes=(1,)).shape, np.dtype(np.float32))
            for name in _VECTORS
        }
        self.streams = {
            stream.name: stream.column(self._place(first, stream.name), rows[stream.name]) for stream in streams
        }
        self._stored_dtypes = {name: column.dtype for name, column in self.streams.items() if name != POINT_CLOUD}
        if POINT_CLOUD in self.streams:  # This layout's converter for DP3 stores float32.
            self.streams[POINT_CLOUD] = Column(self.streams[POINT_CLOUD].shape, np.dtype(np.float32))
        self._columns = self.arrays | self.streams

    def read_into(self, files: Sequence[str], start: int, buffers: Mapping[str, Rows]) -> None:
        paths = files[start : start + len(next(iter(buffers.values())))]
        known = self._map
        ranges = known.ranges(self._keys[name] for name in buffers)
        with contextlib.closing(_prefetched(paths, ranges)) as descriptors, np.errstate(over="ignore"):
            for row, (path, descriptor) in enumerate(zip(paths, descriptors, strict=True)):
                with _reading(path):
                    if not known.fits(descriptor):
                        known = PickleMap(descriptor)
                    for name, buffer in buffers.items():
                        buffer[row] = self._checked(known.read(descriptor, self._keys[name]), path, name)
        for name in filter(buffers.__contains__, self.arrays):
            require_finite(buffers[name], [self._place(path, name) for path in paths])

    def _checked(self, value: Rows, path: str, name: str) -> Rows:
        column, dtype = self._columns[name], self._stored_dtypes.get(name)
        if value.shape != column.shape or (dtype is not None and value.dtype.newbyteorder("=") != dtype):
            raise changed(self._place(path, name), value, column)
        return value

    def _place(self, path: str, name: str) -> str:
        return f"{path}: {'/'.join(self._keys[name])}"


@contextlib.contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except PickleError as error:
        advice = CHOICE_ADVICE if isinstance(error, MissingKeyError) else REPLACE_ADVICE
        raise TrajcacheError(f"{path}: {error}. {advice}") from None
    except OSError as error:
        raise TrajcacheError(f"{path}: cannot be read: {error.strerror}.") from None


def _prefetched(paths: Sequence[str], ranges: Sequence[tuple[int, int]]) -> Generator[int, None, None]:
    """Open each file, having asked for its `ranges` a while before. The kernel's own guess would read most of it."""
    opened: collections.deque[int] = collections.deque()
    try:
        for step in range(len(paths) + _FILES_AHEAD):
            if step < len(paths):
                with _reading(paths[step]):
                    opened.append(os.open(paths[step], os.O_RDONLY))
                    for start, size in ranges if _CAN_ADVISE else ():
                        os.posix_fadvise(opened[-1], start, size, os.POSIX_FADV_WILLNEED)
            if step >= _FILES_AHEAD:
                yield opened[0]
                os.close(opened.popleft())
    finally:
        for descriptor in opened:
            os.close(descriptor)
