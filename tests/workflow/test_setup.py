"""What a user meets first: ./run on a machine without OpenGL, and jobs in conda environments."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.plain import assert_same_arrays, load_pixels, plain_pixels
from support.workflow import NOTHING_TO_DO, copy_checkout

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="about Linux's drivers and packages")
needs_micromamba = pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")


def test_run_stops_before_installing_if_there_is_no_driver_and_no_conda(workdir, user_environment):
    checkout = copy_checkout(workdir / "checkout")
    Path("bin").mkdir()
    for tool in ("bash", "cat", "dirname", "rm"):
        Path("bin", tool).symlink_to(shutil.which(tool))
    bare_machine = {
        "PATH": str(workdir / "bin"),
        "PYTHON": sys.executable,
        "MUJOCO_GL": "egl",
        "__EGL_VENDOR_LIBRARY_FILENAMES": "no-such-driver.json",
    }
    result = subprocess.run([checkout / "run"], env=user_environment | bare_machine, capture_output=True, text=True)
    assert result.returncode == 1
    assert "sudo apt-get install libegl1" in result.stderr
    assert "Installing" not in result.stdout


@pytest.mark.slow
@needs_micromamba
def test_jobs_run_in_the_conda_environment(snakemake, release, tmp_path):
    create = ["micromamba", "create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
    subprocess.run([*create, "--prefix", tmp_path / "conda", "conda"], check=True)
    snakemake.environment["PATH"] = f"{tmp_path / 'conda/condabin'}{os.pathsep}{snakemake.environment['PATH']}"
    snakemake.environment["CONDA_CHANNELS"] = "conda-forge"
    snakemake.configure(root=release.root)
    arguments = ["cache/pix_b0002_frames.npy", "--sdm", "conda", "--conda-prefix", tmp_path / "environments"]
    assert "Activating conda environment" in snakemake(*arguments)
    assert_same_arrays(load_pixels("cache", 2), plain_pixels(release.root, 2))
    assert NOTHING_TO_DO in snakemake(*arguments)
