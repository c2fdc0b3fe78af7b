"""The real lerobot beside our conversions. `python -m support.convert_real JSON` runs in its environment."""

import io
import json
import sys
import time
from pathlib import Path

import numpy as np


def _served(value):
    """Frames as the bytes that they were made from, with their channels last."""
    array = np.asarray(value)
    return np.rint(array * 255).astype(np.uint8).transpose(1, 2, 0) if array.ndim == 3 else array


def serve(roots):
    """Save what the loader gives for each row, read in a shuffled order. `roots` maps each dataset to an npz."""
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    for root, saved in roots.items():
        dataset = LeRobotDataset("a/b", root)
        rows = np.random.default_rng(0).permutation(len(dataset)).tolist()
        items = {row: {key: _served(value) for key, value in dataset[row].items()} for row in rows}
        np.savez(saved, **{key: np.stack([items[row][key] for row in sorted(items)]) for key in items[0]})


def edit(root, out):
    """lerobot's own tools take the dataset: they cut its files, and put its episodes' statistics together."""
    from lerobot.datasets.dataset_tools import delete_episodes
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    return len(delete_episodes(LeRobotDataset("a/b", root), [0], output_dir=Path(out), repo_id="a/c"))


def write(root, episodes, cameras, **options):
    """`episodes` yields a dictionary of arrays for each. Returns the seconds that it took after the imports."""
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    started, dataset = time.perf_counter(), None
    for episode in episodes:
        if dataset is None:
            features = {
                key: {"dtype": "video", "shape": rows[0].shape, "names": ["height", "width", "channels"]}
                if key in cameras
                else {"dtype": "float32", "shape": rows[0].shape, "names": None}
                for key, rows in episode.items()
            }
            dataset = LeRobotDataset.create("a/b", 50, features, root=root, **options)
        for row in zip(*episode.values(), strict=True):
            dataset.add_frame({**dict(zip(episode, row, strict=True)), "task": "go"})
        dataset.save_episode()
    dataset.finalize()
    return time.perf_counter() - started


def write_arrays(root, files):
    episodes = [dict(np.load(file)) for file in files]
    return write(root, episodes, [key for key, rows in episodes[0].items() if rows.ndim == 4])


class _Decoded:
    """Decodes as the frames are added, so that an encoder in the background has work at once."""

    def __init__(self, stored):
        self._stored = stored

    def __getitem__(self, row):
        import cv2

        return cv2.imdecode(np.frombuffer(self._stored[row], np.uint8), cv2.IMREAD_COLOR)


def write_robotwin(root, folder, episodes, cameras, **options):
    """From RoboTwin 2.0's files. It needs h5py."""
    import h5py

    keys = {f"observation.images.{camera}": f"observation/{camera}/rgb" for camera in cameras}

    def episode(number):
        with h5py.File(f"{folder}/episode{number}.hdf5") as file:
            joints = file["joint_action/vector"][:].astype(np.float32)
            frames = {name: _Decoded(file[key][:-1]) for name, key in keys.items()}
        return {"observation.state": joints[:-1], "action": joints[1:], **frames}

    return write(root, map(episode, range(episodes)), keys, **options)


def encode(frames):
    """The CPU seconds that this environment's encoder alone takes for the frames in an npy file."""
    import av

    with av.open(io.BytesIO(), "w", format="mp4") as container:
        options = {"g": "2", "crf": "30", "preset": "12", "svtav1-params": "lp=1"}
        stream, pixels = container.add_stream("libsvtav1", 50, options=options), np.load(frames)
        stream.height, stream.width = pixels.shape[1:3]
        started = time.process_time()
        for frame in [*map(av.VideoFrame.from_ndarray, pixels), None]:
            container.mux(stream.encode(frame))
    return time.process_time() - started


if __name__ == "__main__":
    actions = {action.__name__: action for action in (serve, edit, write_arrays, write_robotwin, encode)}
    steps = json.loads(sys.argv[1])
    print(f"\n{json.dumps([actions[action](**arguments) for action, arguments in steps])}")
