"""Against OpenCV's decoder, numpy 1's pickles and zarr 2.12, in the environment that Diffusion Policy pins."""

import numpy as np
import pytest

from support.environments import run_in
from support.robotwin import REAL_SIZE, picture, record, write_hdf5, write_xpolicylab
from trajcache.robotwin.build import build_zarr

pytestmark = pytest.mark.slow


def assert_as_plain(folder, episodes):
    code = (
        "import sys, pathlib, support.robotwin_plain as plain; _, folder, episodes, ours = sys.argv\n"
        "plain.convert(pathlib.Path(folder), int(episodes), 'plain.zarr'); plain.assert_same(ours, 'plain.zarr')"
    )
    run_in("diffusion-policy", code, folder, episodes, build_zarr("task", episodes))


@pytest.mark.parametrize(("protocol", "lengths"), [(2, [2]), (3, [2]), (4, [60, 45]), (5, [2])])
def test_numpy_1_pickles_of_real_size(data, protocol, lengths):
    np.save("head.npy", [picture(np.random.default_rng(seed), REAL_SIZE) for seed in range(7)])
    write = f"write_real_size_pickles('data/task_pkl', {lengths}, 'head.npy', {protocol})"
    run_in("diffusion-policy", f"from support.robotwin import *; {write}")
    assert_as_plain(data / "task_pkl", len(lengths))


def test_2_0(data):
    assert_as_plain(write_hdf5(data / "task/clean/data", record([4, 3], size=REAL_SIZE)), 2)


@pytest.mark.parametrize("size", [REAL_SIZE, (180, 320), (360, 640), (480, 640)])
def test_xpolicylab(data, size):
    assert_as_plain(write_xpolicylab(data / "bench/task/aloha/data", record([3, 2], size=size)), 2)
