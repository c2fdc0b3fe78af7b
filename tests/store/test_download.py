import gzip
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from trajcache.errors import TrajcacheError
from trajcache.store import download
from trajcache.store.download import GZIP, download_all
from trajcache.store.urls import local_folder, url_of

SHARD, REPLACEMENT = (gzip.compress(random.Random(seed).randbytes(300_000)) for seed in (1, 2))
HALF = f"bytes={len(SHARD) // 2}-"


@pytest.fixture
def fetch(bucket, workdir, monkeypatch):
    monkeypatch.setattr(download, "FIRST_WAIT_SECONDS", 0.001)
    bucket.put("a shard", SHARD)

    def fetch(*faults, location=bucket.url):
        bucket.faults += faults
        download_all([(url_of(location, "a shard"), Path("raw/shard"))], GZIP)
        return Path("raw/shard").read_bytes()

    return fetch


def left_behind():
    return sorted(path.name for path in Path("raw").iterdir())


@pytest.mark.parametrize("is_google", [True, False])
@pytest.mark.parametrize(
    ("faults", "ranges"),
    [
        ([], [None]),
        (["drop"], [None, HALF]),
        ([503, 429, 408], [None] * 4),
        (["drop", 503], [None, HALF, HALF]),
        (["drop", "ignore range"], [None, HALF]),
    ],
)
def test_a_passing_fault_costs_only_a_retry(fetch, bucket, is_google, faults, ranges):
    bucket.is_google = is_google
    assert fetch(*faults) == SHARD
    assert [asked for _, asked in bucket.requests] == ranges
    assert left_behind() == ["shard"]


@pytest.mark.parametrize("is_google", [True, False])
def test_two_versions_are_never_joined(fetch, bucket, is_google):
    bucket.is_google = is_google
    assert fetch("drop", lambda: bucket.put("a shard", REPLACEMENT)) == REPLACEMENT


def test_an_object_stored_as_gzip_arrives_as_it_is_stored(fetch, bucket):
    bucket.stores_gzip = True
    assert fetch(None, "drop") == SHARD
    assert bucket.requests[-1] == ("a shard", HALF)


def test_a_cut_is_noticed_without_length_or_checksum(fetch, bucket):
    bucket.is_google = False
    assert fetch("drop without length") == SHARD


def test_progress_renews_the_attempts(fetch):
    assert fetch(*["drop"] * (download.MAX_ATTEMPTS + 2)) == SHARD


@pytest.mark.parametrize(
    ("fault", "message"),
    [(404, "answered 404"), (403, "answered 403"), ("wrong checksum", "CRC32C"), ("login page", "Please sign in")],
)
def test_a_lasting_fault_names_the_url_and_leaves_nothing(fetch, bucket, fault, message):
    with pytest.raises(TrajcacheError, match=f"^{re.escape(bucket.url)}/a%20shard: .*{message}"):
        fetch(fault)
    assert len(bucket.requests) == 1
    assert left_behind() == []


def test_a_later_run_resumes(fetch, bucket):
    with pytest.raises(TrajcacheError, match=r"503 .* in 6 attempts"):
        fetch("drop", *[503] * (download.MAX_ATTEMPTS - 1))
    assert "shard" not in left_behind()
    assert fetch() == SHARD
    assert bucket.requests[-1] == ("a shard", HALF)


def test_damage_to_the_kept_part_is_mended(fetch):
    with pytest.raises(TrajcacheError):
        fetch("drop", 404)
    with Path("raw/.shard.download").open("r+b") as file:
        file.write(SHARD[:20] + b"damage")
    assert fetch() == SHARD


def test_two_builds_fetch_a_file_once(fetch, bucket):
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda _: fetch(), range(4))) == [SHARD] * 4
    assert len(bucket.requests) == 1
    assert left_behind() == ["shard"]


def test_a_silent_server_does_not_hold_up_an_error(workdir, bucket, monkeypatch):
    monkeypatch.setattr(download, "_PARTING_SECONDS", 0.1)
    released, answered = threading.Event(), []
    bucket.faults = [lambda: answered.append(released.wait(20)), 404]
    with pytest.raises(TrajcacheError, match="404"):
        download_all([(url_of(bucket.url, name), workdir / name) for name in "ab"], GZIP)
    assert not answered
    released.set()


def test_secrets_stay_out_of_messages(fetch, bucket, caplog):
    with pytest.raises(TrajcacheError) as error:
        fetch("drop", 503, 404, location=bucket.url.replace("//", "//me:secret@") + "?token=secret")
    assert "503" in caplog.text
    assert "secret" not in caplog.text + str(error.value)


def test_a_location_is_a_url_or_a_folder(monkeypatch):
    monkeypatch.setenv("HOME", "/home/lab")
    assert local_folder("HTTPS://mirror.invalid/atari") is None
    assert local_folder("~/shards") == local_folder("file:///home/lab/shards") == Path("/home/lab/shards")
    assert url_of("https://mirror.invalid/atari/?key=1", "Pong/run") == "https://mirror.invalid/atari/Pong/run?key=1"
