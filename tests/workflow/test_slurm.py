"""Submits to the one-machine cluster that .ci/slurm starts."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
import zarr

from support import atari, robotwin
from support.files import pieces, wait_until
from support.lerobot_datasets import write_dataset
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


def test_every_source_builds_offline_and_only_rendering_asks_for_a_gpu(snakemake, trajcache, release, bucket):
    profile = Path("slurm/profile.yaml")
    profile.write_text(profile.read_text().replace('gpu_partition: ""', 'gpu_partition: "gpu"'))
    records, datasets = atari.transitions(3)
    other = atari.NAME.replace("run_1", "run_2")
    for name in (atari.NAME, other):
        bucket.put(name, atari.shard(records))
    episodes = robotwin.record([2, 3])
    robotwin.write_pickles(Path("data/lift_pkl"), episodes)
    snakemake.write_config(
        ogbench={"root": release.root, "require_gpu": False},
        atari={"url": bucket.url, "runs": [2], "existing_shards": "nowhere"},
        lerobot={"datasets": {"arm": {"path": write_dataset("arm")}}},
    )
    targets = ["cache/pix_b0002_frames.npy", f"cache/atari/{atari.NAME}.hdf5", "atari"]
    targets += ["cache/robotwin/lift_2.zarr", "cache/lerobot/arm.ok"]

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
    assert_same_arrays(load_pixels("cache", 2), plain_pixels(release.root, 2))
    for name in (atari.NAME, other):
        atari.assert_holds(f"cache/atari/{name}.hdf5", datasets)
    frames = [frame["observation"]["head_camera"]["rgb"].tolist() for episode in episodes for frame in episode]
    assert zarr.open_array("cache/robotwin/lift_2.zarr/data/head_camera")[:].transpose(0, 2, 3, 1).tolist() == frames
    assert json.loads(Path("cache/lerobot/arm.audit.json").read_text())["healthy_episodes"] == [0, 1, 2, 3]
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
