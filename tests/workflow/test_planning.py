import re
import shutil
from pathlib import Path

import pytest

from support.files import snapshot
from support.workflow import CHECKOUT, NOTHING_TO_DO, copy_checkout, planned_jobs
from trajcache.ogbench.pixels import build_pixel_cache
from trajcache.ogbench.state import build_state_cache


def test_the_main_job_plans_as_typed_in_a_fresh_checkout(snakemake):
    checkout = copy_checkout(Path("checkout"))
    snakemake.arguments = []
    snakemake.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    output = snakemake("--profile", "slurm", "cache/pix_b1000_frames.npy", "--dry-run", cwd=checkout)
    assert planned_jobs(output) == {"collect_episodes": 1, "check_pixels": 1, "render_pixels": 4, "assemble_pixels": 1}
    jobs = re.findall(r"^rule (\w+):\n((?:    .*\n)+)", output, re.MULTILINE)
    assert len(jobs) == 7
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


def test_the_sidecar_decides_what_is_rebuilt(snakemake, release):
    build_state_cache(1, root=release.root)
    build_pixel_cache(1, root=release.root)
    targets = ["cache/pix_b0001_goals.npy", "cache/cube_state_b0001.npz", "--dry-run"]
    pixels_only = {"check_pixels": 1, "render_pixels": 1, "assemble_pixels": 1}
    before = snapshot("cache")

    snakemake.arguments = ["--snakefile", copy_checkout(Path("moved checkout")) / "Snakefile"]
    snakemake.configure(root=shutil.copytree(release.root, "copy"), stall_seconds=9, episodes_per_job=1)
    assert NOTHING_TO_DO in snakemake(*targets, "--cores", "1")

    for change in ({"env": "cube-single-v0"}, {"renderer": "fast"}):
        snakemake.configure(root=release.root, **change)
        assert planned_jobs(snakemake(*targets)) == pixels_only

    snakemake.configure(root=release.root)
    Path("upgrade/mujoco-99.0.dist-info").mkdir(parents=True)
    Path("upgrade/mujoco-99.0.dist-info/METADATA").write_text("Name: mujoco\nVersion: 99.0\n")
    snakemake.environment["PYTHONPATH"] = "upgrade"
    assert planned_jobs(snakemake(*targets)) == pixels_only
    assert snapshot("cache") == before


def test_conda_jobs_use_the_locked_versions():
    pins = re.findall(r"- (\S+==\S+)", (CHECKOUT / "envs/ogbench.yaml").read_text())
    assert "mujoco" in {pin.split("==")[0] for pin in pins}
    assert set(pins) <= set((CHECKOUT / "requirements.lock").read_text().split())
