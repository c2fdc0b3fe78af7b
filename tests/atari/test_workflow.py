import fcntl
import json
import subprocess
from argparse import Namespace
from pathlib import Path

import pytest

from support.atari import NAME, assert_holds, save, shard, transitions
from support.files import snapshot
from support.workflow import NOTHING_TO_DO, planned_jobs
from trajcache import launch
from trajcache.atari import steps
from trajcache.atari.build import build_atari_caches
from trajcache.config import load_config
from trajcache.workflow import atari_jobs
from trajcache.workflow.jobs import hand_over

FILE = f"cache/atari/{NAME}.hdf5"


def name(number):
    return f"Pong/run_1-{number:05d}-of-00100"


def fill(bucket, count):
    shards = [transitions(2 + number % 3, seed=number) for number in range(count)]
    for number, (records, _) in enumerate(shards):
        bucket.put(name(number), shard(records))
    return [datasets for _, datasets in shards]


def test_a_file_by_name_and_then_the_rest_in_a_batch(snakemake, bucket):
    expected = fill(bucket, 3)
    snakemake.write_config(atari={"url": bucket.url, "games": "pong", "shards": [0, 1, 2], "keep_downloads": False})
    assert f"Ready: {FILE}" in snakemake(FILE)
    first = snapshot("cache/atari/Pong")
    assert "Ready: 2 files" in snakemake("atari")
    for number, datasets in enumerate(expected):
        assert_holds(f"cache/atari/{name(number)}.hdf5", datasets)
    assert first.items() <= snapshot("cache/atari/Pong").items()
    assert NOTHING_TO_DO in snakemake("atari", "atari_Pong", f"cache/atari/{name(2)}.hdf5")
    assert (len(bucket.requests), list(Path("cache/downloads").rglob("run_*"))) == (3, [])


def test_all_shards_are_planned_in_few_jobs(snakemake, bucket):
    snakemake.write_config(atari={"url": bucket.url, "games": "all", "runs": "all", "shards": "all"})
    output = snakemake("atari", "--dry-run")
    assert planned_jobs(output) == {"download_atari_batch": 230, "convert_atari_batch": 230, "atari": 1}
    assert "92,000 files" in output
    assert not bucket.requests
    assert not Path("cache").exists()


@pytest.mark.slow
@pytest.mark.parametrize("target", [FILE, "atari_Pong"])
def test_downloading_first_leaves_no_request_for_later(snakemake, bucket, target):
    (datasets,) = fill(bucket, 1)
    snakemake.write_config(atari={"url": bucket.url, "keep_downloads": False})
    snakemake(target, "--until", "download_atari_shard", "download_atari_batch")
    assert (len(bucket.requests), Path(FILE).exists()) == (1, False)
    snakemake(target)
    assert len(bucket.requests) == 1
    assert_holds(FILE, datasets)
    snakemake(target, "--forceall")
    assert len(bucket.requests) == 2


@pytest.mark.slow
def test_dropped_downloads_are_not_all_on_the_disk_at_once(snakemake, bucket):
    fill(bucket, 30)
    held, folder = [], Path("cache/downloads").absolute()
    bucket.faults = [lambda: held.append(len(list(folder.rglob("run_*"))))] * 30
    snakemake.write_config(atari={"url": bucket.url, "shards": list(range(30)), "keep_downloads": False})
    # Nothing else holds the downloads back.
    snakemake("atari", "--resources", "downloads=9", "--cores", "1")
    assert len(list(Path("cache/atari").rglob("*.hdf5"))) == 30
    assert max(held) < 20


def test_another_build_may_drop_the_download_that_a_job_was_to_convert(workdir, bucket):
    (datasets,) = fill(bucket, 1)
    build_atari_caches("Pong", url=bucket.url, keep_downloads=False)
    settings = [hand_over(json.dumps({"atari": {"url": bucket.url}})), json.dumps({"shard": NAME})]
    job = [*launch.command("trajcache.workflow.atari_jobs"), *settings]
    subprocess.run([*job, "convert", "--manifest=manifest", "--log=log"], check=True)
    Path(FILE).unlink()  # As Snakemake does.
    subprocess.run([*job, "publish", "--manifest=manifest", "--log=log"], check=True)
    assert_holds(FILE, datasets)


