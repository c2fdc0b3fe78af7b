import shutil
from pathlib import Path

import pytest

from support.lerobot_faults import FAULTS
from support.workflow import NOTHING_TO_DO, planned_jobs

NAME = "it's $my robot; 1"
GATE = Path(f"cache/lerobot/{NAME}.ok")


def test_the_gate_follows_the_audit(dataset, healthy, snakemake):
    root = dataset()
    snakemake.write_config(lerobot={"datasets": {NAME: {"path": root}, "unasked": {"path": "nowhere"}}})
    assert "no errors, no warnings" in snakemake(GATE)
    assert GATE.exists()
    shutil.rmtree(root)
    FAULTS["lfs_pointer"].copy(healthy(), root)
    assert "git lfs pull" in snakemake(f"cache/lerobot/{NAME}.audit.json")
    assert not GATE.exists()
    output = snakemake(GATE, fails=True)
    assert "is withheld" in output and planned_jobs(output) == {"pass_audit": 1}
    assert not GATE.exists()


@pytest.mark.slow
def test_the_target_does_all_the_work_before_a_gate_fails(dataset, snakemake):
    rollouts = dataset("v2.1", success=(True, False, True, True))
    snakemake.write_config(
        lerobot={"datasets": {NAME: str(dataset()), "r": {"path": rollouts, "tag": "t", "failure_reward": -20}}}
    )
    output = snakemake("lerobot", fails=True)
    assert "returns_missing" in output and "return_min: -33 and return_max: 0" in output
    assert Path(f"cache/lerobot/{NAME}.audit.json").exists()
    shutil.copy("cache/lerobot/r/returns_t.parquet", rollouts / "meta")
    assert "compute_returns" not in planned_jobs(snakemake("lerobot"))
    assert GATE.exists() and Path("cache/lerobot/r.ok").exists()
    shutil.rmtree(".snakemake")
    output = snakemake("lerobot")
    assert NOTHING_TO_DO in output and "4 of 4 episodes are healthy" in output

    (rollouts / "meta/tasks.jsonl").unlink()
    assert planned_jobs(snakemake("cache/lerobot/r.ok", "--dry-run"))["audit_dataset"] == 1
    assert Path("cache/lerobot/r.ok").exists()
    shutil.rmtree(rollouts)
    assert "there is no such folder" in snakemake("cache/lerobot/r.ok", fails=True)
    assert not Path("cache/lerobot/r.ok").exists()


@pytest.mark.slow
def test_what_cannot_be_planned(dataset, snakemake):
    snakemake.write_config(lerobot={"datasets": {NAME: {"path": dataset(), "tag": "t"}}})
    assert "lerobot.datasets has no 'other'" in snakemake("cache/lerobot/other.ok", fails=True)
    assert "tag is 't'" in snakemake(f"cache/lerobot/{NAME}/returns_u.parquet", fails=True)
    GATE.parent.mkdir(parents=True)
    GATE.write_text("mine")
    assert "neither trusted nor overwritten" in snakemake(GATE, fails=True)
    assert GATE.read_text() == "mine"
