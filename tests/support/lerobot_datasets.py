"""Small LeRobot datasets, written without lerobot, and ways to edit any dataset."""

import io
import itertools
import json
import os
import shutil
from pathlib import Path

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

CAMERA = "observation.images.top"
FPS = 30
ENCODERS = {
    "av1": ("libsvtav1", {"g": "2", "preset": "12", "svtav1-params": "lp=1"}),
    "h264": ("libx264", {"g": "2", "preset": "veryfast"}),
    "h264-reordered": ("libx264", {"g": "8", "x264-params": "b-adapt=0:scenecut=0"}),
    "hevc": ("libx265", {"g": "8", "preset": "ultrafast", "x265-params": "log-level=0:open-gop=0:pools=1"}),
    "hevc-open": ("libx265", {"g": "4", "preset": "ultrafast", "x265-params": "log-level=0:pools=1"}),
}
_PATHS = {
    True: (
        "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
        "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
    ),
    False: (
        "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
        "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
    ),
}
_TASKS = ["pick it up", "put it down"]


def picture(row, size=64):
    """A texture that slides, so that each row has its own, and a frame is predicted from its neighbours."""
    texture = np.random.default_rng(0).integers(0, 256, (size // 4, 199, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    return np.ascontiguousarray(np.roll(texture, 3 * row, axis=1)[:, :size])


def write_video(path, rows, codec="h264", size=64, fps=FPS):
    os.environ["SVT_LOG"] = "1"
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream(ENCODERS[codec][0], fps, options=dict(ENCODERS[codec][1]))
        stream.width = stream.height = size
        for row in rows:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture(row, size))))
        container.mux(stream.encode())


def png(row, size=16):
    Image.fromarray(picture(row, size)).save(content := io.BytesIO(), "png")
    return {"bytes": content.getvalue(), "path": None}


