import os
import warnings
from pathlib import Path

import zarr

from support.files import snapshot
from support.robotwin import record, write_hdf5, write_pickles
from support.workflow import NOTHING_TO_DO, planned_jobs
from trajcache.robotwin.build import build_zarr


def test_the_workflow_builds_only_what_is_outdated_and_keeps_a_store_through_bad_input(workdir, snakemake, arrays):
    root = workdir / "my $data; 1"
    pickles = write_pickles(root / "stack_2_D435_pkl", record([2, 3]))
    write_pickles(root / "stack_2_L515_pkl", record([1, 1]))
    write_hdf5(root / "lift/clean/data", record([3]))
    settings = {"root": root, "cameras": ["left"], "chunk_length": 2}
    snakemake.write_config(robotwin={**settings, "tasks": {"stack_2": 2, "lift": 1}, "variant": {"stack_2": "D435"}})
    build_zarr("lift", 1, **settings)

    assert planned_jobs(snakemake("robotwin"))["build_robotwin_zarr"] == 1
    store = Path("cache/robotwin/stack_2_2.zarr")
    assert arrays(store)["left_camera"].shape == (5, 3, 12, 16)
    with warnings.catch_warnings(action="error"):
        assert sorted(zarr.open_group(store, mode="r")) == ["data", "meta"]
    assert NOTHING_TO_DO in snakemake("robotwin", "--dry-run")

    # A run with other settings stops just before it publishes. Its store must not be the next run's.
    snakemake(store, "--until", "build_robotwin_zarr", "--config", "robotwin={cameras: [right]}")
    snakemake(store)
    assert "left_camera" in arrays(store)
    assert not list(store.parent.glob(".*.waiting"))

    before = snapshot(store, "**/*")
    os.truncate(pickles / "episode1/2.pkl", 100)
    assert "episode1/2.pkl: is truncated" in snakemake(store, fails=True)
    assert snapshot(store, "**/*") == before

    (pickles / "episode1/2.pkl").unlink()
    snakemake(store)
    assert arrays(store)["episode_ends"].tolist() == [2, 4]
