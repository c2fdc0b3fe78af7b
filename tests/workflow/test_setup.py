"""What a user meets first: ./run on a machine without OpenGL, and jobs in conda environments."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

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
def test_jobs_run_in_the_conda_environment(snakemake, every_source, tmp_path):
    create = ["micromamba", "create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
    subprocess.run([*create, "--prefix", tmp_path / "conda", "conda"], check=True)
    snakemake.environment["PATH"] = f"{tmp_path / 'conda/condabin'}{os.pathsep}{snakemake.environment['PATH']}"
    snakemake.environment |= {"CONDA_CHANNELS": "conda-forge", "PIP_NO_COMPILE": "0"}  # pip reads that as --no-compile.
    arguments = [*every_source.targets, "cache/converted/lerobot/arm.zarr", "report"]
    arguments += ["--sdm", "conda", "--conda-prefix", tmp_path / "environments"]
    prepare = [sys.executable, "-m", "trajcache", "prepare", *arguments, *snakemake.arguments]
    subprocess.run(prepare, env=snakemake.environment, check=True)
    output = snakemake(*arguments)
    assert "Activating conda environment" in output and "Creating conda environment" not in output
    every_source.check()
    assert "arm.zarr" in Path("cache/report.html").read_text()
    assert NOTHING_TO_DO in snakemake(*arguments)
