"""A pixel cache as lazy episodes."""

import functools
import itertools
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from trajcache.episode import Column, Episode, Rows
from trajcache.errors import TrajcacheError
from trajcache.store.mapped import map_arrays

_REBUILD = "Build the pixel cache again."


def read_pixel_episodes(frames: Path, goals: Path, meta: Path) -> list[Episode]:
    """Each has the streams "frames" and "goals", and the arrays of `meta`: "action", and mostly "state"."""
    arrays, files = map_arrays(meta), {"frames": frames, "goals": goals}
    if missing := [name for name in ("action", "traj_id") if name not in arrays]:
        raise TrajcacheError(f"{meta}: has no array {missing[0]!r}. {_REBUILD}")
    ids = arrays.pop("traj_id")
    if ids.ndim != 1 or not len(ids):
        raise TrajcacheError(f"{meta}: traj_id has the shape {ids.shape}, not a number for each row. {_REBUILD}")
    stored = {name: (meta, array) for name, array in arrays.items()}
    stored |= {name: (path, map_arrays(path)[""]) for name, path in files.items()}
    for name, (path, array) in stored.items():
        if array.shape[:1] != ids.shape or array.dtype.kind not in "biuf":
            found = Column(array.shape, array.dtype)
            raise TrajcacheError(f"{path}: {name} is {found}, not numbers for traj_id's {len(ids)} rows. {_REBUILD}")
    columns = {name: Column(array.shape[1:], array.dtype, name in files) for name, (_, array) in stored.items()}
    small, large = ({name: columns[name] for name in names} for names in (arrays, files))

    def read_into(first: int, start: int, buffers: Mapping[str, Rows]) -> None:
        for name, buffer in buffers.items():
            # Mapped anew, so that the pages that were read do not stay in this process's memory.
            array = map_arrays(files[name])[""] if name in files else arrays[name]
            buffer[:] = array[first + start : first + start + len(buffer)]

    edges = [0, *(np.flatnonzero(ids[1:] != ids[:-1]) + 1).tolist(), len(ids)]
    return [
        Episode(f"{meta}: episode {ids[first]}", stop - first, small, large, functools.partial(read_into, first))
        for first, stop in itertools.pairwise(edges)
    ]
