import os
import shutil

import pytest

from support.lerobot_datasets import write_dataset
from support.lerobot_faults import FAULTS
from trajcache.errors import TrajcacheError
from trajcache.lerobot.audit.build import audit_dataset
from trajcache.load import healthy_rows


def test_bad_rows_and_those_that_would_read_them_are_skipped(audit):
    path, bad = audit
    assert set(range(52)) - set(healthy_rows(path, 52)) == {bad}
    assert set(range(52)) - set(healthy_rows(path, 52, before=1, after=2)) == set(range(bad - 2, bad + 2))
    assert healthy_rows(path, 52, after=99)[0] == bad + 1


def test_a_dataset_whose_rows_are_numbered_otherwise_is_refused(audit):
    with pytest.raises(TrajcacheError, match="describes 52 rows, but the dataset has 40"):
        healthy_rows(audit[0], 40)


def test_an_audit_of_files_that_have_changed_is_refused(workdir, caplog):
    path = "cache/lerobot/robot.audit.json"
    write_dataset(workdir / "robot")
    (bad,) = FAULTS["nan_action"].copy(workdir / "robot", workdir / "faulty")
    for table in (workdir / "faulty").rglob("*.parquet"):
        os.utime(table, (0, 0))
    audit_dataset("robot", workers=1)
    assert len(healthy_rows(path, 52)) == 52
    shutil.copytree("faulty/data", "robot/data", dirs_exist_ok=True)
    with pytest.raises(TrajcacheError, match=r"parquet has changed since"):
        healthy_rows(path, 52)
    audit_dataset("robot", workers=1)
    assert set(range(52)) - set(healthy_rows(path, 52)) == {bad}
    shutil.move("robot", "elsewhere")
    assert len(healthy_rows(path, 52)) == 51 and "cannot be noticed" in caplog.text