def write_dataset(root, version="v3.0", lengths=(10, 14, 16, 12), camera="h264", per_file=2, success=None):
    """`camera` is a key of ENCODERS, "image" or None."""
    root, is_v3, has_video = Path(root), version == "v3.0", camera in ENCODERS
    (root / "meta").mkdir(parents=True)
    starts, per_file = [0, *itertools.accumulate(lengths)], per_file if is_v3 else 1
    features = {name: {"dtype": "float32", "shape": [3]} for name in ("observation.state", "action")}
    features |= {"timestamp": {"dtype": "float32", "shape": [1]}}
    features |= {
        name: {"dtype": "int64", "shape": [1]} for name in ("frame_index", "episode_index", "index", "task_index")
    }
    if camera:
        features[CAMERA] = (
            {"dtype": "video", "shape": [64, 64, 3]} if has_video else {"dtype": "image", "shape": [16, 16, 3]}
        )
    if success:
        features["is_success"] = {"dtype": "bool", "shape": [1]}
    entries = []
    for number, first in enumerate(range(0, len(lengths), per_file)):
        episodes = range(first, min(first + per_file, len(lengths)))
        place = {"chunk_index": number // 1000, "file_index": number % 1000}
        names = {**place, "episode_chunk": first // 1000, "episode_index": first, "video_key": CAMERA}
        table, video = (root / template.format(**names) for template in _PATHS[is_v3])
        table.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.concat_tables(_rows(e, starts[e], lengths[e], camera, success) for e in episodes), table)
        if has_video:
            write_video(video, range(starts[first], starts[episodes.stop]), camera)
        for e in episodes:
            entries.append({"episode_index": e, "tasks": [_TASKS[e % 2]], "length": lengths[e]})
            if is_v3:
                times = {
                    "from_timestamp": (starts[e] - starts[first]) / FPS,
                    "to_timestamp": (starts[e + 1] - starts[first]) / FPS,
                }
                entries[-1] |= {"dataset_from_index": starts[e], "dataset_to_index": starts[e + 1]}
                entries[-1] |= {f"data/{key}": value for key, value in place.items()}
                entries[-1] |= {f"videos/{CAMERA}/{key}": value for key, value in (place | times).items() if has_video}
    info = {"codebase_version": version, "fps": FPS, "features": features, "chunks_size": 1000}
    info |= {"total_episodes": len(lengths), "total_frames": starts[-1], "total_tasks": len(_TASKS)}
    (root / "meta/info.json").write_text(
        json.dumps(info | dict(zip(("data_path", "video_path"), _PATHS[is_v3], strict=True)))
    )
    _write_listings(root, version, entries)
    return root


def _rows(episode, start, length, camera, success):
    frames = np.arange(length)
    values = np.sin(np.arange(3 * start, 3 * (start + length), dtype=np.float32))
    columns = {name: pa.FixedSizeListArray.from_arrays(values, 3) for name in ("observation.state", "action")}
    columns |= {"timestamp": (frames / FPS).astype(np.float32), "frame_index": frames, "index": start + frames}
    columns |= {"episode_index": np.full(length, episode), "task_index": np.full(length, episode % 2)}
    if camera == "image":
        kind = pa.struct({"bytes": pa.binary(), "path": pa.string()})
        columns[CAMERA] = pa.array([png(start + frame) for frame in frames], kind)
    if success:
        columns["is_success"] = (frames == length - 1) & success[episode]
    described = {"info": {"features": {CAMERA: {"_type": "Image"}}}}
    return pa.table(columns, metadata={"huggingface": json.dumps(described)} if camera == "image" else None)


def _write_listings(root, version, entries):
    numbers = {"min": [-1] * 3, "max": [1] * 3, "mean": [0] * 3, "std": [0.7] * 3, "count": [1]}
    statistics = {"observation.state": numbers, "action": numbers}
    if version == "v2.1":
        write_lines(
            root / "meta/episodes_stats.jsonl",
            ({"episode_index": e["episode_index"], "stats": statistics} for e in entries),
        )
    else:
        (root / "meta/stats.json").write_text(json.dumps(statistics))
    tasks = [{"task_index": index, "task": task} for index, task in enumerate(_TASKS)]
    if version == "v3.0":
        (root / "meta/episodes/chunk-000").mkdir(parents=True)
        pq.write_table(pa.Table.from_pylist(entries), root / "meta/episodes/chunk-000/file-000.parquet")
        columns = [
            {"name": name, "field_name": name, "pandas_type": kind, "numpy_type": numpy, "metadata": None}
            for name, kind, numpy in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
        ]
        pandas = json.dumps({"index_columns": ["task"], "column_indexes": [], "columns": columns})
        pq.write_table(pa.Table.from_pylist(tasks, metadata={"pandas": pandas}), root / "meta/tasks.parquet")
    else:
        write_lines(root / "meta/episodes.jsonl", entries)
        write_lines(root / "meta/tasks.jsonl", tasks)


def write_lines(path, entries):
    path.write_text("".join(json.dumps(entry) + "\n" for entry in entries))


def copy_dataset(source, root):
    """A copy that can be written to, though the source be read-only."""
    shutil.copytree(source, root, copy_function=shutil.copyfile)
    for folder, _, _ in os.walk(root):
        Path(folder).chmod(0o755)
    return Path(root)


def edit_json(path, edit):
    content = json.loads(path.read_text())
    edit(content)
    path.write_text(json.dumps(content))


def edit_rows(path, edit):
    """`edit` changes a list of dictionaries in place. The file is parquet or JSON lines."""
    if path.suffix == ".jsonl":
        edit(rows := [json.loads(line) for line in path.read_text().splitlines()])
        write_lines(path, rows)
    else:
        table = pq.read_table(path)
        edit(rows := table.to_pylist())
        pq.write_table(pa.Table.from_pylist(rows, table.schema), path)


def packets_of(path):
    with av.open(str(path)) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]


def overwrite(path, position, content):
    with path.open("r+b") as file:
        file.seek(position)
        file.write(content)


def remux(source, target, keep=lambda number: True, repeats=1):
    """Copy the packets that `keep` accepts, without decoding them."""
    content = source.read_bytes()
    with av.open(str(target), "w", options={"movflags": "faststart"}) as output:
        copy = None
        for repeat in range(repeats):
            with av.open(io.BytesIO(content)) as container:
                stream = container.streams.video[0]
                copy = copy or output.add_stream_from_template(stream, opaque=True)
                for number, packet in enumerate(packet for packet in container.demux(stream) if packet.size):
                    if keep(number):
                        packet.pts += repeat * stream.duration
                        packet.dts += repeat * stream.duration
                        packet.stream = copy
                        output.mux(packet)
