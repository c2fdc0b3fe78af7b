import shlex
import subprocess

import numpy as np
import pyarrow.parquet as pq
import pytest

from support.lerobot_datasets import edit_json, edit_rows
from support.lerobot_faults import FAULTS, codes
from trajcache.errors import TrajcacheError
from trajcache.lerobot.returns import build_returns

SUCCESS = (True, False, True, False)
SIDECAR = "meta/returns_t.parquet"


@pytest.fixture
def rollouts(dataset):
    """With a sidecar, put in place by the command that is printed, and declared as RLinf declares it."""
    root = dataset("v2.1", camera=None, success=SUCCESS)
    subprocess.run(shlex.split(build_returns(root, "t").summary().split("reads it: ")[1]), check=True)
    declared = {name: {"dtype": "float32", "shape": [1]} for name in ("return", "reward", "prompt")}
    edit_json(root / "meta/info.json", lambda info: info["features"].update(declared))
    return root


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
@pytest.mark.parametrize(("kind", "gamma"), [(None, 1.0), ("rollout", 0.97), ("SFT", 0.5)])
def test_returns_are_discounted_sums_in_float32(version, kind, gamma, dataset, audit):
    root = dataset(version, camera=None, success=SUCCESS)
    built = build_returns(root, "t", type=kind, gamma=gamma, failure_reward=-50)
    expected = []
    for episode, length in enumerate((10, 14, 16, 12)):
        rewards = [-1] * (length - 1) + [0 if SUCCESS[episode] or kind == "SFT" else -50]
        prompt = "perform the task" if version == "v3.0" else ["pick it up", "put it down"][episode % 2]
        total, rows = np.float32(0), []
        for frame in reversed(range(length)):
            total = np.float32(rewards[frame]) + np.float32(gamma) * total
            rows.insert(0, (episode, frame, float(total), rewards[frame], prompt))
        expected += rows
    table = pq.read_table(built.path)
    assert table.column_names == ["episode_index", "frame_index", "return", "reward", "prompt"]
    assert [tuple(row.values()) for row in table.to_pylist()] == expected
    assert (built.return_min, built.return_max) == (min(row[2] for row in expected), 0)
    built.destination.write_bytes(built.path.read_bytes())
    limits = {"return_min": float(f"{built.return_min:.9g}"), "return_max": 0}
    assert audit(root, tag="t", type=kind, gamma=gamma, failure_reward=-50, **limits).findings == []


def test_returns_are_rebuilt_only_for_a_change_that_matters(rollouts):
    path = build_returns(rollouts, "t").path
    first = path.stat().st_ino
    assert build_returns(rollouts, "t").path.stat().st_ino == first
    assert build_returns(rollouts, "t", failure_reward=-10).return_min == -23


def test_returns_refuse_what_would_make_them_wrong(dataset, healthy, workdir):
    with pytest.raises(TrajcacheError, match=r"file-000.parquet: it has no column is_success"):
        build_returns(healthy(), type="rollout")
    FAULTS["parquet_without_footer"].copy(healthy(), workdir / "cut")
    with pytest.raises(TrajcacheError, match=r"file-001.parquet: it cannot be read"):
        build_returns("cut")
    edit_rows((root := dataset()) / "data/chunk-000/file-001.parquet", lambda rows: rows.pop())
    with pytest.raises(TrajcacheError, match="rows of episode 3"):
        build_returns(root)
    assert not list(workdir.glob("cache/**/*.parquet"))


def _swap_returns(rows):
    rows[25]["return"], rows[27]["return"] = rows[27]["return"], rows[25]["return"]


@pytest.mark.parametrize(
    ("edit", "settings", "code", "rows"),
    [
        (lambda rows: rows.pop(12), {}, "returns_coverage", [[10, 24]]),
        (lambda rows: rows.append(rows[12]), {}, "returns_coverage", [[10, 24]]),
        (lambda rows: rows.__delitem__(slice(40, None)), {}, "returns_coverage", [[40, 52]]),
        (_swap_returns, {}, "returns_wrong", [[25, 26], [27, 28]]),
        (lambda rows: rows[3].update({"return": None}), {}, "returns_wrong", [[3, 4]]),
        (None, {"gamma": 0.9}, "returns_wrong", [[0, 8], [10, 23], [24, 38], [40, 51]]),
        (None, {"return_min": -311, "return_max": 0}, "returns_out_of_range", [[10, 12]]),
        (None, {"failure_reward": -100}, "reward_wrong", [[10, 24], [40, 52]]),
        (None, {"type": "sft"}, "reward_wrong", [[10, 24], [40, 52]]),
        (None, {"tag": "other"}, "returns_missing", []),
    ],
)
def test_a_wrong_sidecar(edit, settings, code, rows, rollouts, audit):
    assert audit(rollouts, tag="t").findings == []
    if edit:
        edit_rows(rollouts / SIDECAR, edit)
    result = audit(rollouts, **{"tag": "t", **settings})
    assert (codes(result), result.bad_rows) == ([code], rows)


def test_entries_out_of_order_are_sorted_as_rlinf_sorts_them(rollouts, audit):
    edit_rows(rollouts / SIDECAR, lambda rows: rows.sort(key=lambda row: -row["frame_index"]))
    result = audit(rollouts, tag="t")
    assert (result.ok, codes(result, "warning")) == (True, ["returns_order"])
