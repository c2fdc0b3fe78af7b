"""The plain way to the same stores, in Diffusion Policy's environment: load everything, stack it, save it.

    python robotwin_plain.py TASK EPISODES [FOLDER]

Without FOLDER it converts data/TASK_pkl. The store is plain/TASK_EPISODES.zarr.
"""

import pickle
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import zarr


def _pickled(folder, number):
    episode = folder / f"episode{number}"
    for step in range(len(list(episode.glob("*.pkl")))):
        with (episode / f"{step}.pkl").open("rb") as file:
            frame = pickle.load(file)
        joints, image = frame["joint_action"], frame["observation"]["head_camera"]["rgb"]
        yield {"head_camera": image, "state": joints, "action": joints, "tcp_action": frame["endpose"]}


def _decoded(stored):
    import cv2

    return cv2.imdecode(np.frombuffer(stored, np.uint8), cv2.IMREAD_COLOR)


def _native(folder, number):
    import h5py

    with h5py.File(folder / f"episode{number}.hdf5") as file:
        joints, images = file["joint_action/vector"][:], file["observation/head_camera/rgb"][:]
    for image, state, action in zip(images, joints, joints[1:], strict=False):
        yield {"head_camera": _decoded(image), "state": state, "action": action}


def _xpolicylab(folder, number):
    import cv2
    import h5py

    parts = [f"{side}_{part}_joint_states" for side in ("left", "right") for part in ("arm", "ee")]
    with h5py.File(folder / f"episode_{number:07d}.hdf5") as file:
        columns = {group: np.hstack([file[group][part] for part in parts]) for group in ("state", "action")}
        for name, camera in (("head", "head"), ("left", "left_wrist"), ("right", "right_wrist")):
            images = map(_decoded, file[f"vision/cam_{camera}/colors"][:])
            columns[f"{name}_camera"] = [
                cv2.resize(image, (320, 240), interpolation=cv2.INTER_AREA) for image in images
            ]
    for row in zip(*columns.values(), strict=True):
        yield dict(zip(columns, row, strict=True))


def convert(folder, episodes, store):
    read = (
        _pickled if (folder / "episode0").exists() else _native if (folder / "episode0.hdf5").exists() else _xpolicylab
    )
    columns, ends = defaultdict(list), []
    for number in range(episodes):
        for step in read(folder, number):
            for name, value in step.items():
                columns[name].append(value)
        ends.append(len(columns["state"]))
    root, codec = zarr.open_group(str(store), "w"), zarr.Blosc("zstd", 3)
    root.array("meta/episode_ends", np.array(ends, np.int64), compressor=codec)
    for name, rows in columns.items():
        array = np.array(rows).transpose(0, 3, 1, 2) if name.endswith("camera") else np.array(rows, np.float32)
        root.array(f"data/{name}", array, chunks=(100, *array.shape[1:]), compressor=codec)


def assert_same(ours, theirs):
    """Read as Diffusion Policy does: everything under data/ and meta/."""
    ours, theirs = zarr.open(str(ours), "r"), zarr.open(str(theirs), "r")
    assert zarr.__version__.startswith("2.12.")
    for group in ("data", "meta"):
        assert sorted(ours[group]) == sorted(theirs[group]), (list(ours[group]), list(theirs[group]))
        for name, array in theirs[group].items():
            mine = ours[group][name]
            assert (mine.dtype, mine.shape, mine.chunks[0]) == (array.dtype, array.shape, array.chunks[0]), name
            assert mine.compressor.codec_id == "blosc"
            for start in range(0, len(array), 100):
                assert np.array_equal(mine[start : start + 100], array[start : start + 100]), (name, start)


if __name__ == "__main__":
    task, count, *source = sys.argv[1:]
    convert(Path(source[0] if source else f"data/{task}_pkl"), int(count), f"plain/{task}_{count}.zarr")
