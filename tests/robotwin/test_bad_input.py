import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

from support.files import snapshot
from support.robotwin import jpeg, record, write_hdf5, write_pickles, write_xpolicylab
from trajcache.errors import TrajcacheError
from trajcache.robotwin.build import build_zarr

FRAME, NATIVE, XPOLICYLAB = "episode1/2.pkl", "episode1.hdf5", "episode_0000001.hdf5"
HEAD = "observation/head_camera/rgb"


def in_pickle(change):
    def damage(path):
        content = pickle.loads(path.read_bytes())
        change(content)
        path.write_bytes(pickle.dumps(content))

    return damage


def in_hdf5(key, change=None):
    def damage(path):
        with h5py.File(path, "a") as file:
            old = file.pop(key)
            if change:
                file[key] = np.array(change(list(old)))

    return damage


def at_row_2(change):
    return lambda rows: [*rows[:2], change(rows[2]), *rows[3:]]


def head(change):
    return in_pickle(lambda frame: (camera := frame["observation"]["head_camera"]).update(rgb=change(camera["rgb"])))


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


CASES = [
    ("episode2", shutil.rmtree, "3 episodes were asked for, but there are only 2"),
    ("episode1", shutil.rmtree, "episode1 is missing, though episode2 is there"),
    ("episode1", lambda path: (shutil.rmtree(path), path.mkdir()), "episode1: the episode is empty"),
    ("episode1", lambda path: (shutil.rmtree(path), path.touch()), "episode1: cannot be read: Not a directory"),
    (FRAME, Path.unlink, "episode1/2.pkl: is missing, though 3.pkl is there"),
    (FRAME, lambda path: (path.unlink(), path.symlink_to("gone")), "2.pkl: cannot be read"),
    (FRAME, truncate, "episode1/2.pkl: is truncated"),
    (FRAME, lambda path: path.write_bytes(b""), "2.pkl: is truncated"),
    (FRAME, lambda path: path.write_text("version https://git-lfs"), "2.pkl: is not a pickle"),
    (FRAME, in_pickle(lambda frame: frame.pop("endpose")), "2.pkl: has no endpose"),
    (FRAME, in_pickle(lambda frame: frame["observation"].pop("head_camera")), "head_camera (there: left_camera,"),
    (FRAME, in_pickle(lambda frame: frame.update(extra=Path())), "2.pkl: asks for 'pathlib."),
    (FRAME, in_pickle(lambda frame: frame.update(joint_action=np.ones(1))), "2.pkl: joint_action is float64 of shape"),
    (FRAME, head(lambda rgb: rgb[1:]), f"2.pkl: {HEAD} is uint8 of shape (11, 16, 3), but the first"),
    (FRAME, head(lambda rgb: rgb / 255), f"2.pkl: {HEAD} is float64"),
    (FRAME, in_pickle(lambda frame: frame["joint_action"].put(3, np.nan)), "2.pkl: joint_action is NaN at index 3"),
    (FRAME, in_pickle(lambda frame: frame["endpose"].put(0, 1e300)), "2.pkl: endpose is infinite"),
    (NATIVE, Path.unlink, "episode1.hdf5 is missing"),
    (NATIVE, truncate, "episode1.hdf5: cannot be read as HDF5"),
    (NATIVE, in_hdf5("joint_action/vector"), "episode1.hdf5: has no joint_action/vector"),
    (NATIVE, in_hdf5("observation/head_camera"), "episode1.hdf5: has no observation/head_camera (there: front"),
    (NATIVE, in_hdf5("joint_action/vector", lambda rows: rows[:1]), "has 1 rows, so the episode is empty"),
    (NATIVE, in_hdf5("joint_action/vector", lambda rows: [row[:7] for row in rows]), "of shape (7,), but the first"),
    (NATIVE, in_hdf5("joint_action/vector", lambda rows: [*rows[:3], rows[3] * np.nan]), "vector[3] is NaN"),
    (NATIVE, in_hdf5(HEAD, lambda rows: rows[:3]), f"{HEAD} has 3 rows, but joint_action/vector has 4"),
    (NATIVE, in_hdf5(HEAD, at_row_2(lambda stored: stored[:-20])), f"episode1.hdf5: {HEAD}[2] is not a whole JPEG"),
    (NATIVE, in_hdf5(HEAD, at_row_2(lambda stored: stored[9:])), f"{HEAD}[2] is not a whole JPEG"),
    (NATIVE, in_hdf5(HEAD, at_row_2(lambda _: jpeg(np.zeros((8, 8, 3), "u1")))), f"{HEAD}[2] is uint8 of shape (8, 8"),
    (XPOLICYLAB, in_hdf5("vision/cam_head/colors", lambda _: np.zeros((3, 8, 8, 3), int)), "colors holds int64, not"),
    (XPOLICYLAB, Path.unlink, "episode_0000001.hdf5 is missing"),
    (XPOLICYLAB, in_hdf5("vision/cam_left_wrist"), "0001.hdf5: has no vision/cam_left_wrist"),
    (XPOLICYLAB, in_hdf5("action/right_ee_joint_states", at_row_2(lambda row: row * np.nan)), "states[2] is NaN"),
]


