"""The audit and the probe, against lerobot itself."""

import os
from pathlib import Path

import pytest

from support.environments import python_of
from support.lerobot_datasets import CAMERA, copy_dataset
from support.lerobot_faults import FAULTS, codes, faults_for, garble_a_packet, rows_in
from support.lerobot_judge import judge, real_lerobot, v2_packages
from trajcache.errors import TrajcacheError
from trajcache.lerobot.probe import probe_dataset

slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def own_hugging_face_cache(tmp_path, monkeypatch, user_environment):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setitem(user_environment, "HF_HOME", os.environ["HF_HOME"])


def damaged_copies(source, names, audit):
    cases = {}
    for name in names:
        FAULTS[name].copy(source, root := Path(f"{source.parent.name}-{name}").absolute())
        cases[root.name] = source, root, audit(root)
        assert codes(cases[root.name][2]) == [FAULTS[name].code]
    return cases


def assert_agreement(cases, path=()):
    for name, verdict in judge(cases, path).items():
        assert verdict.failing or verdict.wrong or not verdict.opens, f"{name} does not trouble lerobot"
        assert not verdict.missed, name
        assert verdict.reads_healthy_episodes, name
        if verdict.opens and "reordered" not in name:  # Nor are there many rows too many.
            assert len(rows_in(cases[name][2].bad_rows)) <= len(verdict.failing | verdict.wrong) + 2, name


@slow
def test_every_fault_in_a_dataset_that_lerobot_wrote(healthy, audit, workdir):
    real_lerobot("write", root=(source := workdir / "av1/robot"), lengths=[10, 14, 16, 12])
    assert audit(source).findings == []
    cases = damaged_copies(source, FAULTS, audit)
    assert len(cases) == 14
    reordered = copy_dataset(healthy(camera="h264-reordered"), workdir / "reordered/robot")
    cases |= damaged_copies(reordered, ["packet_zeroed", "video_cut_short", "frames_dropped"], audit)
    garble_a_packet(copy_dataset(source, root := workdir / "garbled") / f"videos/{CAMERA}/chunk-000/file-001.mp4", 8)
    open_gops = healthy(camera="hevc-open")
    cases["reordered, in open GOPs"] = open_gops, open_gops, audit(open_gops)
    assert_agreement(cases | {"garbled": (source, root, audit(root))})


@slow
def test_every_fault_of_v2(healthy, audit):
    assert_agreement(damaged_copies(healthy("v2.1", camera="av1"), faults_for("v2.1"), audit), [v2_packages()])


@slow
def test_the_probe_reads_an_audits_rows_as_a_target(healthy, workdir, snakemake):
    FAULTS["packet_zeroed"].copy(healthy(camera="av1"), workdir / "robot")
    probe = {"rows": "audit", "python": python_of("lerobot"), "workers": 1}
    snakemake.write_config(lerobot={"datasets": {"robot": {"path": "robot", "probe": probe}}})
    output = snakemake("cache/lerobot/robot.probe.txt", fails=True)
    assert f"DECODE_FAILURE\t{workdir}/robot/videos/{CAMERA}/chunk-000/file-001.mp4\t" in output
    assert all(
        line in output for line in ("DATASET_LENGTH\t52", "ROW_FAILURE\t32", "ROW_FAILURE\t33", "ROWS_READ\t2\t2")
    )
    assert "SETUP_FAILURE" not in output
    assert not Path("cache/lerobot/robot.probe.txt").exists()


@slow
def test_the_probe_shuffles_v2_with_the_old_scripts_arguments(healthy, workdir, trajcache):
    FAULTS["last_frame_missing"].copy(healthy("v2.1", camera="av1"), workdir / "robot")
    arguments = [
        "--dataset-path=robot",
        "--samples-per-seed=20",
        "--seeds",
        *range(6),
        "--python",
        python_of("lerobot"),
    ]
    result = trajcache("lerobot-probe", *arguments, PYTHONPATH=str(v2_packages()))
    lines = [line.split("\t") for line in result.stdout.splitlines()]
    assert (result.returncode, lines[0]) == (1, ["DATASET_LENGTH", "52"]), result.stderr
    outcomes = [line for line in lines if line[0].startswith("SEED")]
    assert [line[1] for line in outcomes] == list("012345")
    assert {line[0] for line in outcomes} == {"SEED_PASS", "SEED_STOP"}
    assert {line[1] for line in lines if line[0] == "ROW_FAILURE"} == {"39"}
    assert {Path(line[1]).name for line in lines if line[0] == "DECODE_FAILURE"} == {"episode_000002.mp4"}


_TRAINING_CLASS = """
import os
from lerobot.datasets.lerobot_dataset import LeRobotDataset

class Values:
    '''Holds something that does not survive a fork.'''

    def __init__(self, dataset_path, horizon, tag):
        assert (horizon, tag) == (10, "t")
        self.rows, self.owner = LeRobotDataset("a/b", dataset_path), os.getpid()

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, row):
        assert os.getpid() == self.owner
        return self.rows[row]
"""


@slow
def test_the_probe_tells_a_bad_setup_from_a_bad_file(healthy, workdir):
    Path("training.py").write_text(_TRAINING_CLASS)
    named = {"dataset_class": "training:Values", "arguments": {"horizon": 10}, "tag": "t"}
    probed = probe_dataset(healthy(), seeds=[0], workers=2, python=python_of("lerobot"), **named)
    assert [line.split("\t")[0] for line in probed.lines] == [
        "DATASET_LENGTH",
        "ROW_FAILURE",
        "SEED_STOP",
        "SETUP_FAILURE",
    ]
    assert not probed.ok and len(probed.failed_rows) == 1


def test_the_probe_without_lerobot(healthy):
    with pytest.raises(TrajcacheError, match=r"cannot import lerobot.* --sdm conda"):
        probe_dataset(healthy())
    with pytest.raises(TrajcacheError, match="no-python: No such file"):
        probe_dataset(healthy(), python="no-python")
