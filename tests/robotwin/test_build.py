import os
import pickle
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from support.files import snapshot
from support.robotwin import REAL_SIZE, jpeg, record, write_hdf5, write_pickles, write_xpolicylab
from trajcache.errors import TrajcacheError
from trajcache.robotwin.build import build_zarr


def stacked(episodes, *key, rows=slice(None)):
    values = [content for frames in episodes for content in frames[rows]]
    for part in key:
        values = [value[part] for value in values]
    return np.array(values)


def images(episodes, camera="head_camera", **options):
    return stacked(episodes, "observation", camera, "rgb", **options).transpose(0, 3, 1, 2)


def assert_same_scene(decoded, original):
    assert decoded.dtype == np.uint8
    assert np.abs(decoded.astype(int) - original).mean() < 4 < np.abs(decoded[:, ::-1].astype(int) - original).mean()


@pytest.mark.parametrize(("protocol", "joints"), [(2, 14), (3, 7), (4, 14), (5, 7)])
def test_pickles_give_the_frames_as_they_are(data, arrays, protocol, joints):
    episodes = record([3, 11, 1, 2], joints=joints, size=(40, 48))
    episodes[1][4]["observation"] = dict(reversed(episodes[1][4]["observation"].items()))
    episodes[1][5]["joint_action"] = episodes[1][5]["joint_action"].tolist()
    write_pickles(data / "stack_3_blocks_2_pkl", episodes, protocol)
    store = build_zarr("stack_3_blocks_2", 3, chunk_length=4)
    assert store == Path("cache/robotwin/stack_3_blocks_2_3.zarr")
    found, episodes = arrays(store), episodes[:3]
    expected = {
        "head_camera": images(episodes),
        "state": np.float32(stacked(episodes, "joint_action")),
        "action": np.float32(stacked(episodes, "joint_action")),
        "tcp_action": np.float32(stacked(episodes, "endpose")),
        "episode_ends": np.array([3, 14, 15]),
    }
    np.testing.assert_equal(found, expected)
    assert all(found[name].dtype == array.dtype for name, array in expected.items())


def test_2_0_has_true_colours_and_the_next_position_as_action(data, arrays):
    episodes = record([4, 2, 21])
    write_hdf5(data / "task/demo_clean/data", episodes)
    found = arrays(build_zarr("task", 3, chunk_length=18))
    assert_same_scene(found.pop("head_camera"), images(episodes, rows=slice(-1)))
    state, action = (np.float32(stacked(episodes, "joint_action", rows=rows)) for rows in (slice(-1), slice(1, None)))
    np.testing.assert_equal(found, {"state": state, "action": action, "episode_ends": [3, 4, 24]})


@pytest.mark.parametrize(
    "options",
    [{}, {"marked": True}, {"sides": [""]}, {"sides": [""], "arm": "joint_states"}],
)
def test_xpolicylab_is_not_shifted_again_and_has_three_cameras(data, arrays, options):
    episodes = record([3, 2], size=REAL_SIZE)
    write_xpolicylab(data / "demo_clean/task/aloha/data", episodes, **options)
    found = arrays(build_zarr("task", 2))
    for camera in ("head_camera", "left_camera", "right_camera"):
        assert_same_scene(found.pop(camera), images(episodes, camera, rows=slice(-1)))
    state, action = (np.float32(stacked(episodes, "joint_action", rows=rows)) for rows in (slice(-1), slice(1, None)))
    np.testing.assert_equal(found, {"state": state, "action": action, "episode_ends": [2, 3]})


def test_xpolicylab_plain_frames_are_halved_and_poses_can_be_the_actions(data, arrays):
    episodes = record([3])
    large = np.random.default_rng(0).integers(0, 256, (2, 480, 640, 3), np.uint8)
    with h5py.File(write_xpolicylab(data / "task", episodes) / "episode_0000000.hdf5", "a") as file:
        file["vision/cam_wrist/colors"] = large
    found = arrays(build_zarr("task", 1, cameras=["cam_wrist"], action_type="ee"))
    halved = (large.reshape(2, 240, 2, 320, 2, 3).sum((2, 4)) + 2) // 4
    assert np.array_equal(found["wrist_camera"], halved.transpose(0, 3, 1, 2))
    poses, joints = (np.float32(stacked(episodes, key)[1:]) for key in ("endpose", "joint_action"))
    assert np.array_equal(found["action"], np.hstack([poses[:, :7], joints[:, 6:7], poses[:, 7:], joints[:, 13:]]))


@pytest.mark.parametrize(
    ("write", "folder", "rows", "points"),
    [(write_pickles, "task_pkl", slice(None), np.float32), (write_hdf5, "task/clean/data", slice(-1), np.float64)],
)
def test_cameras_depth_and_point_clouds_can_be_chosen(data, arrays, write, folder, rows, points):
    episodes = record([3, 19])
    write(data / folder, episodes)
    found = arrays(build_zarr("task", 2, cameras=["Front", "left_camera", "front"], depth=True))
    assert "head_camera" not in found
    for camera in ("front_camera", "left_camera"):
        assert_same_scene(found[camera], images(episodes, camera, rows=rows))
        assert np.array_equal(found[f"{camera}_depth"], stacked(episodes, "observation", camera, "depth", rows=rows))
    found = arrays(build_zarr("task", 2, cameras=[], point_cloud=True))
    assert set(found) - {"tcp_action"} == {"point_cloud", "state", "action", "episode_ends"}
    np.testing.assert_array_equal(found["point_cloud"], points(stacked(episodes, "pointcloud", rows=rows)), strict=True)


