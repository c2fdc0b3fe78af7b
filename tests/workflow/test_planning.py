import os
import re
import shutil
from pathlib import Path

import pytest

from support.files import snapshot
from support.workflow import CHECKOUT, NOTHING_TO_DO, copy_checkout, planned_jobs
from trajcache.ogbench.pixels import build_pixel_cache
from trajcache.ogbench.state import build_state_cache

PIXEL_JOBS = {"check_pixels": 1, "render_pixels": 1, "assemble_pixels": 1, "publish_pixels": 1}


def test_the_main_job_plans_as_typed_in_a_fresh_checkout(snakemake):
    checkout = copy_checkout(Path("checkout"))
    snakemake.arguments = []
    snakemake.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    output = snakemake("--profile", "slurm", "cache/pix_b1000_frames.npy", "--dry-run", cwd=checkout)
    assert planned_jobs(output) == {**PIXEL_JOBS, "collect_episodes": 1, "render_pixels": 4}
    jobs = re.findall(r"^rule (\w+):\n((?:    .*\n)+)", output, re.MULTILINE)
    assert len(jobs) == 8
    assert all(("gpu=1" in text) == (rule == "render_pixels") for rule, text in jobs)
    assert all("threads: 8" in text for rule, text in jobs if rule == "render_pixels")
    assert "collected here" in output and "set ogbench.root" in output
    assert not re.search(r"\| +(mujoco|gymnasium|ogbench|numba|OpenGL)$", output, re.MULTILINE)
    assert not (checkout / "cache").exists()


def test_the_default_target_is_budget_10_and_the_ogbench_target_follows_the_config(snakemake):
    snakemake.configure(budgets=[7, 12345], out_dir="elsewhere", episodes_per_job=5000)
    output = snakemake("--dry-run")
    assert set(re.findall(r"elsewhere/(\w+_b\d+)", output)) == {"cube_state_b0010", "pix_b0010"}
    output = snakemake("ogbench", "--dry-run")
    assert set(re.findall(r"elsewhere/\w+_b(\d+)", output)) == {"0007", "12345"}
    assert planned_jobs(output)["render_pixels"] == 1 + 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"rooot": "x"}, "unknown key 'ogbench.rooot'"), ({"root": "nowhere"}, "nowhere: the release folder does not")],
)
def test_a_bad_setting_stops_the_run(snakemake, settings, message):
    snakemake.configure(**settings)
    assert snakemake(fails=True).count(message) == 1
    assert not Path("cache").exists()


@pytest.mark.parametrize(("budget", "message"), [("10", "cache/pix_b0010_frames.npy"), ("9" * 12, "from 1 to 1000000")])
def test_a_bad_budget_stops_the_run(snakemake, budget, message):
    assert message in snakemake(f"cache/pix_b{budget}_frames.npy", "--dry-run", fails=True)


def test_the_documented_way_to_name_a_release_and_a_number_of_jobs(snakemake, release):
    setting = re.search("--config '(.*)'", (CHECKOUT / "config/README.md").read_text())[1]
    Path("release").symlink_to(release.root)
    output = snakemake("cache/pix_b0002_frames.npy", "-n", "-j1", "--config", setting.replace("/data/", ""))
    assert planned_jobs(output) == PIXEL_JOBS
    assert "threads:" not in output


def test_the_sidecar_decides_what_is_rebuilt(snakemake, release):
    build_state_cache(1, root=release.root)
    build_pixel_cache(1, root=release.root)
    targets = ["cache/pix_b0001_goals.npy", "cache/cube_state_b0001.npz", "--dry-run"]
    before = snapshot("cache")

    snakemake.arguments = ["--snakefile", copy_checkout(Path("moved checkout")) / "Snakefile"]
    snakemake.configure(root=shutil.copytree(release.root, "copy"), stall_seconds=9, episodes_per_job=1)
    assert NOTHING_TO_DO in snakemake(*targets, "--cores", "1")

    plan = Path(re.search(r"\.trajcache/\S+/plan.json", snakemake(targets[0], "--dry-run", "--force"))[0])
    plan.parent.mkdir(parents=True)
    for left_by_a_killed_run in ("plan.json", "qpos.npy", "meta.npz", "manifest.json"):
        plan.with_name(left_by_a_killed_run).touch()
        os.utime(plan.with_name(left_by_a_killed_run), (0, 0))
    assert NOTHING_TO_DO in snakemake(*targets)
    assert planned_jobs(snakemake(targets[0], "--dry-run", "--force")) == PIXEL_JOBS

    for change in ({"env": "cube-single-v0"}, {"renderer": "fast"}):
        snakemake.configure(root=release.root, **change)
        assert planned_jobs(snakemake(*targets)) == PIXEL_JOBS

    snakemake.configure(root=release.root)
    Path("upgrade/mujoco-99.0.dist-info").mkdir(parents=True)
    Path("upgrade/mujoco-99.0.dist-info/METADATA").write_text("Name: mujoco\nVersion: 99.0\n")
    snakemake.environment["PYTHONPATH"] = "upgrade"
    assert planned_jobs(snakemake(*targets)) == PIXEL_JOBS
    assert snapshot("cache") == before


@pytest.mark.parametrize("name", ["ogbench", "atari", "robotwin", "lerobot-audit", "convert", "report"])
def test_conda_jobs_use_the_locked_versions(name):
    pins = re.findall(r"- (\S+==\S+)", (CHECKOUT / f"envs/{name}.yaml").read_text())
    assert ("mujoco" if name == "ogbench" else "numpy") in {pin.split("==")[0] for pin in pins}
    assert set(pins) <= set((CHECKOUT / "requirements.lock").read_text().split())
