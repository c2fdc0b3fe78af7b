"""Where shards come from, and what is built again, from Python and the command line."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support.atari import NAME, assert_holds, episode, moving_frames, save, shard, transitions
from support.files import snapshot
from trajcache.atari.build import build_atari_caches
from trajcache.atari.records import read_records
from trajcache.atari.shards import games_named, selected_runs
from trajcache.config import load_config
from trajcache.errors import TrajcacheError

RECORDS, DATASETS = transitions(20)
OTHER_RECORDS, OTHER_DATASETS = transitions(9, seed=1)


@pytest.fixture
def fetch(workdir, bucket, monkeypatch):
    monkeypatch.setattr("trajcache.store.download.FIRST_WAIT_SECONDS", 0)
    bucket.put(NAME, shard(RECORDS))
    return lambda **options: build_atari_caches("Pong", **{"url": bucket.url, "workers": 1, **options})[0]


def downloads():
    return list(Path("cache/downloads").rglob("run_*"))


def test_what_the_config_selects():
    def count(**settings):
        atari = load_config({"atari": settings}).atari
        return sum(map(len, selected_runs(atari, games_named(atari.games))))

    assert [count(games=suite) for suite in ("tuning", "Testing", "all")] == [9, 37, 46]
    assert count(games="all", runs="all", shards=["ALL"]) == 23_000
    assert count(games="all", shards="all", layout="atari_episodes_ordered") == 46 * 50 - 3
    assert count(games=["pong", "Pong"], runs=[2, "2"], shards="007") == 1
    assert count(runs=np.int64(2), shards=np.arange(3)) == 3
    with pytest.raises(TrajcacheError, match="List several as"):
        games_named(["Pong,Breakout"])
    with pytest.raises(TrajcacheError, match=r"atari\.url.*Invalid IPv6"):
        count(url="http://[::1/atari")
    assert games_named(["PONG ", "ms_pacman", "Up N Down"]) == ["Pong", "MsPacman", "UpNDown"]


@pytest.mark.parametrize("faults", [["drop"], [503], ["drop", "ignore range"]], ids=str)
def test_a_download_that_stumbles(fetch, bucket, faults):
    bucket.faults = list(faults)
    assert_holds(fetch(), DATASETS)
    assert len(bucket.requests) == 2


def test_a_shard_that_is_replaced_midway(fetch, bucket):
    bucket.faults = ["drop", lambda: bucket.put(NAME, shard(OTHER_RECORDS))]
    assert_holds(fetch(), OTHER_DATASETS)


@pytest.mark.parametrize(("fault", "message"), [(404, "404"), ("wrong checksum", "CRC32C"), ("login page", "gzip")])
def test_a_failed_download_leaves_no_shard(fetch, bucket, fault, message):
    bucket.faults = [fault]
    with pytest.raises(TrajcacheError, match=f"{re.escape(bucket.url)}/{NAME}: .*{message}"):
        fetch()
    assert len(bucket.requests) == 1
    assert not downloads()
    assert_holds(fetch(), DATASETS)


def test_a_file_whose_download_was_dropped_is_up_to_date(fetch, bucket):
    path = fetch(keep_downloads=False)
    before = snapshot(path.parent)
    fetch()
    assert (downloads(), len(bucket.requests), snapshot(path.parent)) == ([], 1, before)


def test_another_build_may_drop_the_download_just_before_it_is_opened(fetch, monkeypatch):
    def overtaken(*arguments):
        monkeypatch.setattr("trajcache.atari.convert.read_records", read_records)
        fetch(keep_downloads=False)
        return read_records(*arguments)

    monkeypatch.setattr("trajcache.atari.convert.read_records", overtaken)
    assert_holds(fetch(), DATASETS)


def test_another_server_is_another_source(fetch, bucket):
    fetch()
    bucket.put(f"mirror/{NAME}", shard(OTHER_RECORDS))
    assert_holds(fetch(url=f"{bucket.url}/mirror"), OTHER_DATASETS)


def test_episodes_are_beside_the_folder_atari(fetch, bucket):
    bucket.put(f"atari_episodes_v2/{NAME}", shard([episode(moving_frames(2), True)]))
    assert fetch(url=f"{bucket.url}/atari/", layout="atari_episodes_v2").exists()


def test_the_old_scripts_shards_are_used_and_kept(fetch, bucket, home):
    theirs = home / ".rl_unplugged/cache" / NAME
    save(theirs, shard(OTHER_RECORDS)[:-40])
    with pytest.raises(TrajcacheError, match=r"cut short.*another script's download.*never deletes"):
        fetch(keep_downloads=False)
    assert theirs.exists()
    save(theirs, shard(OTHER_RECORDS))
    assert_holds(fetch(keep_downloads=False), OTHER_DATASETS)
    assert theirs.exists()
    assert not bucket.requests


def test_the_old_scripts_output_is_not_overwritten(fetch, bucket):
    save(f"cache/atari/{NAME}.hdf5", b"theirs")
    with pytest.raises(TrajcacheError, match="trajcache did not write it"):
        fetch(force=True)
    assert (Path(f"cache/atari/{NAME}.hdf5").read_bytes(), bucket.requests) == (b"theirs", [])


def test_only_other_content_rebuilds(convert):
    path = convert(shard(RECORDS), keep_downloads=False)
    before = snapshot(path.parent)
    shutil.copytree("shards", "copy")
    shutil.rmtree("shards")
    for url in ("shards", "copy"):
        build_atari_caches("Pong", url=url)
    assert snapshot(path.parent) == before
    assert_holds(convert(shard(OTHER_RECORDS)), OTHER_DATASETS)


def test_a_change_before_the_last_gzip_member_rebuilds(convert):
    first, second, last = (shard([record]) for record in RECORDS[:3])
    path = convert(first + second + last)
    before = snapshot(path.parent)
    build_atari_caches("Pong", url="shards")
    assert snapshot(path.parent) == before
    assert_holds(convert(second + first + last), {name: values[[1, 0, 2]] for name, values in DATASETS.items()})


def test_a_disk_that_fills_at_any_point_gives_one_message(convert):
    path = convert(shard(RECORDS))
    code = f"""
