"""RoboTwin 2.0 and XPolicyLab: an HDF5 file for each episode."""

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import h5py
import numpy as np

from trajcache.episode import Column, Episode, Rows
from trajcache.errors import TrajcacheError
from trajcache.robotwin.checks import CHOICE_ADVICE, REPLACE_ADVICE, changed, first_column, require_finite
from trajcache.robotwin.images import decode_jpeg, resize
from trajcache.robotwin.layouts import Recording
from trajcache.robotwin.streams import Stream

MAX_STEPS = 1_000_000

_XPOLICYLAB_SIZE = (240, 320)
_ROWS_AT_ONCE = 16


@dataclass(frozen=True)
class _Scheme:
    #: The datasets that each vector joins side by side.
    vectors: Mapping[str, Sequence[str]]
    streams: Mapping[str, Stream]
    is_xpolicylab: bool

    def key(self, name: str) -> str:
        return "/".join(self.streams[name].xpolicylab_key if self.is_xpolicylab else self.streams[name].native_key)

    @property
    def shift(self) -> int:
        """2.0 records only positions: a step's action is the next position, so the last row starts no step."""
        return 0 if self.is_xpolicylab else 1


def read_native(recordings: Sequence[Recording], streams: Sequence[Stream]) -> list[Episode]:
    vectors = dict.fromkeys(("state", "action"), ("joint_action/vector",))
    return _read(recordings, _Scheme(vectors, {stream.name: stream for stream in streams}, is_xpolicylab=False))


def read_xpolicylab(recordings: Sequence[Recording], streams: Sequence[Stream], action_type: str) -> list[Episode]:
    with _opened(recordings[0].path) as file:
        groups = [file.get("state"), file.get("action")]
        recorded = {name for group in groups if isinstance(group, h5py.Group) for name in group}
    sides = ("left_", "right_") if any(name.startswith(("left_", "right_")) for name in recorded) else ("",)
    # For one arm, XPolicyLab's converter reads joint_states, and its documentation says arm_joint_states.
    arm = "ee_poses" if action_type == "ee" else "joint_states" if "joint_states" in recorded else "arm_joint_states"
    parts = [side + part for side in sides for part in (arm, "ee_joint_states")]
    vectors = {group: [f"{group}/{part}" for part in parts] for group in ("state", "action")}
    return _read(recordings, _Scheme(vectors, {stream.name: stream for stream in streams}, is_xpolicylab=True))


def _read(recordings: Sequence[Recording], scheme: _Scheme) -> list[Episode]:
    episodes = []
    first: dict[str, Column] = {}
    for path in (recording.path for recording in recordings):
        with _opened(path) as file:
            length, stored = _describe(file, path, scheme)
        for key, column in stored.items():
            if column != first.setdefault(key, column):
                raise changed(f"{path}: {key}", column, first[key])
        arrays = {
            name: Column((sum(stored[key].shape[0] for key in keys),), np.dtype(np.float32))
            for name, keys in scheme.vectors.items()
        }
        streams = {name: stored[scheme.key(name)] for name in scheme.streams}
        for name, column in streams.items():
            if column.is_image and scheme.is_xpolicylab:
                streams[name] = replace(column, shape=(*_XPOLICYLAB_SIZE, 3))
        episodes.append(Episode(path, length, arrays, streams, functools.partial(_read_into, path, scheme, first)))
    return episodes


