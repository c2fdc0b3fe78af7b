import base64
import re
from pathlib import Path

import pytest

from support.lerobot_datasets import write_dataset
from support.lerobot_faults import FAULTS
from support.workflow import NOTHING_TO_DO, planned_jobs
from trajcache.ogbench.state import build_state_cache
from trajcache.workflow.init import init_folder


def carried_page(report):
    (encoded,) = re.findall(r"data:text/html;[^,\"]*base64,([\w+/=]+)", Path(report).read_text())
    return base64.b64decode(encoded).decode()


def test_the_target_builds_no_cache_and_waits_for_those_that_are_asked_for(release, snakemake):
    snakemake.configure(root=release.root, out_dir="my $states", budgets=[1])
    assert set(planned_jobs(snakemake("report"))) == {"report", "write_report", "publish_report"}
    assert "no cache to show" in Path("cache/report.html").read_text()

    output = snakemake("report", "my $states/cube_state_b0002.npz")
    assert "Ready: cache/report.html" in output and "cube_state_b0002" in Path("cache/report.html").read_text()
    assert NOTHING_TO_DO in snakemake("report", "--dry-run")

    Path("cache/report.html").write_text("mine")
    assert "neither trusted nor overwritten" in snakemake("report", "--forceall", fails=True)
    assert Path("cache/report.html").read_text() == "mine"


@pytest.mark.slow
def test_snakemakes_own_report_carries_the_page_in_a_new_folder(release, snakemake):
    init_folder(".")
    snakemake.arguments = []
    build_state_cache(2, root=release.root)
    assert "downloading" not in snakemake("--report", "report.html")
    assert "cube_state_b0002" in carried_page("report.html")
    assert not list(Path("cache").glob("*b0010*"))


@pytest.mark.slow
def test_the_page_follows_named_targets_even_past_a_shut_gate(workdir, snakemake):
    FAULTS["nan_action"].copy(write_dataset("sound"), Path("robot"))
    snakemake.write_config(lerobot={"datasets": {"robot": {"path": "robot"}}})
    snakemake("report")
    snakemake("report", "lerobot", "cache/lerobot/robot.ok", "--keep-going", fails=True)
    assert "not_finite" in Path("cache/report.html").read_text()


@pytest.mark.slow
def test_a_module_gets_the_page_after_its_caches(release, snakemake):
    Path("Snakefile").write_text(
        "from trajcache.workflow.files import SNAKEFILE\n"
        "rule mine:\n    input: 'cache/report.html', 'cache/cube_state_b0002.npz'\n"
        f"module trajcache:\n    snakefile: SNAKEFILE\n    config: {{'ogbench': {{'root': {str(release.root)!r}}}}}\n"
        "use rule * from trajcache as trajcache_*\n"
    )
    snakemake.arguments = []
    snakemake("--cores", "1", "--report", "report.html", "--report-after-run")
    assert "cube_state_b0002" in carried_page("report.html")