import resource
from trajcache.atari.build import build_atari_caches
from trajcache.errors import TrajcacheError
for limit in range(50, {path.stat().st_size}, 1500):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))
    try:
        print(build_atari_caches("Pong", url="shards", force=True, workers=1))
    except TrajcacheError as error:
        print(error)
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert set(result.stdout.splitlines()) == {f"{path}: cannot be written: File too large."}
    assert "Traceback" not in result.stderr
    assert_holds(path, DATASETS)


def test_flags_beat_variables_which_beat_defaults(workdir, trajcache, bucket, home):
    save(f"by variable/{NAME}", shard(RECORDS))
    save(f"by flag/{NAME}", shard(OTHER_RECORDS))
    command = [
        "atari",
        "--task",
        "pong",
        "--run-id",
        1,
        "--shard-id",
        0,
        "--total-num-shards",
        100,
        "--url",
        bucket.url,
    ]
    variables = {"RLU_CACHE_DIR": "by variable", "RLU_DATASET_DIR": "a"}
    assert trajcache(*command, **variables).stdout == f"a/{NAME}.hdf5\n"
    assert_holds(f"a/{NAME}.hdf5", DATASETS)
    trajcache(*command, "--cache-dir", "by flag", "--dataset-dir", "b", **variables)
    assert_holds(f"b/{NAME}.hdf5", OTHER_DATASETS)
    bucket.put(NAME, shard(RECORDS))
    trajcache(*command)
    assert_holds(home / f".rl_unplugged/datasets/{NAME}.hdf5", DATASETS)
