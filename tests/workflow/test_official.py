import importlib.util
import re
from pathlib import Path

import numpy as np
import pytest

from support.ogbench_live import FAMILIES, as_stored, joined, play, replayed, write_dataset
from support.workflow import NOTHING_TO_DO, planned_jobs


def test_the_plan_follows_from_names_and_settings(snakemake, bucket):
    snakemake.configure(url=bucket.url, datasets=["puzzle-4x6-play-v0"], size=128, budgets=[10])
    output = snakemake("ogbench", "cache/first-20/pix_scene-play-v0_frames.npy", "--dry-run")
    jobs = planned_jobs(output)
    assert (jobs["download_ogbench"], jobs["render_pixels"]) == (3, 56 + 1 + 1)
    assert "cache/128x128/visual-puzzle-4x6-play-v0-val.npz" in output and "cache/128x128/pix_b0010_meta.npz" in output
    assert "is built as its path says" in output
    # 5.5 million frames of 49 kB, in the pieces and in the cache.
    assert 540 < float(re.search(r"needs about ([\d.]+) GB", output)[1]) < 580
    assert not bucket.requests and not Path("cache").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("cache/cam-front.32x32/pix_b0010_frames.npy", "Ask for: cache/32x32.cam-front/pix_b0010_frames.npy"),
        ("cache/visual-scene-plai-v0.npz", "such as scene-play-v0"),
        ("cache/9999x64/visual-scene-play-v0.npz", "from 1 to 2048"),
    ],
)
def test_a_wrong_name_stops_the_run(snakemake, bucket, target, message):
    snakemake.configure(url=bucket.url)
    assert message in snakemake(target, "--dry-run", fails=True)


@pytest.mark.slow
@pytest.mark.skipif(importlib.util.find_spec("numba_cuda") is not None, reason="fast draws with CUDA here")
@pytest.mark.parametrize(("settings", "has_gpu"), [({}, False), ({"require_gpu": True}, True)])
def test_fast_rendering_on_the_cpu_asks_for_no_gpu(snakemake, settings, has_gpu):
    snakemake.configure(renderer="fast", **settings)
    output = snakemake(
        "cache/pix_b0010_frames.npy", "-n", "--set-resources", "render_pixels:gpu=1 if input.gpu else None"
    )
    assert re.findall(r", (gpu=\w+)", output) == ["gpu=1"] * has_gpu


@pytest.mark.slow
def test_download_then_build_offline_then_nothing_to_do(snakemake, bucket, trajcache):
    dataset = FAMILIES["antmaze"]
    episodes = [as_stored(play(dataset, 2, seed=seed)) for seed in range(3)]
    write_dataset(Path("server"), dataset, joined(episodes[:2]), episodes[2])
    for path in Path("server").iterdir():
        bucket.put(path.name, path.read_bytes())
    snakemake.configure(cache_dir="my cache", url=bucket.url, first_episodes=2, episodes_per_job=2)
    target = f"my cache/first-2/visual-{dataset}.npz"

    snakemake(target, "--until", "download_ogbench")
    assert len(bucket.requests) == 2
    assert planned_jobs(snakemake(target))["render_pixels"] == 2
    for ending, arrays in (("", joined(episodes[:2])), ("-val", episodes[2])):
        built = np.load(target.replace(".npz", f"{ending}.npz"))
        np.testing.assert_array_equal(built["observations"], replayed(dataset, arrays))

    for path in Path("my cache/downloads/ogbench").glob("*/*"):
        path.unlink()
    assert NOTHING_TO_DO in snakemake(target)
    result = trajcache("ogbench-dataset", dataset, "--url", "server", "--outdir", "my cache", "--first-episodes", 2)
    assert "Up to date" in result.stderr and result.stdout.splitlines()[0] == target
    assert len(bucket.requests) == 2
