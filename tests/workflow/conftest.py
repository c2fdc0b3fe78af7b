import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import zarr

from support import atari, robotwin
from support.lerobot_datasets import write_dataset
from support.plain import assert_same_arrays, load_pixels, plain_pixels
from support.releases import Release


@pytest.fixture
def long_release(workdir, episodes, snakemake):
    """Takes long enough to render that a run can be caught midway."""
    snakemake.environment["TRAJCACHE_PLAIN_RENDERING"] = "1"
    generator = np.random.default_rng(0)
    moved = [{**episode, "qpos": episode["qpos"] + generator.normal(0, 0.01, 21)} for episode in episodes * 3]
    return Release(workdir / "long", moved, [range(12)])


@pytest.fixture
def every_source(snakemake, release, bucket):
    """A small input of each source, configured. `check` looks at what `targets` built from them."""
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

    def check():
        assert_same_arrays(load_pixels("cache", 2), plain_pixels(release.root, 2))
        for name in (atari.NAME, other):
            atari.assert_holds(f"cache/atari/{name}.hdf5", datasets)
        frames = [frame["observation"]["head_camera"]["rgb"].tolist() for episode in episodes for frame in episode]
        assert (
            zarr.open_array("cache/robotwin/lift_2.zarr/data/head_camera")[:].transpose(0, 2, 3, 1).tolist() == frames
        )
        assert json.loads(Path("cache/lerobot/arm.audit.json").read_text())["healthy_episodes"] == [0, 1, 2, 3]

    return SimpleNamespace(targets=targets, check=check)
