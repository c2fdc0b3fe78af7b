import json
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import robotwin
from support.conversions import assert_alike, assert_equal, read_dataset, write_pixels
from support.files import snapshot
from trajcache.convert.ogbench import ogbench_to_lerobot
from trajcache.convert.robotwin import robotwin_to_lerobot
from trajcache.errors import TrajcacheError
from trajcache.lerobot.audit.build import audit_dataset
from trajcache.lerobot.metadata import read_metadata
from trajcache.lerobot.write import dataset, files, meta, statistics
from trajcache.store.hashes import hash_folder

pytestmark = pytest.mark.usefixtures("workdir")

CAMERAS = ["head_camera", "left_camera", "right_camera"]


def frames_of(episodes, camera):
    return np.array([frame["observation"][camera]["rgb"] for frames in episodes for frame in frames])


def joints_of(episodes):
    return np.float32([frame["joint_action"] for frames in episodes for frame in frames])


@pytest.fixture
def small_files(monkeypatch):
    monkeypatch.setattr(dataset, "_IMAGE_PART_BYTES", 3 * 8 * 6 * 3)
    monkeypatch.setattr(dataset, "_VIDEO_PART_BYTES", 3 * 64 * 64 * 3)
    monkeypatch.setattr(files, "TABLE_MEGABYTES", 1e-6)
    monkeypatch.setattr(files, "FILES_IN_A_CHUNK", 2)
    monkeypatch.setattr(meta, "_EPISODES_IN_A_FILE", 2)


def test_pixels_go_out_bit_for_bit_with_exact_statistics(small_files):
    expected = write_pixels("pix_b0005", [7, 1, 4, 2, 3])
    root = ogbench_to_lerobot("pix_b0005_goals.npy")
    assert root == Path("cache/converted/ogbench/pix_b0005.lerobot")
    assert_equal(found := read_dataset(root), expected)
    assert len(list(root.glob("data/*/*"))) == 5 and len(list(root.glob("meta/episodes/*/*"))) == 3
    assert audit_dataset(root).findings == []

    stored = json.loads((root / "meta/stats.json").read_text())
    assert stored.keys() == found.keys()
    for key, rows in found.items():
        is_image = rows.ndim == 4
        values = rows.reshape(-1, 3) / 255 if is_image else rows.reshape(17, -1)
        plain = {name: getattr(values, name)(0) for name in ("min", "max", "mean", "std")}
        for percent in (1, 10, 50, 90, 99):
            plain[f"q{percent:02d}"] = np.percentile(values, percent, 0, method="lower" if is_image else "linear")
        assert stored[key].pop("count") == [17] and stored[key].keys() == plain.keys()
        for name, value in plain.items():
            np.testing.assert_allclose(stored[key][name], value.reshape(3, 1, 1) if is_image else value)


def test_videos_keep_each_frame_at_its_row_across_parts_and_files(small_files, monkeypatch):
    monkeypatch.setattr(files, "_VIDEO_SECONDS", 1)
    episodes = robotwin.record([7, 1, 4, 5], size=(64, 64))
    robotwin.write_pickles(Path("data/lift_pot_pkl"), episodes)
    root = robotwin_to_lerobot("lift_pot", 4, fps=9, workers=4, out="a:b/c")
    found = read_dataset(root)
    for camera in CAMERAS:
        assert_alike(found[f"observation.images.{camera}"], frames_of(episodes, camera))
    assert_equal(found, dict.fromkeys(("observation.state", "action"), joints_of(episodes)))
    metadata = read_metadata(root)
    assert [entry.videos["observation.images.left_camera"].start * 9 for entry in metadata.episodes] == [0, 7, 0, 4]
    assert metadata.tasks == {0: "lift pot"} and "tcp_action" in found
    assert audit_dataset(root).findings == []

    alone = robotwin_to_lerobot("lift_pot", 4, fps=9, workers=1, out="alone")
    assert hash_folder(alone) == hash_folder(root)


def test_native_episodes_are_shifted_and_carry_their_instructions():
    episodes = robotwin.record([4, 3, 2])
    folder = robotwin.write_hdf5(Path("data/lift_pot/demo_clean/data"), episodes)
    (instructions := folder.with_name("instructions")).mkdir()

    def instruct(number, text):
        (instructions / f"episode{number}.json").write_text(json.dumps({"seen": [text, "no"]}), "utf-8-sig")

    def tasks(**options):
        root = robotwin_to_lerobot("lift_pot", 3, codec="PNG", cameras=["front"], **options)
        return [read_metadata(root).tasks[index] for index in read_dataset(root)["task_index"]]

    for number, text in enumerate(["Hebe den Töpf", "lift", "Hebe den Töpf"]):
        instruct(number, text)
    assert tasks() == ["Hebe den Töpf"] * 3 + ["lift"] * 2 + ["Hebe den Töpf"]
    found = read_dataset(Path("cache/converted/robotwin/lift_pot_3.lerobot"))
    starts, ends = [frames[:-1] for frames in episodes], [frames[1:] for frames in episodes]
    assert_equal(found, {"observation.state": joints_of(starts), "action": joints_of(ends)})
    assert_alike(found["observation.images.front_camera"], frames_of(starts, "front_camera"))

    instruct(2, "raise")
    assert tasks()[-1] == "raise"
    instruct(1, "\ud800")
    with pytest.raises(TrajcacheError, match=r"episode1\.json: it is not valid JSON.*--prompt"):
        tasks()
    assert set(tasks(prompt="go")) == {"go"}