def test_a_batch_goes_on_after_a_bad_shard_and_ends_with_its_warnings(snakemake):
    records, datasets = transitions(3)
    save(f"shards/{name(0)}", shard(records[1:]))
    save(f"shards/{name(1)}", shard(records)[:-20])
    save(f"shards/{name(2)}", shard(records))
    save(f"shards/{name(3)}", shard(records[2:]))
    snakemake.write_config(atari={"url": "shards", "shards": [0, 1, 2, 3]})
    output = snakemake("atari", fails=True)
    assert f"error: shards/{name(1)}: record 2: the file is cut short" in output
    # Only the planner, which a cluster runs on the user's terminal, counts the files.
    assert f"warning: {FILE} has no terminal, nor have 1 more" in output
    assert_holds(f"cache/atari/{name(2)}.hdf5", datasets)
    assert not Path(f"cache/atari/{name(1)}.hdf5").exists()


@pytest.mark.parametrize("force", [False, True])
def test_another_build_may_overtake_a_batch(workdir, bucket, monkeypatch, force):
    expected, finish = fill(bucket, 3), steps.finish
    config = load_config({"atari": {"url": bucket.url, "keep_downloads": False}})
    job = Namespace(shard=NAME, list=Path("list"), threads=1, batch={"shards": [0, 1, 2], "force": force})

    def overtake(*arguments):
        monkeypatch.setattr(steps, "finish", finish)
        finish(*arguments)
        for number in (1, 2):
            build_atari_caches("Pong", shards=number, url=bucket.url, keep_downloads=number == 2)

    monkeypatch.setattr(steps, "finish", overtake)
    atari_jobs._download_batch(config, job)
    atari_jobs._convert_batch(config, job)
    for number, datasets in enumerate(expected):
        assert_holds(f"cache/atari/{name(number)}.hdf5", datasets)
    assert not list(Path("cache/downloads").rglob("run_*"))


@pytest.mark.slow
def test_a_changed_shard_is_converted_again_and_a_bad_one_costs_nothing(snakemake):
    snakemake.write_config(atari={"url": "my $shards; 1"})
    save(f"my $shards; 1/{NAME}", shard(transitions(2)[0]))
    build_atari_caches("Pong", url="my $shards; 1")
    for seed, target in enumerate((FILE, "atari", "atari")):
        records, datasets = transitions(3, seed)
        save(f"my $shards; 1/{NAME}", shard(records))
        snakemake(target)
        assert_holds(FILE, datasets)
    save(f"my $shards; 1/{NAME}", b"<html>")
    assert "record 0: not a gzip file" in snakemake(FILE, fails=True)
    assert_holds(FILE, datasets)


@pytest.mark.slow
def test_mistakes_stop_only_what_they_concern(snakemake, bucket):
    snakemake.write_config(atari={"url": bucket.url, "games": ["Pnog"]})
    assert "Did you mean 'Pong'?" in snakemake("atari", "--dry-run", fails=True)
    assert f"Ask for: {FILE}" in snakemake("cache/atari/pong/run_1-0-of-100.hdf5", "--dry-run", fails=True)
    assert f"{bucket.url}/{NAME}: the server answered 404" in snakemake(FILE, fails=True)
    save(FILE, b"theirs")
    assert "trajcache did not write it" in snakemake(FILE, "--forceall", fails=True)
    assert Path(FILE).read_bytes() == b"theirs"


@pytest.mark.slow
def test_a_token_in_the_url_is_neither_printed_nor_stored(snakemake, bucket):
    fill(bucket, 1)
    snakemake.write_config(atari={"url": f"{bucket.url}?token=open-sesame"})
    output = snakemake(FILE, "--printshellcmds") + snakemake(f"cache/atari/{name(1)}.hdf5", fails=True)
    assert "answered 404" in output and "open-sesame" not in output
    assert [path for path, (*_, content) in snapshot(".", "*/**/*").items() if b"open-sesame" in content] == []


@pytest.mark.slow
@pytest.mark.parametrize("has_company", [False, True])
def test_an_interrupted_run_with_other_settings_does_not_replace_a_current_file(snakemake, has_company):
    (records, datasets), (other_records, _) = transitions(2), transitions(3, seed=1)
    save(f"shards/{NAME}", shard(records))
    save(f"others/{NAME}", shard(other_records))
    build_atari_caches("Pong", url="shards", total_shards=100)
    snakemake.write_config(atari={"url": "others"})
    snakemake(FILE, "--until", "convert_atari_shard", "--notemp")
    assert list(Path(".trajcache").rglob("manifest.json"))

    snakemake.write_config(atari={"url": "shards"})
    with Path(".trajcache/alive").open() as another_run:
        fcntl.flock(another_run, fcntl.LOCK_SH if has_company else fcntl.LOCK_UN)
        assert (NOTHING_TO_DO in snakemake(FILE)) != has_company
    assert_holds(FILE, datasets)
