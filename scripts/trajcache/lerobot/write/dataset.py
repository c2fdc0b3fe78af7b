"""Threads encode the cameras ahead, a part of an episode each. One thread files the parts in order."""

import collections
import contextlib
import functools
import itertools
import json
import math
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from trajcache.episode import Episode, Rows
from trajcache.errors import TrajcacheError
from trajcache.lerobot.write import statistics
from trajcache.lerobot.write.cameras import MIN_VIDEO_SIDE, Encoded, encode_images, encode_video
from trajcache.lerobot.write.files import Tables, Videos
from trajcache.lerobot.write.meta import Meta

# Of raw frames. What is held is their encoding: about half of this for images, and a fiftieth for video.
_IMAGE_PART_BYTES, _VIDEO_PART_BYTES = 32 << 20, 256 << 20
# Later than this, a float32 timestamp can miss its frame by more than the loader allows.
_MAX_VIDEO_SECONDS = 2048


def write_dataset(
    episodes: Sequence[Episode],
    tasks: Sequence[str],
    folder: Path,
    *,
    fps: int,
    as_video: bool,
    threads: int = 1,
    on_progress: Callable[[int], None] = lambda rows: None,
) -> None:
    """Fill the empty `folder`. All episodes have the same columns, which name the features. `tasks` has their texts."""
    _check(episodes, fps, as_video)
    folder = folder.absolute()  # Or Arrow and FFmpeg would take a name with a colon for a URL.
    cameras = episodes[0].streams
    frame_bytes = max((math.prod(column.shape) for column in cameras.values()), default=1)
    part_rows = max(1, (_VIDEO_PART_BYTES if as_video else _IMAGE_PART_BYTES) // frame_bytes)
    encode = functools.partial(encode_video, fps=fps) if as_video else encode_images
    jobs = (
        functools.partial(encode, episode, camera, rows)
        for episode in episodes
        for rows in _parts(episode.length, part_rows)
        for camera in cameras
    )
    with contextlib.ExitStack() as stack:
        pool = ThreadPoolExecutor(threads)
        stack.callback(pool.shutdown, cancel_futures=True)
        encoded = _in_order(pool, jobs, ahead=2 * threads + len(cameras))
        spool = statistics.Spool(stack.enter_context(tempfile.TemporaryFile(dir=folder)))
        tables = stack.enter_context(contextlib.closing(Tables(folder)))
        videos = {
            name: stack.enter_context(contextlib.closing(Videos(folder, name, fps))) for name in cameras if as_video
        }
        meta, task_indices = Meta(folder), {task: index for index, task in enumerate(dict.fromkeys(tasks))}
        histograms = {camera: np.zeros((3, 256), np.int64) for camera in cameras}

        for episode, task in zip(episodes, tasks, strict=True):
            arrays = _arrays(episode, meta, task_indices[task], fps)
            spool.add(arrays)
            places: dict[str, Any] = {}
            own = {camera: np.zeros((3, 256), np.int64) for camera in cameras}
            for rows in _parts(episode.length, part_rows):
                parts = {camera: next(encoded) for camera in cameras}
                images = {} if as_video else {camera: part.files for camera, part in parts.items()}
                table = _table({name: values[rows.start : rows.stop] for name, values in arrays.items()}, images)
                if not places:
                    scale = math.ceil(episode.length / len(rows))
                    places["data"] = tables.start_episode(episode.length, table.nbytes * scale)
                    for camera, video in videos.items():
                        size = len(parts[camera].files[0]) * scale
                        places[f"videos/{camera}"] = video.start_episode(episode.length, size)
                tables.append(table)
                for camera, part in parts.items():
                    if as_video:
                        videos[camera].append(part.files[0])
                    own[camera] += part.histogram
                    histograms[camera] += part.histogram
                on_progress(len(rows))
            of_arrays = {name: statistics.of_rows(values) for name, values in arrays.items()}
            meta.add(episode.length, task, places, of_arrays | _of_cameras(own, episode.length))

        overall = spool.statistics() | _of_cameras(histograms, meta.rows)
        meta.finish(episodes[0].columns, list(task_indices), overall, fps=fps, as_video=as_video)


def _parts(length: int, most: int) -> list[range]:
    count = math.ceil(length / most)
    return [range(length * part // count, length * (part + 1) // count) for part in range(count)]


def _in_order(pool: Executor, jobs: Iterator[Callable[[], Encoded]], ahead: int) -> Iterator[Encoded]:
    pending = collections.deque(map(pool.submit, itertools.islice(jobs, ahead)))
    while pending:
        pending.extend(map(pool.submit, itertools.islice(jobs, 1)))
        yield pending.popleft().result()


def _of_cameras(histograms: Mapping[str, Rows], frames: int) -> dict[str, statistics.Statistics]:
    return {camera: statistics.of_histogram(histogram, frames) for camera, histogram in histograms.items()}


def _arrays(episode: Episode, meta: Meta, task_index: int, fps: int) -> dict[str, Rows]:
    arrays, steps = episode.read(), np.arange(episode.length, dtype=np.int64)
    for name, values in arrays.items():
        if len(bad := np.argwhere(~np.isfinite(values))):
            raise TrajcacheError(
                f"{episode.source}: {name} is NaN or infinite at step {bad[0, 0]}, which would ruin training. "
                "Correct the episode, or leave it out."
            )
    return arrays | {
        "timestamp": (steps / fps).astype(np.float32),
        "frame_index": steps,
        "episode_index": np.full_like(steps, meta.episodes),
        "index": meta.rows + steps,
        "task_index": np.full_like(steps, task_index),
    }


def _table(arrays: Mapping[str, Rows], images: Mapping[str, list[bytes]]) -> Any:
    columns = {}
    for name, rows in arrays.items():
        flat, width = pa.array(rows.ravel()), rows.size // len(rows)
        # lerobot stores a vector of one number as that number.
        columns[name] = flat if width == 1 else pa.FixedSizeListArray.from_arrays(flat, width)
    for camera, files in images.items():
        fields = [pa.array(files, pa.binary()), pa.nulls(len(files), pa.string())]
        columns[camera] = pa.StructArray.from_arrays(fields, ["bytes", "path"])
    features = {camera: {"_type": "Image"} for camera in images}
    return pa.table(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})


def _check(episodes: Sequence[Episode], fps: int, as_video: bool) -> None:
    first = episodes[0]
    for name, column in first.columns.items():
        is_camera = column.is_image and column.dtype == np.uint8 and column.shape[2:] == (3,)
        if not (is_camera if name in first.streams else len(column.shape) == 1) or 0 in column.shape:
            raise TrajcacheError(
                f"{first.source}: {name} is {column}, and only vectors and uint8 RGB frames are written to a LeRobot "
                "dataset. Leave it out."
            )
        if as_video and is_camera and any(side < MIN_VIDEO_SIDE or side % 2 for side in column.shape[:2]):
            raise TrajcacheError(
                f"{first.source}: {name} is {column.shape[1]}×{column.shape[0]}, and a video needs even sides of "
                f"{MIN_VIDEO_SIDE} pixels or more. Choose the codec png."
            )
    longest = max(episodes, key=lambda episode: episode.length)
    if as_video and first.streams and longest.length > _MAX_VIDEO_SECONDS * fps:
        raise TrajcacheError(
            f"{longest.source}: at {fps} fps it lasts more than {_MAX_VIDEO_SECONDS} s, and lerobot would not find "
            "its later frames in a video. Choose a higher fps, or the codec png."
        )
