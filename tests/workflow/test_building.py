import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

from support.files import pieces, snapshot, wait_until
from support.plain import assert_same_arrays, load_pixels, load_states, plain_pixels, plain_states
from support.workflow import CHECKOUT, NOTHING_TO_DO, finish, planned_jobs


def test_build_rerun_change_and_bad_input(snakemake, release):
    snakemake.configure(cache_dir="my cache", root=release.root, episodes_per_job=2)
    targets = ["my cache/pix_b0003_frames.npy", "my cache/cube_state_b0003.npz"]

    def assert_right():
        assert_same_arrays(load_pixels("my cache", 3), plain_pixels(release.root, 3))
        assert_same_arrays(load_states(targets[1]), plain_states(release.root, 3))

    output = snakemake(*targets)
    assert planned_jobs(output)["render_pixels"] == 2
    assert "Ready: my cache/pix_b0003_frames.npy" in output and "collected" not in output
    assert_right()
    (log,) = Path(".trajcache").glob("*/logs/render_pixels_b0003_1_of_2.log")
    assert b"frames/s" in log.read_bytes() and b"\r" not in log.read_bytes()

    built = snapshot("my cache", "**/*")
    assert NOTHING_TO_DO in snakemake(*targets)

    release.set_value(0, "action", (1, 2), np.nan)
    output = snakemake(*targets, "--keep-going", fails=True)
    assert output.count("take 0.npz: action has NaN in row 1") == 1
    assert "action has NaN" in output[-1000:]
    assert snapshot("my cache", "**/*") == built

    rendered = pieces("my cache")
    release.set_value(0, "action", (1, 2), 0.25)
    snakemake(*targets)
    assert_right()
    assert pieces("my cache") == rendered


def test_collected_episodes_through_a_users_own_snakefile(snakemake):
    Path("Snakefile").write_text(
        "rule train:\n    input: 'cache/cube_state_b0002.npz'\n    output: 'model'\n    shell: 'cp {input} {output}'\n"
        f"module trajcache:\n    snakefile: {str(CHECKOUT / 'Snakefile')!r}\n    config: config\n"
        "use rule * from trajcache as trajcache_*\n"
    )
    snakemake.arguments = ["--cores", "2"]
    snakemake.configure(seed=3)
    assert "collected here" in snakemake()
    (root,) = Path("cache/collected").glob("*seed3*")
    assert_same_arrays(load_states("model"), plain_states(root, 2))

    archive = root / "data/episode-000001.npz"
    archive.unlink()
    assert f"{archive}: this archive is missing" in (output := snakemake(fails=True))
    assert "to collect it again" in output
    shutil.rmtree(root)
    snakemake.configure(seed=3, stall_seconds=99)
    assert NOTHING_TO_DO in snakemake()


def test_a_file_that_appears_during_the_build_is_kept(snakemake, release):
    snakemake.configure(root=release.root)
    process = snakemake.start("cache/pix_b0003_frames.npy")
    wait_until(lambda: any(Path(".trajcache").glob("*/*/plan.json")))
    Path("cache").mkdir(exist_ok=True)
    Path("cache/pix_b0003_goals.npy").write_text("from an old script")
    assert "it has no pix_b0003.provenance.json" in finish(process, fails=True)
    assert [content for *_, content in snapshot("cache").values()] == [b"from an old script"]


@pytest.mark.parametrize(("name", "flags"), [("pix_b0002_goals.npy", []), ("pix_b0002_frames.npy", ["--forceall"])])
def test_a_users_own_file_stops_the_run(snakemake, release, name, flags):
    snakemake.configure(root=release.root)
    Path("cache").mkdir()
    Path("cache", name).write_text("from an old script")
    before = snapshot("cache", "**/*")
    output = snakemake("cache/pix_b0002_frames.npy", *flags, fails=True)
    assert f"cache/{name}: it has no pix_b0002.provenance.json" in output and "move it away" in output
    assert snapshot("cache", "**/*") == before


def test_a_killed_run_resumes_and_a_live_one_is_not_disturbed(snakemake, long_release):
    snakemake.configure(root=long_release.root)
    target = "cache/pix_b0012_frames.npy"
    process = snakemake.start(target, "--cores", "1")
    try:
        wait_until(pieces)
        os.killpg(process.pid, signal.SIGSTOP)
        assert "cannot be locked" in snakemake(target, fails=True)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
    kept = pieces()
    assert 0 < len(kept) < 12 and not Path(target).exists()

    assert f"{len(kept)} already rendered" in snakemake(target)
    assert kept.items() <= pieces().items()
    assert_same_arrays(load_pixels("cache", 12), plain_pixels(long_release.root, 12))


def test_two_builds_into_one_cache_folder(snakemake, release, workdir):
    snakemake.configure(cache_dir=workdir / "shared", root=release.root)
    runs = [
        snakemake.start(f"{workdir}/shared/pix_b000{budget}_meta.npz", "--directory", f"user {budget}")
        for budget in (2, 3)
    ]
    for budget, process in zip((2, 3), runs, strict=True):
        finish(process)
        assert_same_arrays(load_pixels("shared", budget), plain_pixels(release.root, budget))
