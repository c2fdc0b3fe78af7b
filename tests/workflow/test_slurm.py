"""Submits to the one-machine cluster that .ci/slurm starts."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.files import pieces, wait_until
from support.plain import assert_same_arrays, load_pixels, plain_pixels
from support.workflow import NOTHING_TO_DO, finish
from trajcache.workflow.init import init_folder

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not os.environ.get("TRAJCACHE_TEST_SLURM"), reason="see .ci/slurm")]

PROFILE = ["--profile", "slurm", "--latency-wait=5", "--seconds-between-status-checks=1"]
PROFILE += ["--slurm-init-seconds-before-status-checks=1"]
LONG_TARGET = "cache/pix_b0012_frames.npy"


@pytest.fixture(autouse=True)
def lab(snakemake):
    init_folder(".")
    snakemake.arguments = []


def submitted_jobs(states="all"):
    """Rule, CPUs, GPU request, partition and id of the jobs that were submitted from this directory."""
    fields = "WorkDir:|,Comment:|,NumCPUs:|,tres-per-job:|,Partition:|,JobID:"
    listing = subprocess.check_output(["squeue", "--noheader", f"--states={states}", f"--Format={fields}"], text=True)
    return [
        (comment.removeprefix("rule_").split("_wildcards")[0], int(cpus), "gpu" in gres, partition, job)
        for folder, comment, cpus, gres, partition, job in (line.split("|") for line in listing.splitlines())
        if folder == str(Path.cwd())
    ]


def test_every_source_builds_offline_and_only_rendering_asks_for_a_gpu(snakemake, trajcache, every_source, bucket):
    profile = Path("slurm/profile.yaml")
    profile.write_text(profile.read_text().replace('gpu_partition: ""', 'gpu_partition: "gpu"'))
    targets = every_source.targets

    prepared = trajcache("prepare", *targets, *PROFILE, *snakemake.arguments)
    assert prepared.returncode == 0, prepared.stderr
    assert (len(bucket.requests), submitted_jobs()) == (2, [])
    bucket.objects.clear()

    assert "This build needs about" in snakemake(*targets, *PROFILE)
    assert {job[:4] for job in submitted_jobs()} == {
        ("check_pixels", 1, False, "cpu"),
        ("render_pixels", 8, True, "gpu"),
        ("assemble_pixels", 1, False, "cpu"),
        ("convert_atari_shard", 8, False, "cpu"),
        ("convert_atari_batch", 8, False, "cpu"),
        ("build_robotwin_zarr", 8, False, "cpu"),
        ("audit_dataset", 8, False, "cpu"),
    }
    every_source.check()
    assert NOTHING_TO_DO in snakemake(*targets, *PROFILE)


def cancel_the_job(process):
    subprocess.run(["scancel", *(job for *_, job in submitted_jobs("running,pending"))], check=True)
    finish(process, fails=True)


def kill_snakemake(process):
    """Its render job goes on, and meets the next run's jobs."""
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert submitted_jobs("running")


@pytest.mark.parametrize("interrupt", [cancel_the_job, kill_snakemake])
def test_an_interrupted_build_resumes(snakemake, long_release, interrupt):
    snakemake.configure(root=long_release.root, require_gpu=False)
    process = snakemake.start(LONG_TARGET, *PROFILE, "--set-threads", "render_pixels=1")
    try:
        wait_until(lambda: pieces() or process.poll() is not None)
    finally:
        interrupt(process)
    kept = pieces()
    assert 0 < len(kept) < 12

    snakemake(LONG_TARGET, *PROFILE)
    assert kept.items() <= pieces().items()
    assert_same_arrays(load_pixels("cache", 12), plain_pixels(long_release.root, 12))
    assert NOTHING_TO_DO in snakemake(LONG_TARGET, *PROFILE)


def test_software_in_a_gpu_job_is_an_error_that_reaches_the_terminal(snakemake, release):
    snakemake.configure(root=release.root)
    assert "OpenGL fell back to software" in snakemake("cache/pix_b0001_frames.npy", *PROFILE, fails=True)
