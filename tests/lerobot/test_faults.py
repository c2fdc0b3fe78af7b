"""The datasets have episodes of rows [0, 10), [10, 24), [24, 40) and [40, 52)."""

import itertools
import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import lerobot_datasets
from support.lerobot_datasets import CAMERA, edit_json, edit_rows, overwrite, packets_of, png, write_video
from support.lerobot_faults import FAULTS, codes, faults_for, garble_a_packet, rows_in
from trajcache.lerobot.audit import scans

TABLES = [f"data/chunk-000/file-00{number}.parquet" for number in range(3)]
VIDEO = f"videos/{CAMERA}/chunk-000/file-001.mp4"
EPISODES = "meta/episodes/chunk-000/file-000.parquet"


@pytest.mark.parametrize("version", ["v2.0", "v2.1", "v3.0"])
@pytest.mark.parametrize("camera", ["av1", "h264", "h264-reordered", "hevc", "image", None])
def test_a_healthy_dataset_has_no_error(version, camera, healthy, audit):
    result = audit(healthy(version, camera=camera))
    assert [finding.code for finding in result.findings] == ["hevc_reordered"] * (camera == "hevc")
    assert (result.ok, result.bad_rows, result.healthy_episodes) == (True, [], [0, 1, 2, 3])


@pytest.mark.parametrize(("version", "name"), [(v, name) for v in ("v2.1", "v3.0") for name in faults_for(v)])
def test_a_fault_is_one_finding_about_its_own_rows(version, name, healthy, audit, workdir):
    damaged = FAULTS[name].copy(healthy(version, camera="av1"), workdir / "robot")
    result = audit("robot")
    (finding,) = result.findings
    assert (finding.code, finding.severity, result.ok) == (FAULTS[name].code, "error", False)
    assert set() < rows_in(result.bad_rows) <= damaged
    assert (workdir / "robot" / finding.file).exists()
    spoilt = {
        episode
        for episode, rows in enumerate([[0, 10], [10, 24], [24, 40], [40, 52]])
        if rows_in([rows]) & rows_in(result.bad_rows)
    }
    assert set(finding.episodes) == spoilt
    does_not_open = (version, name) == ("v3.0", "parquet_without_footer")
    assert result.healthy_episodes == ([] if does_not_open else sorted({0, 1, 2, 3} - spoilt))


def test_a_finding_names_the_video_and_its_frames(healthy, audit, workdir):
    FAULTS["packet_zeroed"].copy(healthy(camera="av1"), workdir / "robot")
    audit("robot")
    written = json.loads((workdir / "cache/lerobot/robot.audit.json").read_text())
    (finding,) = written["findings"]
    assert [finding[key] for key in ("file", "video", "camera", "episode")] == [VIDEO, VIDEO, CAMERA, 2]
    assert (finding["frames"], written["bad_rows"], written["healthy_episodes"]) == ([[8, 10]], [[32, 34]], [0, 1, 3])


@pytest.mark.parametrize("camera", ["av1", "h264"])
def test_damage_that_a_decoder_conceals_spoils_its_gop(camera, dataset, audit):
    garble_a_packet((root := dataset(camera=camera)) / VIDEO, 8)
    result = audit(root)
    assert codes(result) == ["video_damaged"]
    assert {32, 33} <= rows_in(result.bad_rows) <= {31, 32, 33}