@pytest.mark.parametrize(("name", "damage", "message"), CASES, ids=[case[2] for case in CASES])
def test_bad_input_is_named_and_costs_no_earlier_store(data, name, damage, message):
    layouts = {NATIVE: (write_hdf5, "task/clean/data"), XPOLICYLAB: (write_xpolicylab, "task/aloha/data")}
    write, folder = layouts.get(name, (write_pickles, "task_pkl"))
    write(data / folder, record([2, 4, 2]))
    build_zarr("task", 3, chunk_length=3)
    before, descriptors = snapshot("cache", "**/*"), len(list(Path("/dev/fd").iterdir()))
    damage(data / folder / name)
    with pytest.raises(TrajcacheError) as error:
        build_zarr("task", 3, chunk_length=3)
    assert message in str(error.value)
    assert str(error.value).startswith(f"data/{folder}")
    assert snapshot("cache", "**/*") == before
    assert len(list(Path("/dev/fd").iterdir())) <= descriptors


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("pickled", {"point_cloud": True}, "0.pkl: pointcloud is empty, so it was not recorded"),
        ("native", {"point_cloud": True}, "episode0.hdf5: pointcloud is empty, so it was not recorded"),
        ("native", {"depth": True}, "has no observation/head_camera/depth"),
        ("native", {"action_type": "ee"}, "has only joint actions"),
        ("Pickled", {}, "Did you mean pickled?"),
        ("../pickled", {}, "must be a task's name"),
        ("pickled", {"root": "absent"}, "absent: there is no such folder"),
        ("pickled", {"cameras": [], "depth": True}, "robotwin.cameras is empty"),
        ("pickled", {"out": "data"}, "must end in .zarr"),
        ("pickled", {"out": "mine.zarr"}, "mine.zarr: it has no mine.provenance.json"),
    ],
)
def test_what_cannot_be_had_is_named(data, task, options, message):
    write_pickles(data / "pickled_pkl", record([2], points=0))
    write_hdf5(data / "native/clean/data", record([2], points=0), depth=False)
    Path("mine.zarr").mkdir()
    with pytest.raises(TrajcacheError, match=message):
        build_zarr(task, 1, **options)


def test_a_killed_build_keeps_the_earlier_store_and_the_next_one_tidies_up(data):
    write_pickles(data / "task_pkl", record([5]))
    store = build_zarr("task", 1)
    before = snapshot(store, "**/*")
    killed_midway = (
        "import os; from trajcache.robotwin import build; build.Progress.advance = lambda *_: os.kill(os.getpid(), 9)\n"
        "build.build_zarr('task', 1, chunk_length=2)"
    )
    assert subprocess.run([sys.executable, "-c", killed_midway]).returncode == -9
    assert list(store.parent.glob("*.partial/data/head_camera/0.0.0.0"))
    assert snapshot(build_zarr("task", 1), "**/*") == before
    build_zarr("task", 1, chunk_length=2)
    assert not list(store.parent.glob("*.partial"))
