"""Inputs for the conversions, and readers of their outputs that share no code with them."""

import io
import json
import os
import subprocess
import tempfile
from pathlib import Path

import av
import numpy as np
import pyarrow.parquet as pq
from PIL import Image

from support.environments import CHECKOUT, python_of


def with_lerobot(*steps, path=()):
    """Each step is a function of convert_real.py and its arguments. The folders in `path` are searched first."""
    with tempfile.TemporaryDirectory() as home:
        environment = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HOME": home}
        environment["PYTHONPATH"] = os.pathsep.join(map(str, [*path, CHECKOUT / "tests"]))
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        command = [python_of("lerobot"), "-m", "support.convert_real", json.dumps(steps, default=str)]
        result = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=1800)
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads(result.stdout.splitlines()[-1])


def write_pixels(stem, lengths, size=(8, 6), seed=0):
    """A pixel cache of noise, with no sidecar. Returns its columns under LeRobot's names."""
    rng, rows = np.random.default_rng(seed), sum(lengths)
    frames, goals = (rng.integers(0, 256, (count, *size, 3), np.uint8) for count in (rows, len(lengths)))
    ids = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    action, state = (rng.normal(size=(rows, width)).astype(np.float32) for width in (5, 3))
    Path(stem).parent.mkdir(parents=True, exist_ok=True)
    np.save(f"{stem}_frames.npy", frames)
    np.save(f"{stem}_goals.npy", goals[ids])
    np.savez(f"{stem}_meta.npz", action=action, state=state, traj_id=ids)
    images = {"observation.images.main": frames, "observation.images.goal": goals[ids]}
    return {**images, "observation.state": state, "action": action, "episode_index": ids}


def read_dataset(root):
    """The tables' columns and the videos' frames, each in the order of their files."""
    rows = [row for file in sorted(root.glob("data/*/*.parquet")) for row in pq.read_table(file).to_pylist()]

    def value(stored):
        return np.asarray(Image.open(io.BytesIO(stored["bytes"]))) if isinstance(stored, dict) else stored

    columns = {key: np.array([value(row[key]) for row in rows]) for key in rows[0]}
    for camera in root.glob("videos/*"):
        frames = []
        for file in sorted(camera.glob("*/*.mp4")):
            with av.open(str(file.absolute())) as container:
                frames += [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
        columns[camera.name] = np.array(frames)
    return columns


def read_store(path):
    import zarr

    root = zarr.open_group(path, mode="r")
    return {name: array[:] for group in ("data", "meta") for name, array in root[group].arrays()}


def assert_equal(found, expected):
    for key, rows in expected.items():
        np.testing.assert_array_equal(found[key], rows, err_msg=key)


def assert_alike(found, expected):
    """Each frame of a lossy video is near its own, and nearer to that than to any other."""
    found, expected = (frames.reshape(len(frames), -1).astype(np.int16) for frames in (found, expected))
    errors = np.array([np.abs(expected - frame).mean(1) for frame in found])
    assert errors.argmin(1).tolist() == list(range(len(expected)))
    assert errors.diagonal().max() < 8