def _describe(file: Any, path: str, scheme: _Scheme) -> tuple[int, dict[str, Column]]:
    """The episode's length, and what a row of each wanted dataset holds."""
    vector_keys = [key for keys in scheme.vectors.values() for key in keys]
    datasets = {key: _dataset(file, path, key) for key in [*vector_keys, *map(scheme.key, scheme.streams)]}
    rows = len(datasets[vector_keys[0]])
    if not scheme.shift < rows <= MAX_STEPS:
        cause = f"more than the limit of {MAX_STEPS:,}" if rows > MAX_STEPS else "so the episode is empty"
        raise TrajcacheError(f"{path}: {vector_keys[0]} has {rows} rows, {cause}. {REPLACE_ADVICE}")
    for key, dataset in datasets.items():
        if len(dataset) != rows:
            raise TrajcacheError(
                f"{path}: {key} has {len(dataset)} rows, but {vector_keys[0]} has {rows}. {REPLACE_ADVICE}"
            )
    stored = {key: Column(dataset.shape[1:], dataset.dtype) for key, dataset in datasets.items()}
    for key in vector_keys:
        stored[key] = Column(first_column(f"{path}: {key}", stored[key], axes=(1,)).shape, np.dtype(np.float32))
    for name, stream in scheme.streams.items():
        key = scheme.key(name)
        is_encoded = stream.kind == "rgb" and datasets[key].ndim <= 2
        row = _frame(datasets[key][0], f"{path}: {key}[0]") if is_encoded else stored[key]
        stored[key] = stream.column(f"{path}: {key}", row)
        if stored[key].is_image and row.dtype != np.uint8:
            raise TrajcacheError(f"{path}: {key} holds {row.dtype}, not JPEGs or uint8 pixels. {REPLACE_ADVICE}")
    return rows - scheme.shift, stored


def _read_into(
    path: str, scheme: _Scheme, stored: Mapping[str, Column], start: int, buffers: Mapping[str, Rows]
) -> None:
    with _opened(path) as file:
        for name, buffer in buffers.items():
            if name in scheme.vectors:
                _read_vector(file, path, scheme.vectors[name], start + (name == "action") * scheme.shift, buffer)
            elif stored[key := scheme.key(name)].is_image:
                _read_frames(_dataset(file, path, key), f"{path}: {key}", stored[key], start, buffer)
            else:
                dataset = _dataset(file, path, key)
                for offset in range(0, len(buffer), _ROWS_AT_ONCE):
                    part = buffer[offset : offset + _ROWS_AT_ONCE]
                    part[:] = dataset[start + offset : start + offset + len(part)]


def _read_vector(file: Any, path: str, keys: Sequence[str], start: int, buffer: Rows) -> None:
    parts = []
    for key in keys:
        with np.errstate(over="ignore"):
            parts.append(_dataset(file, path, key)[start : start + len(buffer)].astype(np.float32))
        require_finite(parts[-1], [f"{path}: {key}[{start + row}]" for row in range(len(buffer))])
    buffer[:] = np.concatenate(parts, axis=1)


def _read_frames(dataset: Any, place: str, first: Column, start: int, buffer: Rows) -> None:
    stop = start + len(buffer)
    for batch in range(start, stop, _ROWS_AT_ONCE):
        for row, stored in enumerate(dataset[batch : min(batch + _ROWS_AT_ONCE, stop)], batch):
            pixels = _frame(stored, f"{place}[{row}]")
            if pixels.shape != first.shape:
                raise changed(f"{place}[{row}]", pixels, first)
            buffer[row - start] = resize(pixels, buffer.shape[1], buffer.shape[2])


def _frame(stored: Any, place: str) -> Rows:
    if isinstance(stored, np.ndarray) and stored.ndim == 3:
        return stored
    try:
        return decode_jpeg(bytes(memoryview(stored)))
    except (ValueError, TypeError) as error:
        raise TrajcacheError(f"{place} is not a whole JPEG image: {error}. {REPLACE_ADVICE}") from None


def _dataset(file: Any, path: str, key: str) -> Any:
    node = file
    for part in key.split("/"):
        if not isinstance(node, h5py.Group) or part not in node:
            present = ", ".join(node) if isinstance(node, h5py.Group) and len(node) else "no keys"
            missing = f"{node.name}/{part}".lstrip("/")
            raise TrajcacheError(f"{path}: has no {missing} (there: {present:.300}). {CHOICE_ADVICE}")
        node = node[part]
    if not isinstance(node, h5py.Dataset) or not node.shape:
        raise TrajcacheError(f"{path}: {key} is not an array with a row for each step. {REPLACE_ADVICE}")
    return node


@contextlib.contextmanager
def _opened(path: str) -> Iterator[Any]:
    try:
        with h5py.File(path, "r", locking=False) as file:  # Network file systems often refuse locks.
            yield file
    except (OSError, KeyError, RuntimeError, ValueError, TypeError) as error:  # h5py raises all these for damage.
        raise TrajcacheError(f"{path}: cannot be read as HDF5: {error}. {REPLACE_ADVICE}") from None
