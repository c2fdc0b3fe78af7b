import json
import os
import random
import shutil
from pathlib import Path

import pytest

from support.files import snapshot
from support.lerobot_datasets import CAMERA, edit_json, edit_rows, overwrite, write_video
from support.lerobot_faults import codes
from trajcache.config import load_config
from trajcache.errors import TrajcacheError
from trajcache.lerobot.metadata import read_metadata

VIDEOS = [f"videos/{CAMERA}/chunk-000/file-00{number}.mp4" for number in range(2)]


def test_a_path_that_is_no_dataset(dataset, audit):
    root = dataset()
    with pytest.raises(TrajcacheError, match="nowhere: there is no such folder"):
        audit("nowhere")
    with pytest.raises(TrajcacheError, match=f"not a LeRobot dataset.* Did you mean {root}"):
        audit(root / "data")
    edit_json(root / "meta/info.json", lambda info: info.update(codebase_version="v1.6"))
    with pytest.raises(TrajcacheError, match=r"info.json: codebase_version is 'v1.6'"):
        audit(root)


@pytest.mark.parametrize(
    ("file", "edit", "cause"),
    [
        ("info.json", lambda text: "\ufeff" + text, "byte order mark"),
        ("info.json", lambda text: text[:50], "cannot be read"),
        ("info.json", lambda text: text.replace('"fps": 30', '"fps": 0'), "fps must be"),
        ("episodes.jsonl", lambda text: text + "\n", "line 5 is blank"),
        ("episodes.jsonl", lambda text: text.replace('"length": 14', '"length": "14"'), "length must be a whole"),
        ("tasks.jsonl", lambda text: "", "is empty"),
    ],
)
def test_metadata_that_lerobot_refuses(file, edit, cause, dataset, audit):
    path = (root := dataset("v2.1")) / "meta" / file
    path.write_text(edit(path.read_text()))
    result = audit(root)
    (finding,) = result.findings
    assert (finding.file, result.healthy_episodes) == (f"meta/{file}", [])
    assert cause in finding.message.lower()
    assert finding.fix.startswith("Download") == (cause == "is empty")
    with pytest.raises(TrajcacheError, match=cause):
        read_metadata(root)


def test_lines_may_have_a_bom_and_crlf_as_for_lerobot(dataset, audit):
    for path in (root := dataset("v2.1")).glob("meta/*.jsonl"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert audit(root).findings == []


def test_one_broken_file_hides_no_other(dataset, audit):
    root = dataset()
    broken = [
        "meta/tasks.parquet",
        "meta/stats.json",
        "meta/episodes/chunk-000/file-000.parquet",
        "data/chunk-000/file-000.parquet",
        VIDEOS[1],
    ]
    for file in broken:
        (root / file).write_text("broken")
    edit_rows(root / "data/chunk-000/file-001.parquet", lambda rows: rows[0].update(action=[float("inf")] * 3))
    assert sorted(finding.file for finding in audit(root).findings) == sorted(
        [*broken, "data/chunk-000/file-001.parquet"]
    )


def test_what_is_not_a_file_is_not_opened(dataset, audit):
    root = dataset()
    for video in VIDEOS:
        (root / video).unlink()
    os.mkfifo(root / VIDEOS[0])
    (root / VIDEOS[1]).symlink_to("gone")
    (root / "videos/loop").symlink_to(root)
    assert [finding.message[:18] for finding in audit(root).findings] == ["It is not a file. ", "It is a link to no"]


@pytest.mark.parametrize(
    "template",
    ["../outside.mp4", "{here}/outside.mp4", "{video_key.__class__}", "{file_index:999999999d}", "{x}", None],
)
def test_paths_cannot_lead_outside(template, dataset, audit, workdir):
    write_video(workdir / "outside.mp4", range(30))
    path = template and template.replace("{here}", str(workdir))
    edit_json((root := dataset()) / "meta/info.json", lambda info: info.update(video_path=path))
    (finding,) = audit(root).findings
    assert (finding.file, finding.severity, finding.message[:10]) == ("meta/info.json", "error", "video_path")
    assert all((root / task["file"]).resolve().is_relative_to(root) for task in audit.tasks)


def test_a_playlist_is_no_video(dataset, audit):
    (video := (root := dataset()) / VIDEOS[1]).rename(video.with_name("other.mov"))
    video.write_text("ffconcat version 1.0\nfile other.mov\n")
    assert codes(audit(root)) == ["video_unreadable"]


def test_a_hugging_face_cache_of_links(healthy, audit, workdir):
    root, blobs = workdir / "datasets--lab--robot/snapshots/0a1b", workdir / "datasets--lab--robot/blobs"
    blobs.mkdir(parents=True)

    def link(source, target):
        Path(target).symlink_to(
            os.path.relpath(shutil.copy(source, blobs / str(len(list(blobs.iterdir())))), Path(target).parent)
        )

    shutil.copytree(healthy(), root, copy_function=link)
    assert audit(root).findings == []
    overwrite((root / VIDEOS[1]).resolve(), 0, bytes(100))
    assert codes(audit(root)) == ["video_unreadable"]
    assert Path("cache/lerobot/datasets--lab--robot.audit.json").exists()


def test_nothing_is_written_inside_the_dataset(dataset, audit, monkeypatch):
    before = snapshot(root := dataset(), "**/*")
    audit(root)
    monkeypatch.chdir(root)
    for options in ({}, {"out": root.parent / "a.json"}, {"out": "a.json", "cache_dir": root.parent}):
        with pytest.raises(TrajcacheError, match="inside the dataset"):
            audit(".", **options)
    assert snapshot(root, "**/*") == before


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_random_damage_is_never_an_exception(version, dataset, audit):
    root, chance = dataset(version, camera="h264-reordered"), random.Random(0)
    files = sorted(path for path in root.rglob("*.*") if path.is_file() and path.name != "info.json")
    for path in chance.choices(files, k=int(os.environ.get("TRAJCACHE_FUZZ_RUNS", "25"))):
        content = path.read_bytes()
        overwrite(path, chance.randrange(len(content)), chance.randbytes(chance.choice([1, 1, 4, 50])))
        result = audit(root)
        assert json.loads(result.to_json())["ok"] == (codes(result) == [])
        path.write_bytes(content)


@pytest.mark.parametrize("value", [None, -1, 0, 2**53, -(2**63)])
def test_any_number_in_the_episodes_is_a_finding_at_worst(value, dataset, audit):
    path = (root := dataset()) / "meta/episodes/chunk-000/file-000.parquet"
    content = path.read_bytes()
    times = [f"videos/{CAMERA}/from_timestamp"] * (value != -(2**63))
    for key in ["episode_index", "length", "dataset_to_index", *times]:
        edit_rows(path, lambda rows, key=key: rows[1].update({key: value}))
        assert 1 not in audit(root).healthy_episodes
        path.write_bytes(content)


@pytest.mark.parametrize(
    ("datasets", "message"),
    [
        ({"lab/robot": "x"}, "part of a file's name"),
        ({"a": {"path": "x", "gamma": 0.9}}, "gamma is a RECAP setting, and needs a tag"),
        ({"a": {"path": "x", "tag": "t", "return_min": 0, "return_max": -1}}, "must not be above"),
        ({"a": {"path": "x", "tag": "../t"}}, "part of a file's name"),
        ({"a": {"path": "x", "probe": {"seed": 1}}}, "Did you mean 'seeds'"),
    ],
)
def test_bad_settings(datasets, message):
    with pytest.raises(TrajcacheError, match=message):
        load_config({"lerobot": {"datasets": datasets}})
