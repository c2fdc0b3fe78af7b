import sys

import pytest

from support.plain import assert_same_arrays, load_pixels, load_states, plain_pixels, plain_states


def test_state_imports_nothing_heavy(trajcache, release):
    arguments = ["ogbench-state", "--root", release.root, "--budget", 3, "--out", "new/mine"]
    result = trajcache(*arguments, python_options=["-X", "importtime"])
    assert result.stdout == "new/mine.npz\n"
    assert_same_arrays(load_states("new/mine.npz"), plain_states(release.root, 3))
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"mujoco", "gymnasium", "ogbench", "snakemake", "numba", "pandas", "tqdm"}


def test_pixels(trajcache, release):
    result = trajcache("ogbench-pixels", "--root", release.root, "--budget", 1, "--outdir", "out")
    assert result.stdout.split() == [f"out/pix_b0001_{name}" for name in ("frames.npy", "goals.npy", "meta.npz")]
    assert "frames/s" in result.stderr
    assert_same_arrays(load_pixels("out", 1), plain_pixels(release.root, 1))


def test_an_error_is_one_line(trajcache, release):
    release.archive(1).unlink()
    result = trajcache("ogbench-state", "--root", release.root, "--budget", 2)
    assert result.returncode == 1
    assert result.stderr.startswith(f"error: {release.archive(1)}: this archive is missing")
    assert result.stderr.count("\n") == 1


@pytest.mark.skipif(sys.platform != "linux", reason="hides EGL's drivers")
def test_a_missing_driver_gets_the_command_that_installs_one(trajcache, release):
    no_driver = {"MUJOCO_GL": "egl", "__EGL_VENDOR_LIBRARY_FILENAMES": "no-such-driver.json"}
    result = trajcache("ogbench-pixels", "--root", release.root, "--budget", 2, **no_driver)
    assert result.returncode == 1
    assert result.stderr.count("apt-get install") == 1
    assert "Traceback" not in result.stderr
