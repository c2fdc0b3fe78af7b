"""The real lerobot, and Diffusion Policy's zarr, as judges."""

import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from support import robotwin
from support.conversions import assert_alike, assert_equal, read_dataset, with_lerobot, write_pixels
from support.environments import run_in
from support.lerobot_datasets import CAMERA, copy_dataset, edit_json, edit_rows, write_dataset
from support.lerobot_judge import v2_packages
from trajcache.convert.lerobot import lerobot_to_zarr
from trajcache.convert.ogbench import ogbench_to_lerobot
from trajcache.convert.robotwin import robotwin_to_lerobot
from trajcache.lerobot.write import dataset, files

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("workdir")]

READ_STORES = """
import sys, numpy, zarr
for path in sys.argv[1:]:
    root = zarr.open(path, "r")
    numpy.savez(path + ".npz", **{name: array[:] for group in ("data", "meta") for name, array in root[group].items()})
"""


def test_lerobot_serves_and_edits_what_we_write(monkeypatch):
    monkeypatch.setattr(dataset, "_VIDEO_PART_BYTES", 5 * 66 * 80 * 3)
    monkeypatch.setattr(files, "_VIDEO_SECONDS", 0.5)
    expected = write_pixels("pix", [5, 1, 3])
    episodes = robotwin.record([13, 1, 6, 9], size=(66, 80))
    robotwin.write_pickles(Path("data/lift_pot_pkl"), episodes)
    images, videos = ogbench_to_lerobot("pix_frames.npy"), robotwin_to_lerobot("lift_pot", 4, cameras=["head"])
    head = "observation.images.head_camera"
    columns = [
        {
            head: np.array([frame["observation"]["head_camera"]["rgb"] for frame in frames]),
            "observation.state": np.float32([frame["joint_action"] for frame in frames]),
            "action": np.float32([frame["joint_action"] for frame in frames]),
            "tcp_action": np.float32([frame["endpose"] for frame in frames]),
        }
        for frames in episodes
    ]
    for number, arrays in enumerate(columns):
        np.savez(f"{number}.npz", **arrays)
    results = with_lerobot(
        ("serve", {"roots": {str(images): "images.npz", str(videos): "videos.npz"}}),
        ("write_arrays", {"root": "theirs", "files": [f"{number}.npz" for number in range(4)]}),
        ("edit", {"root": images, "out": "fewer images"}),
        ("edit", {"root": videos, "out": "fewer videos"}),
    )
    assert results[2:] == [4, 16]

    assert_equal(np.load("images.npz"), expected | {"task": ["reach the goal"] * 9, "index": range(9)})
    served, theirs = np.load("videos.npz"), read_dataset(Path("theirs"))
    assert_alike(served[head], np.concatenate([arrays[head] for arrays in columns]))
    assert_equal(served, {key: rows for key, rows in theirs.items() if key != head} | {"task": ["lift pot"] * 29})

    our_info, their_info = (json.loads(Path(root, "meta/info.json").read_text()) for root in (videos, "theirs"))
    assert our_info == their_info
    our_entries, their_entries = (pq.read_table(Path(root, "meta/episodes/chunk-000")) for root in (videos, "theirs"))
    assert set(our_entries.column_names) == set(their_entries.column_names)
    our_all, their_all = (json.loads(Path(root, "meta/stats.json").read_text()) for root in (videos, "theirs"))
    for key, values in their_all.items():
        for name, value in values.items():
            column = f"stats/{key}/{name}"
            assert np.shape(our_all[key][name]) == np.shape(value), column
            assert np.shape(our_entries[column].to_pylist()) == np.shape(their_entries[column].to_pylist()), column
            if not name.startswith("q"):  # lerobot only estimates those.
                np.testing.assert_allclose(our_all[key][name], value, atol=1e-5, err_msg=column)
                np.testing.assert_allclose(
                    our_entries[column].to_pylist(), their_entries[column].to_pylist(), atol=1e-5
                )


def assert_stores_hold_what_is_served(roots, camera, path=()):
    with_lerobot(("serve", {"roots": {str(root): f"{root}.npz" for root in roots}}), path=path)
    stores = [lerobot_to_zarr(root, chunk_length=9) for root in roots]
    run_in("diffusion-policy", READ_STORES, *stores)
    for root, store in zip(roots, stores, strict=True):
        served, found = np.load(f"{root}.npz"), np.load(f"{store}.npz")
        key = camera if camera in served else CAMERA
        names = {key.rpartition(".")[2]: key, "state": "observation.state", "action": "action"}
        assert_equal(found, {name: served[key] for name, key in names.items()})
        assert_equal(found, {key: served[key][:, None] for key in ("timestamp", "task_index")})
        assert found["episode_ends"].tolist() == np.bincount(served["episode_index"]).cumsum().tolist()


@pytest.mark.parametrize("versions", [["v3.0"], ["v2.0", "v2.1"]])
def test_stores_hold_what_lerobot_serves(versions):
    cameras = ("av1", "h264-reordered", "image")
    roots = [write_dataset(f"{version} {camera}", version, camera=camera) for version in versions for camera in cameras]
    assert_stores_hold_what_is_served(roots, CAMERA, [] if versions == ["v3.0"] else [v2_packages()])


def test_a_real_recording(samples):
    root = copy_dataset(samples / "lerobot/g1_v30", "g1")
    # Its first episode alone: all of them would take a gigabyte.
    edit_rows(root / "meta/episodes/chunk-000/file-000.parquet", lambda rows: rows.__delitem__(slice(1, None)))
    (length,) = pq.read_table(root / "meta/episodes/chunk-000")["length"].to_pylist()
    edit_rows(root / "data/chunk-000/file-000.parquet", lambda rows: rows.__delitem__(slice(length, None)))
    edit_json(root / "meta/info.json", lambda info: info.update(total_episodes=1, total_frames=length, splits={}))
    assert_stores_hold_what_is_served([root], "observation.images.cam_high")


def test_colours_are_the_loaders_under_the_pyav_that_lerobot_pins(workdir):
    code = """
import av, numpy as np, pathlib
from torchcodec.decoders import VideoDecoder
from trajcache.lerobot.read.frames import video_pixels
with av.open("bt709.mp4", "w") as container:
    stream = container.add_stream("libx264", rate=30, width=64, height=64)
    stream.codec_context.colorspace = 1
    planes = np.random.default_rng(0).integers(0, 255, (96, 64), np.uint8)
    container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")) + stream.encode())
((_, ours),) = video_pixels(pathlib.Path("bt709.mp4"), np.zeros(1))
print(av.__version__.split(".")[0], np.array_equal(ours, VideoDecoder("bt709.mp4", dimension_order="NHWC")[0]))
"""
    assert run_in("lerobot", code).split() == ["15", "True"]