def test_zeros_within_an_hevc_frame_are_damage(dataset, audit):
    position, size = packets_of((root := dataset(camera="hevc")) / VIDEO)[8]
    overwrite(root / VIDEO, position + size // 2, bytes(16))
    assert rows_in(audit(root).bad_rows) >= set(range(32, 40))


@pytest.mark.parametrize(
    ("camera", "name"),
    [
        *itertools.product(["av1", "h264-reordered", "hevc-open"], [None, "packet_zeroed", "video_cut_short"]),
        *itertools.product(["av1", "h264-reordered"], ["frames_dropped"]),
    ],
)
def test_a_video_gives_the_same_result_in_parts(camera, name, healthy, audit, workdir, monkeypatch):
    root = healthy(camera=camera)
    if name:
        FAULTS[name].copy(root, root := workdir / "robot")
    whole = audit(root, workers=1)
    monkeypatch.setattr(scans, "_MAX_PART_FRAMES", 5)
    monkeypatch.setattr(scans, "_MIN_PART_BYTES", 1)
    parted = audit(root, workers=1, force=True)
    assert sum(task["file"] == VIDEO for task in audit.tasks) > 4
    assert (codes(parted), parted.bad_rows) == (codes(whole), whole.bad_rows)


def _edit_table(path, edit):
    pq.write_table(edit(pq.read_table(path)), path)


def _replace_actions(path, values):
    _edit_table(path, lambda table: table.drop_columns("action").append_column("action", values(table)))


def _shift_timestamps(rows):
    for row in rows[16:]:
        row["timestamp"] += 1 / 30


def _edit_statistics(root, **values):
    edit_json(root / "meta/stats.json", lambda statistics: statistics["action"].update(values))


def _edit_info(root, **values):
    edit_json(root / "meta/info.json", lambda info: info.update(values))


def _edit_feature(root, name, **values):
    edit_json(root / "meta/info.json", lambda info: info["features"][name].update(values))


def _set_column(path, name, values):
    _edit_table(path, lambda table: table.drop_columns(name).append_column(name, pa.array(values)))


ALL, LATER = [0, 1, 2, 3], [[24, 52]]
MORE_FAULTS = [
    ("column_undeclared", lambda r: _edit_table(r / TABLES[1], lambda t: t.append_column("x", t["index"])), LATER, []),
    ("column_missing", lambda r: _edit_table(r / TABLES[1], lambda t: t.drop_columns("action")), LATER, [0, 1]),
    ("wrong_type", lambda r: _replace_actions(r / TABLES[1], lambda t: t["timestamp"]), LATER, []),
    (
        "wrong_shape",
        lambda r: _replace_actions(r / TABLES[1], lambda t: pa.array([[0.0], *t["action"].to_pylist()[1:]])),
        [[24, 25]],
        [0, 1, 3],
    ),
    (
        "not_finite",
        lambda r: _replace_actions(r / TABLES[1], lambda t: pa.array([None, *t["action"].to_pylist()[1:]])),
        [[24, 25]],
        [0, 1, 3],
    ),
    (
        "not_finite",
        lambda r: edit_rows(r / TABLES[1], lambda rows: rows[1].update(timestamp=None)),
        [[25, 26]],
        [0, 1, 3],
    ),
    ("wrong_index", lambda r: edit_rows(r / TABLES[1], lambda rows: rows[1].update(index=3)), [[25, 26]], [0, 1, 3]),
    (
        "unknown_task",
        lambda r: edit_rows(r / TABLES[1], lambda rows: rows[1].update(task_index=-1)),
        [[25, 26]],
        [0, 1, 3],
    ),
    ("wrong_length", lambda r: edit_rows(r / TABLES[0], lambda rows: rows.pop(9)), [[0, 52]], [1, 2, 3]),
    (
        "misplaced_rows",
        lambda r: edit_rows(r / TABLES[1], lambda rows: rows[3].update(episode_index=0)),
        [[24, 40]],
        [1, 3],
    ),
    ("misplaced_rows", lambda r: shutil.copy(r / TABLES[1], r / TABLES[2]), [[52, 80]], [0, 1]),
    ("table_missing", lambda r: (r / TABLES[0]).unlink(), [[0, 24]], [2, 3]),
    ("table_unreadable", lambda r: overwrite(r / TABLES[0], 4, bytes(40)), [[0, 24]], []),
    ("timestamp_offset", lambda r: edit_rows(r / TABLES[1], _shift_timestamps), [[40, 52]], [0, 1, 2]),
    ("video_missing", lambda r: (r / VIDEO).unlink(), LATER, [0, 1]),
    ("camera_missing", lambda r: shutil.rmtree(r / "videos"), [[0, 52]], []),
    ("wrong_size", lambda r: write_video(r / VIDEO, range(28), size=96), LATER, [0, 1]),
    ("wrong_frame_times", lambda r: write_video(r / VIDEO, range(28), fps=29), [[25, 52]], [0, 1]),
    (
        "episodes_out_of_order",
        lambda r: edit_rows(r / EPISODES, lambda rows: rows.insert(2, rows.pop())),
        LATER,
        [0, 1],
    ),
    ("wrong_type", lambda r: _edit_feature(r, "action", dtype="int64"), [[0, 52]], []),
    ("wrong_type", lambda r: _edit_feature(r, "action", dtype="string"), [[0, 52]], []),
    ("metadata_unreadable", lambda r: _edit_feature(r, "action", dtype="Float32"), [[0, 52]], []),
    ("metadata_unreadable", lambda r: _edit_feature(r, "timestamp", shape=[]), [[0, 52]], []),
    ("metadata_unreadable", lambda r: _edit_info(r, video_files_size_in_mb=None), [[0, 52]], []),
    ("wrong_total", lambda r: _edit_info(r, total_frames=60), [[52, 60]], ALL),
    ("wrong_total", lambda r: _edit_info(r, total_episodes=3), [], [0, 1, 2]),
    ("statistics_invalid", lambda r: _edit_statistics(r, mean=[0, float("nan"), 0]), [], ALL),
    ("statistics_invalid", lambda r: _edit_statistics(r, std=[1, 0, 1]), [], ALL),
    ("statistics_invalid", lambda r: _edit_statistics(r, std=[1, 1]), [], ALL),
    ("statistics_missing", lambda r: (r / "meta/stats.json").unlink(), [], ALL),
]


@pytest.mark.parametrize(("code", "damage", "rows", "episodes"), MORE_FAULTS)
def test_tables_and_videos_are_held_against_the_metadata(code, damage, rows, episodes, dataset, audit):
    damage(root := dataset())
    result = audit(root)
    assert (codes(result), result.bad_rows, result.healthy_episodes) == ([code], rows, episodes)


def _v2_table(root, episode):
    return root / f"data/chunk-000/episode_{episode:06d}.parquet"


def _v2_videos(root):
    return sorted(root.glob("videos/*/*/*.mp4"))


def _unmark(path):
    _edit_table(path, lambda table: table.replace_schema_metadata())


def _edit_episode_statistics(root, name, **values):
    def edit(rows):
        entry = rows[1]["stats"]["action"] | values
        rows[1]["stats"][name] = {key: value for key, value in entry.items() if value is not None}

    edit_rows(root / "meta/episodes_stats.jsonl", edit)


def _hide_a_nan(root):
    _edit_feature(root, "action", dtype="double")
    edit_rows(_v2_table(root, 2), lambda rows: rows[0].update(action=[float("nan")] * 3))


def _lose_a_text(root):
    edit_json(root / "meta/info.json", lambda info: info["features"].update(say={"dtype": "string", "shape": [1]}))
    for episode, length in enumerate([10, 14, 16, 12]):
        _edit_table(_v2_table(root, episode), lambda t, n=length: t.append_column("say", [["a"] * n]))
    edit_rows(_v2_table(root, 2), lambda rows: rows[0].update(say=None))


EVERY, THIRD = [[0, 52]], [[24, 40]]
V2_FAULTS = [
    ("image_unmarked", "image", lambda r: _unmark(_v2_table(r, 0)), EVERY, [1, 2, 3]),
    ("image_unmarked", "image", lambda r: _unmark(_v2_table(r, 2)), THIRD, [0, 1, 3]),
    ("statistics_invalid", None, lambda r: _edit_episode_statistics(r, "action", count=None), EVERY, []),
    ("statistics_invalid", None, lambda r: _edit_episode_statistics(r, "action", count=14), EVERY, []),
    ("statistics_invalid", "h264", lambda r: _edit_episode_statistics(r, CAMERA), EVERY, []),
    ("wrong_type", "h264", lambda r: _set_column(_v2_table(r, 0), "episode_index", [0.0] * 10), EVERY, [1, 2, 3]),
    ("unknown_task", None, lambda r: _set_column(_v2_table(r, 2), "task_index", [0.5] * 16), THIRD, [0, 1, 3]),
    ("not_finite", None, _hide_a_nan, [[24, 25]], [0, 1, 3]),
    ("not_finite", None, _lose_a_text, [[24, 25]], [0, 1, 3]),
    ("video_missing", "h264", lambda r: [path.unlink() for path in _v2_videos(r)[2:]], LATER, [0, 1]),
    (
        "wrong_frame_times",
        "h264",
        lambda r: [write_video(path, range(16), fps=29) for path in _v2_videos(r)[2:]],
        [[25, 40], [41, 52]],
        [0, 1],
    ),
]


@pytest.mark.parametrize(("code", "camera", "damage", "rows", "episodes"), V2_FAULTS)
def test_a_cause_in_v2_is_one_finding(code, camera, damage, rows, episodes, dataset, audit):
    damage(root := dataset("v2.1", camera=camera))
    result = audit(root)
    assert (codes(result), result.bad_rows, result.healthy_episodes) == ([code], rows, episodes)


def test_stale_statistics_are_a_warning(dataset, audit):
    _edit_statistics(root := dataset(), max=[0.5] * 3)
    assert (codes(audit(root), "warning"), audit(root).ok) == (["statistics_stale"], True)


def test_a_v2_table_with_another_episodes_number(dataset, audit):
    root = dataset("v2.1")
    edit_rows(
        root / "data/chunk-000/episode_000002.parquet", lambda rows: [row.update(episode_index=0) for row in rows]
    )
    result = audit(root)
    assert (codes(result), result.bad_rows, result.healthy_episodes) == (["misplaced_rows"], [[24, 40]], [0, 1, 3])


@pytest.mark.parametrize(
    ("image", "code"),
    [
        ({"bytes": png(0)["bytes"][:60]}, "image_damaged"),
        ({"path": "/a.png"}, "image_damaged"),
        (png(0, 32), "wrong_size"),
    ],
)
def test_every_image_in_a_table_is_decoded(image, code, dataset, audit, monkeypatch):
    edit_rows((root := dataset(camera="image")) / TABLES[1], lambda rows: rows[20].update({CAMERA: image}))
    monkeypatch.setattr(scans, "_MAX_PART_FRAMES", 5)
    monkeypatch.setattr(scans, "_MIN_PART_BYTES", 1)
    result = audit(root)
    assert (codes(result), result.bad_rows, result.healthy_episodes) == ([code], [[44, 45]], [0, 1, 2])


def test_a_long_video_warns_about_float32(workdir, audit, monkeypatch):
    """Few frames will do, at a low rate."""
    monkeypatch.setattr(lerobot_datasets, "FPS", 3)
    monkeypatch.setattr(lerobot_datasets, "write_video", lambda path, *_: _slow_video(path))
    root = lerobot_datasets.write_dataset(workdir / "robot", lengths=[1001] * 4, per_file=4)
    assert audit(root).findings == []
    # As durations that were rounded to microseconds add up to.
    edit_rows(root / EPISODES, lambda rows: rows[3].update({f"videos/{CAMERA}/from_timestamp": 1001.00004}))
    result = audit(root)
    assert (codes(result, "warning"), result.ok, result.bad_rows) == (["float32_tolerance"], True, [])
    assert result.findings[0].frames[0][0] > 1024 * 3


def _slow_video(path):
    write_video(path, [0] * 28, fps=3)
    lerobot_datasets.remux(path, path, repeats=143)


@pytest.mark.slow
def test_the_real_samples(samples, audit):
    for name in ("g1_v30", "g1_v21"):
        assert audit(samples / "lerobot" / name).findings == []
    result = audit(samples / "lerobot/gr00t_v20")
    assert codes(result) == ["camera_missing", "timestamp_offset"]
    said = " ".join(finding.message for finding in result.findings)
    assert all(defect in said for defect in ("egoview", "frame_index", "total_chunks is 0", "0:100"))