def test_xpolicylab_without_cameras():
    episodes = robotwin.record([3, 2])
    robotwin.write_xpolicylab(Path("data/sim/lift_pot/arx/data"), episodes)
    root = robotwin_to_lerobot("lift_pot", 2, cameras=[])
    assert_equal(read_dataset(root), {"action": joints_of([frames[1:] for frames in episodes])})
    assert audit_dataset(root).findings == []


def test_only_a_change_rebuilds_and_a_failure_keeps_the_dataset():
    write_pixels("64x64/pix_b0002", [3, 2])
    root = ogbench_to_lerobot("64x64/pix_b0002_frames.npy")
    assert root == Path("cache/converted/ogbench/64x64/pix_b0002.lerobot")
    built = snapshot("cache", "**/*")
    assert ogbench_to_lerobot("64x64/pix_b0002_meta.npz") == root and snapshot("cache", "**/*") == built

    expected = write_pixels("64x64/pix_b0002", [3, 2], seed=1)
    assert_equal(read_dataset(ogbench_to_lerobot("64x64/pix_b0002_frames.npy")), expected)
    with pytest.raises(TrajcacheError, match=r"is 6×8, and a video needs even sides.*codec png"):
        ogbench_to_lerobot("64x64/pix_b0002_frames.npy", codec="av1")
    assert_equal(read_dataset(root), expected)
    assert not list(root.parent.glob(".trajcache-*"))


def _edit_meta(**arrays):
    stored = {**np.load("pix_meta.npz"), **arrays}
    np.savez("pix_meta.npz", **{name: array for name, array in stored.items() if array is not None})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda: os.remove("pix_goals.npy"), "pix_goals.npy: there is no such file"),  # noqa: PTH107
        (lambda: os.truncate("pix_frames.npy", 300), "pix_frames.npy: cannot be read"),
        (lambda: np.save("pix_goals.npy", np.zeros((4, 8, 6, 3), np.uint8)), "pix_goals.npy: goals is .* 5 rows"),
        (lambda: np.save("pix_frames.npy", np.zeros((5, 8, 6, 3))), "only vectors and uint8 RGB frames"),
        (lambda: _edit_meta(traj_id=None), "has no array 'traj_id'"),
        (lambda: _edit_meta(action=np.float32([[0], [0], [0], [0], [np.nan]])), "episode 1: action is NaN .* step 1"),
        (lambda: Path("out/mine").mkdir(parents=True), "trajcache did not write it"),
    ],
)
def test_bad_input(damage, message):
    write_pixels("pix", [3, 2])
    damage()
    with pytest.raises(TrajcacheError, match=message):
        ogbench_to_lerobot("pix_frames.npy", out="out")
    assert not list(Path().glob("out/*/*")) and not list(Path().glob(".trajcache-*"))


def test_a_damaged_frame_stops_the_encoders():
    folder = robotwin.write_pickles(Path("data/lift_pot_pkl"), robotwin.record([3, 3], size=(64, 64)))
    os.truncate(folder / "episode1/2.pkl", 1000)
    with pytest.raises(TrajcacheError, match=r"episode1/2\.pkl"):
        robotwin_to_lerobot("lift_pot", 2)
    assert not list(Path("cache/converted/robotwin").iterdir())


@given(st.integers(1, 5000), st.integers(1, 5000))
def test_parts_cover_an_episode(length, most):
    parts = dataset._parts(length, most)
    assert [row for part in parts for row in part] == list(range(length))
    assert all(0 < len(part) <= most for part in parts)


@given(st.lists(st.tuples(*[st.integers(0, 255)] * 3), min_size=1, max_size=300))
def test_a_histogram_gives_the_pixels_statistics(pixels):
    pixels = np.array(pixels)
    found = statistics.of_histogram(np.array([np.bincount(channel, minlength=256) for channel in pixels.T]), 1)
    for name in ("min", "max", "mean", "std"):
        np.testing.assert_allclose(found[name].ravel(), getattr(pixels / 255, name)(0), atol=1e-12)
    np.testing.assert_allclose(found["q90"].ravel(), np.quantile(pixels / 255, 0.9, 0, method="lower"))
