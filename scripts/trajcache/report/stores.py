"""A zarr store in Diffusion Policy's layout."""

import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray

from trajcache.load.reader import damaged
from trajcache.report.charts import action_ranges, histogram
from trajcache.report.pictures import Strip, tile
from trajcache.report.view import CAMERAS, ROWS, STEPS, View, episodes_for, spread

_CHUNKS = 200


def view_store(path: Path) -> View:
    root: Any = zarr.open_group(str(path), mode="r")
    arrays, ends = dict(sorted(root["data"].arrays())), root["meta/episode_ends"][:]
    lengths = np.diff(ends, prepend=0)
    view = View({"Steps": int(lengths.sum()), "Episodes": len(ends)})
    view.histograms.append(histogram("Episode length", lengths))

    cameras = [name for name, array in arrays.items() if array.ndim == 4 and array.dtype == np.uint8]
    cameras = [cameras[number] for number in view.choose(CAMERAS, len(cameras), "Frames are from {} cameras")]
    for episode in view.choose(episodes_for(len(cameras)), len(ends) * bool(cameras), "Frames are from {} episodes"):
        length = int(lengths[episode])
        steps = spread(STEPS, length)
        for camera in cameras:
            frames = _frames(path, arrays[camera], [int(ends[episode]) - length + step for step in steps])
            view.strips.append(Strip(f"Episode {episode}", f"{camera}, {length:,} steps", [*map(tile, steps, frames)]))

    if (actions := arrays.get("action")) is not None and len(ends):
        size = actions.chunks[0]
        wanted = min(_CHUNKS, math.ceil(ROWS / size))
        chunks = view.choose(wanted, math.ceil(actions.shape[0] / size), "Actions are from {} chunks")
        view.actions = action_ranges(np.concatenate([_chunk(path, actions, number) for number in chunks]))
    return view


def _frames(path: Path, array: Any, rows: Sequence[int]) -> Iterator[NDArray[Any]]:
    size = array.chunks[0]
    for number, of_chunk in itertools.groupby(rows, lambda row: row // size):
        frames = _chunk(path, array, number)[[row % size for row in of_chunk]]
        yield from frames if array.shape[-1] in (1, 3, 4) else np.moveaxis(frames, 1, -1)


def _chunk(path: Path, array: Any, number: int) -> NDArray[Any]:
    file = Path(array.path, array.metadata.encode_chunk_key((number, *[0] * (array.ndim - 1))))
    if not (path / file).is_file():  # zarr would fill in for it.
        raise damaged(path, f"{file} is missing")
    return np.asarray(array.blocks[number])
