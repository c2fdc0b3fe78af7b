"""Submits to the one-machine cluster that .ci/slurm starts."""

import os
import subprocess
from pathlib import Path

import pytest

from support.files import pieces, wait_until
from support.plain import assert_same_arrays, load_pixels, plain_pixels
from support.workflow import CHECKOUT, NOTHING_TO_DO, finish

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not os.environ.get("TRAJCACHE_TEST_SLURM"), reason="see .ci/slurm")]

PROFILE = ["--profile", CHECKOUT / "slurm", "--latency-wait=5", "--seconds-between-status-checks=1"]
PROFILE += ["--slurm-init-seconds-before-status-checks=1"]


def submitted_jobs(states="all"):
    """Rule, CPUs, GPU request and id of the jobs that were submitted from this directory."""
    command = [
        "squeue",
        "--noheader",
        f"--states={states}",
        "--Format=WorkDir:|,Comment:|,NumCPUs:|,tres-per-job:|,JobID:",
    ]
    rows = (line.split("|") for line in subprocess.check_output(command, text=True).splitlines())
    return [
        (comment.removeprefix("rule_").split("_wildcards")[0], int(cpus), "gpu" in gres, job)
        for folder, comment, cpus, gres, job in rows
        if folder == str(Path.cwd())
    ]


def test_only_rendering_asks_for_a_gpu_and_a_cancelled_job_resumes(snakemake, long_release):
    snakemake.configure(root=long_release.root, require_gpu=False)
    target = "cache/pix_b0012_frames.npy"
    process = snakemake.start(target, *PROFILE)
    try:
        wait_until(lambda: pieces() or process.poll() is not None)
        subprocess.run(["scancel", *(job for *_, job in submitted_jobs("running,pending"))], check=True)
    finally:
        output = finish(process, fails=True)
    kept = pieces()
    assert 0 < len(kept) < 12, output

    snakemake(target, *PROFILE)
    assert kept.items() <= pieces().items()
    assert_same_arrays(load_pixels("cache", 12), plain_pixels(long_release.root, 12))
    requests = {job[:3] for job in submitted_jobs()}
    assert requests == {("check_pixels", 1, False), ("render_pixels", 8, True), ("assemble_pixels", 1, False)}
    assert NOTHING_TO_DO in snakemake(target, *PROFILE)


def test_software_in_a_gpu_job_is_an_error_that_reaches_the_terminal(snakemake, release):
    snakemake.configure(root=release.root)
    assert "OpenGL fell back to software" in snakemake("cache/pix_b0001_frames.npy", *PROFILE, fails=True)