def test_several_folders_are_listed_and_a_variant_chooses(data, arrays):
    folders = ["task_pkl", "task_D435_pkl", "task_Large_D435_pkl", "task/demo_clean", "bench/task/aloha"]
    for length, folder in enumerate(folders[:3], 1):
        write_pickles(data / folder, record([length]))
    write_hdf5(data / "task/demo_clean/data", record([5]))
    write_xpolicylab(data / "bench/task/aloha/data", record([6]))
    write_pickles(data / "task_hard_pkl", record([1]))
    for variant, problem in [(None, "has several folders"), ("L515", "matches 'L515'")]:
        with pytest.raises(TrajcacheError, match=f"{problem}. Set robotwin.variant") as error:
            build_zarr("task", 1, variant=variant)
        assert {line.split()[0] for line in str(error.value).splitlines()[1:]} == set(folders)
    for length, variant in enumerate(["task_pkl", "d435", "Large_D435", "demo_clean", "bench/task/aloha/"], 1):
        assert arrays(build_zarr("task", 1, variant=variant))["episode_ends"] == [length]
    for length, root in [(2, "task_D435_pkl"), (4, "task/demo_clean"), (5, "bench/task/aloha/data")]:
        assert arrays(build_zarr("task", 1, root=data / root))["episode_ends"] == [length]


def edit_keeping_size_and_date(path):
    status, content = path.stat(), pickle.loads(path.read_bytes())
    edited = path.read_bytes().replace(content["endpose"].tobytes(), (-content["endpose"]).tobytes())
    while path.stat().st_ctime_ns == status.st_ctime_ns:
        path.write_bytes(edited)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def add_strays(folder):
    for name in (".DS_Store", "episode0/.DS_Store", "episode0/._0.pkl", "episode0/0 (1).pkl", "episode0.bak"):
        (folder / name).write_text("stray")


@pytest.mark.parametrize(
    ("change", "options", "rebuilds"),
    [
        (lambda folder: edit_keeping_size_and_date(folder / "episode1/0.pkl"), {}, True),
        (lambda folder: shutil.copy(folder / "episode1/0.pkl", folder / "episode1/2.pkl"), {}, True),
        (lambda folder: (folder / "episode1/1.pkl").unlink(), {}, True),
        (lambda folder: None, {"chunk_length": 3}, True),
        (lambda folder: None, {"depth": True}, True),
        (lambda folder: None, {"force": True}, True),
        (lambda folder: None, {"workers": 1, "cameras": ["head"]}, False),
        (lambda folder: (folder / "episode2/0.pkl").unlink(), {}, False),
        (add_strays, {}, False),
        (lambda folder: folder.parent.rename("moved"), {"root": "moved"}, False),
        (lambda folder: shutil.copytree(folder.parent, "copied"), {"root": "copied"}, False),
    ],
)
def test_only_what_changes_the_arrays_rebuilds(data, change, options, rebuilds):
    folder = write_pickles(data / "task_pkl", record([2, 2, 2]))
    before = snapshot(build_zarr("task", 2), "**/*")
    change(folder)
    assert (snapshot(build_zarr("task", 2, **options), "**/*") != before) == rebuilds


def test_the_command_takes_either_scripts_arguments(data, arrays, trajcache):
    write_pickles(data / "task_pkl", record([2, 3]))
    assert trajcache("robotwin-zarr", "task", 2).stdout == "cache/robotwin/task_2.zarr\n"
    write_hdf5(data / "task/clean/data", record([4]))
    result = trajcache("robotwin-zarr", "task", "clean", 1, "--out", "my store.zarr", "--cameras", "head,left")
    assert set(arrays(result.stdout.strip())) == {"head_camera", "left_camera", "state", "action", "episode_ends"}


def as_variable_length(images):
    return np.array([np.frombuffer(image, np.uint8) for image in images], h5py.vlen_dtype(np.uint8))


def as_padded_rows(images):
    return np.array([np.frombuffer(image.ljust(4000, b"\0"), np.uint8) for image in images])


@pytest.mark.parametrize("stored", [as_variable_length, as_padded_rows, lambda images: np.array(images, "S4000")])
def test_jpegs_may_be_stored_in_any_way_and_each_has_its_own_marking(data, arrays, stored):
    episodes = record([5])
    originals = [frame["observation"]["head_camera"]["rgb"] for frame in episodes[0]]
    encoded = [jpeg(image, marked=row % 2) for row, image in enumerate(originals)]
    encoded[1] = encoded[1][:2] + b"\xff" + encoded[1][2:]  # A filler.
    encoded[2] = encoded[2][:2] + b"\xff\xe5\x00\x0aXPL-RGB1" + encoded[2][2:]  # Not a comment.
    with h5py.File(write_hdf5(data / "task/clean/data", episodes) / "episode0.hdf5", "r+") as file:
        del file["observation/head_camera/rgb"]
        file["observation/head_camera/rgb"] = stored(encoded)
    assert_same_scene(arrays(build_zarr("task", 1))["head_camera"], images(episodes, rows=slice(-1)))


def test_names_as_people_type_them(data, arrays):
    folder = write_xpolicylab(data / "bench/stack_blocks/aloha/data", record([2]))
    store = build_zarr("stack_blocks", 1, root=folder, variant="Aloha", cameras="Left_Wrist, cam_left_wrist, left")
    assert set(arrays(store)) == {"left_camera", "state", "action", "episode_ends"}
    with pytest.raises(TrajcacheError, match=r"Did you mean stack_blocks\?"):
        build_zarr("Stack_Blocks", 1)


def test_xpolicylab_with_another_tools_flat_state_is_named(data):
    with h5py.File(write_xpolicylab(data / "task/aloha/data", record([2])) / "episode_0000000.hdf5", "r+") as file:
        del file["state"]
        file["state"] = np.zeros((1, 14))
    with pytest.raises(TrajcacheError, match="has no state/left_arm_joint_states"):
        build_zarr("task", 1)
