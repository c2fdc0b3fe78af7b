from pathlib import Path

import numpy as np
import pytest

from support import robotwin
from support.conversions import assert_alike, assert_equal, read_dataset, read_store, write_pixels
from support.environments import run_in
from support.lerobot_datasets import CAMERA, edit_json, write_dataset
from support.plain import plain_pixels
from support.workflow import NOTHING_TO_DO, planned_jobs
from trajcache.convert.robotwin import robotwin_to_lerobot
from trajcache.lerobot.metadata import read_metadata


def test_workflow_plans_from_nothing_and_knows_what_python_wrote(snakemake):
    robotwin.write_pickles(Path("data/lift_pkl"), robotwin.record([2]))
    written = robotwin_to_lerobot("lift", 1, codec="png")
    snakemake.write_config(lerobot={"datasets": {"again": written}}, convert={"robotwin": {"codec": "png"}})
    targets = [written, "cache/converted/ogbench/32x32/pix_b0002.lerobot", "cache/converted/lerobot/again.zarr"]
    output = snakemake(*targets, "--dry-run")
    assert f"Up to date: {written}" in output
    assert planned_jobs(output).items() >= {"convert_episodes": 2, "render_pixels": 1, "audit_dataset": 1}.items()


@pytest.mark.slow
def test_workflow(snakemake, release):
    robotwin.write_pickles(Path("my data/lift pot_pkl"), robotwin.record([3, 2], size=(64, 64)))
    dataset = write_dataset("my robot", camera="image")
    snakemake.write_config(
        ogbench={"root": release.root, "out_dir": "pixels"},
        robotwin={"root": "my data", "cameras": ["head"]},
        lerobot={"datasets": {"it's v1.2": str(dataset)}},
        convert={"robotwin": {"prompt": "lift $it; {now}"}},
    )
    names = ["robotwin/lift pot_2.lerobot", "ogbench/pix_b0002.lerobot", "lerobot/it's v1.2.zarr"]
    targets = [Path("cache/converted", name) for name in names]
    assert planned_jobs(snakemake(*targets))["convert_episodes"] == 3

    assert read_metadata(targets[0]).tasks == {0: "lift $it; {now}"}
    assert read_metadata(targets[1]).info.fps == 20
    pixels, found = plain_pixels(release.root, 2), read_dataset(targets[1])
    assert_equal(found, {"observation.images.main": pixels["frames"], "observation.images.goal": pixels["goals"]})
    assert_equal(read_store(targets[2]), {"top": read_dataset(dataset)[CAMERA]})

    robotwin_to_lerobot("lift pot", 2, root="my data", cameras=["head"], prompt="lift $it; {now}", force=True)
    Path("cache/lerobot/it's v1.2.audit.json").touch()
    Path("pixels/pix_b0002_frames.npy").touch()
    assert NOTHING_TO_DO in snakemake(*targets)
    edit_json(Path("cache/lerobot/it's v1.2.audit.provenance.json"), lambda record: record["recipe"].update(format=0))
    assert planned_jobs(snakemake(targets[2], "--force", "--dry-run"))["convert_episodes"] == 1
    Path("cache/lerobot/it's v1.2.audit.json").unlink()
    assert NOTHING_TO_DO in snakemake(*targets, "--dry-run")
    # The pixels are still there, and are to be replaced.
    sidecar = next(Path("pixels").glob("pix_b0002*.json"))
    edit_json(sidecar, lambda record: record["recipe"].update(format=0))
    assert planned_jobs(snakemake(*targets, "--dry-run"))["convert_episodes"] == 1

    (dataset / "meta/stats.json").unlink()
    output = snakemake(targets[2], fails=True)
    assert "is not written" in output and "statistics_missing" in output and (targets[2] / "data/top").is_dir()


def test_command_line(workdir, trajcache):
    write_pixels("pix", [2, 2], size=(64, 64))
    result = trajcache("ogbench-lerobot", "pix_frames.npy", "--codec", "av1", "--out", "lossy")
    assert result.stdout == "lossy\n" and "AV1 is lossy" in result.stderr and "Svt" not in result.stderr
    result = trajcache("lerobot-zarr", "lossy", "--cameras")
    assert set(read_store(result.stdout.strip())) == {"state", "action", "timestamp", "task_index", "episode_ends"}

    robotwin.write_pickles(Path("data/lift_pkl"), robotwin.record([2]))
    result = trajcache("robotwin-lerobot", "lift", "1", "--cameras", "head", "left", "--codec", "png")
    assert "observation.images.left_camera" in read_dataset(Path(result.stdout.strip()))
    result = trajcache("robotwin-lerobot", "lift", "1", "--codec", "h264")
    assert result.returncode == 1 and "'av1' or 'png'" in result.stderr and "Traceback" not in result.stderr


@pytest.mark.slow
def test_the_rules_own_environment_is_enough(workdir):
    episodes = robotwin.record([4, 3], size=(64, 64))
    robotwin.write_hdf5(Path("data/lift/demo_clean/data"), episodes)
    code = (
        "from trajcache.convert import lerobot, robotwin\n"
        "print(lerobot.lerobot_to_zarr(robotwin.robotwin_to_lerobot('lift', 2)))"
    )
    frames = [frame["observation"]["left_camera"]["rgb"] for frames in episodes for frame in frames[:-1]]
    assert_alike(read_store(run_in("convert", code).strip())["left_camera"], np.array(frames))
