"""What is scanned again, and what happens when a worker is lost."""

import errno
import json
import os
import shutil
import time
from pathlib import Path

import pytest

from support.environments import run_in
from support.lerobot_datasets import CAMERA, copy_dataset, overwrite, packets_of
from support.lerobot_faults import FAULTS, codes, garble_a_packet
from trajcache.config import load_config
from trajcache.errors import TrajcacheError
from trajcache.lerobot import info
from trajcache.lerobot.audit import checks, scans
from trajcache.lerobot.audit.build import open_gate, write_audit
from trajcache.lerobot.targets import audit_target
from trajcache.workers import WorkerPool

VIDEO = f"videos/{CAMERA}/chunk-000/file-001.mp4"


def test_only_a_changed_file_is_scanned_again(dataset, healthy, audit):
    root = dataset()
    assert audit(root).ok
    assert len(audit.tasks) == 4
    assert audit(root).ok and audit.tasks == []
    Path("moved").mkdir()
    root = root.rename(root.parent / "moved" / root.name)
    assert audit(root).dataset["path"] == str(root) and audit.tasks == []
    dates = (root / VIDEO).stat()
    position, size = packets_of(root / VIDEO)[8]
    overwrite(root / VIDEO, position, bytes(size))
    os.utime(root / VIDEO, ns=(dates.st_atime_ns, dates.st_mtime_ns))
    assert not audit(root).ok
    assert [task["file"] for task in audit.tasks] == [VIDEO]
    shutil.copy(healthy() / VIDEO, root / VIDEO)
    for piece in sorted(Path("cache/pieces/lerobot").iterdir()):
        piece.write_bytes(piece.read_bytes()[:20])
    assert audit(root).ok and len(audit.tasks) == 4


@pytest.mark.parametrize(
    "change", [lambda root: (root / VIDEO).unlink(), lambda root: (root / "meta/info.json").unlink()]
)
def test_the_gate_goes_when_the_dataset_changes(change, dataset, audit):
    audit(root := dataset())
    target = audit_target(load_config({"lerobot": {"datasets": {root.name: str(root)}}}), root.name)
    open_gate(target)
    gate = Path(f"cache/lerobot/{root.name}.ok")
    assert audit(root).ok and gate.exists()
    change(root)
    with pytest.raises(TrajcacheError):
        audit(root)
        open_gate(target)
    assert not gate.exists()


def test_the_sidecar_has_the_time_of_the_checks(dataset, audit, monkeypatch):
    monkeypatch.setattr(checks, "check_totals", lambda *_: time.sleep(0.3))
    audit(dataset(), out="a.json")
    assert json.loads(Path("a.provenance.json").read_text())["seconds"] >= 0.3


@pytest.mark.parametrize("failing", ["meta/info.json", "meta/tasks.parquet", "meta/stats.json"])
def test_a_disk_that_failed_once_is_asked_again(failing, dataset, audit, monkeypatch):
    def require_content(root, file):
        if file == failing:
            raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch:
        patch.setattr(info, "require_content", require_content)
        assert codes(audit(root := dataset())) == ["metadata_unreadable"]
    assert audit(root).ok


def test_a_file_that_is_not_ours_stays(dataset, audit):
    Path("mine.json").write_text("{}")
    with pytest.raises(TrajcacheError, match="neither trusted nor overwritten"):
        audit(dataset(), out="mine.json")
    assert Path("mine.json").read_text() == "{}"


_FAILING_WORKER = """
import os, signal
from trajcache.lerobot.audit.worker import Scanner, serve

class Failing(Scanner):
    def handle(self, task, progress):
        if task["file"].endswith("000001.mp4"):
            os.kill(os.getpid(), signal.SIGSEGV)
        if task["file"].endswith("000003.mp4"):
            signal.pause()
        return super().handle(task, progress)

serve(Failing())
"""


def test_a_decoder_that_crashes_or_hangs_loses_only_its_own_file(healthy, audit, workdir, monkeypatch):
    FAULTS["packet_zeroed"].copy(healthy("v2.1"), workdir / "robot")
    Path("failing_worker.py").write_text(_FAILING_WORKER)
    pool = lambda _, *args, **options: WorkerPool("failing_worker", *args, **options, environment={"PYTHONPATH": "."})  # noqa: E731
    monkeypatch.setattr(scans, "WorkerPool", pool)
    config = load_config({"lerobot": {"datasets": {"robot": "robot"}, "stall_seconds": 6}})
    result = write_audit(audit_target(config, "robot"), config, workers=1)
    assert codes(result) == ["video_unreadable", "video_damaged", "video_unreadable"]
    assert "died (SIGSEGV)" in result.findings[0].message and "stalled" in result.findings[2].message
    assert result.healthy_episodes == [0]
    # The cause may have been the machine's, so those two are tried again.
    assert audit("robot").healthy_episodes == [0, 1, 3]
    assert len(audit.tasks) == 2


def test_the_command_fails_on_an_error_and_needs_no_torch(healthy, workdir, trajcache):
    FAULTS["nan_action"].copy(healthy(), workdir / "robot")
    result = trajcache("lerobot-audit", "robot", PYTHONPROFILEIMPORTTIME="1")
    assert result.returncode == 1
    assert "1 error, no warnings. 1 of 52 rows are bad, and 3 of 4 episodes are healthy" in result.stdout
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "av" in imported and not imported & {"torch", "lerobot", "pandas.core"}
    result = trajcache("lerobot-audit", "--dataset-path", healthy(), "--json", "--out=a.json")
    assert (result.returncode, json.loads(result.stdout)) == (0, json.loads(Path("a.json").read_text()))


@pytest.mark.slow
def test_the_rules_own_environment_finds_the_same(healthy, audit, workdir):
    """It has later versions of PyAV and numpy than Python 3.11 gets."""
    roots = [healthy(camera="image"), healthy(camera="hevc-open")]
    for name in ("packet_zeroed", "video_cut_short", "frames_dropped", "parquet_without_footer", "nan_action"):
        FAULTS[name].copy(healthy(camera="h264-reordered"), workdir / name)
        roots.append(workdir / name)
    roots.append(copy_dataset(healthy(camera="av1"), workdir / "garbled"))
    garble_a_packet(roots[-1] / VIDEO, 8)
    content = (roots[-1] / VIDEO).read_bytes()
    (roots[-1] / VIDEO).write_bytes(content.replace(b"VideoHandler", b"Vid\xe9oHandler"))
    code = """
import sys
from trajcache.lerobot.audit.build import audit_dataset
for root in sys.argv[1:]:
    audit = audit_dataset(root, cache_dir="theirs", workers=1)
    print([finding.code for finding in audit.findings], audit.bad_rows)
"""
    expected = [f"{[finding.code for finding in result.findings]} {result.bad_rows}" for result in map(audit, roots)]
    assert run_in("lerobot-audit", code, *roots).splitlines() == expected
    assert expected[-1] == "['video_damaged'] [[32, 34]]"
