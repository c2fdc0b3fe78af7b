"""The real lerobot as the audit's judge. `python lerobot_real.py ACTION JSON` runs in lerobot's environment."""

import importlib
import inspect
import json
import random
import sys
import time
from pathlib import Path

import xxhash


def _module(name):
    try:
        return importlib.import_module(f"lerobot.datasets.{name}")
    except ModuleNotFoundError:
        return importlib.import_module(f"lerobot.common.datasets.{name}")


def write(root, lengths):
    """Two recording sessions, so two episodes to each table and video."""
    import numpy as np

    from support.lerobot_datasets import CAMERA, FPS, picture

    dataset_class, row = _module("lerobot_dataset").LeRobotDataset, 0
    features = {name: {"dtype": "float32", "shape": (3,), "names": None} for name in ("observation.state", "action")}
    features[CAMERA] = {"dtype": "video", "shape": (64, 64, 3), "names": ["height", "width", "channels"]}
    for session in (lengths[:2], lengths[2:]):
        dataset = dataset_class.resume("a/b", root) if row else dataset_class.create("a/b", FPS, features, root=root)
        for length in session:
            for _ in range(length):
                values = np.sin(np.arange(row, row + 3, dtype=np.float32))
                dataset.add_frame({"observation.state": values, "action": -values, CAMERA: picture(row), "task": "go"})
                row += 1
            dataset.save_episode()
        dataset.finalize()


def _read(root, episodes=None, chunk=0, shuffled=False):
    """A digest of each row's item, or None where it fails. None in all if the dataset does not open."""
    fps = json.loads(Path(root, "meta/info.json").read_text())["fps"]
    windows = {"action": [step / fps for step in range(chunk)]} if chunk else None
    decoders = getattr(_module("video_utils"), "_default_decoder_cache", {})
    decoders.clear()
    dataset_class = _module("lerobot_dataset").LeRobotDataset
    quick = {"return_uint8": True} if "return_uint8" in inspect.signature(dataset_class.__init__).parameters else {}
    try:
        dataset = dataset_class("a/b", root, episodes=episodes, delta_timestamps=windows, **quick)
    except Exception:
        return None
    rows, digests = list(range(len(dataset))), [None] * len(dataset)
    for row in random.Random(0).sample(rows, len(rows)) if shuffled else rows:
        try:
            item = dataset[row]
        except Exception:
            decoders.clear()
        else:
            parts = (
                value.numpy().tobytes() if hasattr(value, "numpy") else str(value).encode()
                for _, value in sorted(item.items())
            )
            digests[row] = xxhash.xxh3_64_hexdigest(b"".join(parts))
    return digests


def read(readings):
    return [_read(**reading) for reading in readings]


def speed(root, rows):
    """Rows a second, shuffled as in training and with a worker on each core, after the first have arrived."""
    import os

    import torch

    dataset = _module("lerobot_dataset").LeRobotDataset("a/b", root)
    order = random.Random(0).sample(range(len(dataset)), min(rows, len(dataset)))
    workers = len(os.sched_getaffinity(0))
    counts = iter(torch.utils.data.DataLoader(dataset, 8, sampler=order, num_workers=workers, collate_fn=len))
    for _ in range(workers):
        next(counts)
    started = time.perf_counter()
    return sum(counts) / (time.perf_counter() - started)


if __name__ == "__main__":
    result = {"write": write, "read": read, "speed": speed}[sys.argv[1]](**json.loads(sys.argv[2]))
    print(f"\n{json.dumps(result)}")
