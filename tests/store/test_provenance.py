import itertools
import json
import os
import shutil
from pathlib import Path

import pytest
import xxhash

from support.files import snapshot
from trajcache.errors import TrajcacheError
from trajcache.store import hashes
from trajcache.store.provenance import Cache, Existing


def cache_in(folder):
    return Cache((folder / "a.bin", folder / "b.bin"), folder / "ab.provenance.json")


def publish(cache, word):
    with cache.publish({"word": word}, {"detail": 1}) as files:
        for file in files:
            file.write(word.encode())


@pytest.fixture
def cache(tmp_path):
    cache = cache_in(tmp_path / "cache")
    publish(cache, "one")
    return cache


def test_the_sidecar_records_recipe_and_content(cache):
    record = json.loads(cache.sidecar.read_text())
    assert record["files"]["b.bin"] == {"bytes": 3, "xxh3_128": xxhash.xxh3_128_hexdigest(b"one")}
    assert record["detail"] == 1
    assert cache.inspect() == Existing({"word": "one"}, is_whole=True)
    cache.files[0].unlink()
    assert cache.inspect() == Existing({"word": "one"}, is_whole=False)
    cache.files[1].unlink()
    assert cache.inspect() is None


def test_a_copied_cache_is_still_ours_and_is_hashed_once(cache, tmp_path, monkeypatch):
    copy = cache_in(Path(shutil.copytree(cache.sidecar.parent, tmp_path / "copy")))
    assert copy.inspect().is_whole
    monkeypatch.delattr(hashes, "hash_file")
    assert copy.inspect().is_whole


def overwrite_keeping_size_and_date(cache):
    status = cache.files[1].stat()
    while cache.files[1].stat().st_ctime_ns == status.st_ctime_ns:
        cache.files[1].write_bytes(b"own")
    os.utime(cache.files[1], ns=(status.st_atime_ns, status.st_mtime_ns))


def link_to_nowhere(cache):
    cache.files[1].unlink()
    cache.files[1].symlink_to("unmounted")


@pytest.mark.parametrize(
    ("interfere", "message"),
    [
        (lambda cache: cache.sidecar.unlink(), "a.bin: it has no ab.provenance.json"),
        (lambda cache: cache.files[1].write_bytes(b"a user's"), "b.bin: it was changed or replaced"),
        (overwrite_keeping_size_and_date, "b.bin: it was changed or replaced"),
        (link_to_nowhere, "b.bin: it was changed or replaced"),
        (lambda cache: cache.sidecar.write_text("[]"), "not a sidecar"),
        (lambda cache: cache.sidecar.write_text('{"trajcache_sidecar": 2}'), "newer trajcache"),
    ],
)
def test_a_users_file_is_neither_trusted_nor_replaced(cache, interfere, message):
    interfere(cache)
    before = snapshot(cache.sidecar.parent)
    with pytest.raises(TrajcacheError, match=message):
        cache.inspect()
    with pytest.raises(TrajcacheError, match=message):
        publish(cache, "two")
    assert snapshot(cache.sidecar.parent) == before


def test_files_wait_beside_the_cache_until_they_are_committed(cache, tmp_path):
    for word in ("interrupted", "two"):
        with cache.publish({"word": word}, {}, tmp_path / "manifest") as files:
            for file in files:
                file.write(word.encode())
    assert cache.inspect() == Existing({"word": "one"}, is_whole=True)
    cache.commit(tmp_path / "manifest")
    assert cache.inspect() == Existing({"word": "two"}, is_whole=True)
    assert set(snapshot(cache.sidecar.parent)) == {cache.sidecar, *cache.files}


def test_collected_data_never_replaces_a_release_that_was_built_meanwhile(tmp_path):
    cache = cache_in(tmp_path)
    with pytest.raises(TrajcacheError, match="not to be replaced"), cache.publish({"origin": "collected"}, {}):
        publish(cache, "release")
    assert cache.files[0].read_text() == "release"


def test_another_caches_sidecar_is_not_overwritten(cache):
    with pytest.raises(TrajcacheError, match="belongs to another cache"):
        publish(Cache((cache.sidecar.with_name("ab.npz"),), cache.sidecar), "two")


def test_a_failed_build_keeps_the_earlier_cache(cache):
    before = snapshot(cache.sidecar.parent)
    with pytest.raises(KeyboardInterrupt), cache.publish({"word": "two"}, {}) as files:
        files[0].write(b"two")
        raise KeyboardInterrupt
    assert snapshot(cache.sidecar.parent) == before


@pytest.mark.parametrize("renames", range(3))
def test_after_a_crash_at_any_rename_the_files_match_the_sidecar(cache, monkeypatch, renames):
    count, replace = itertools.count(), Path.replace

    def crashing(path, target):
        if next(count) == renames:
            raise KeyboardInterrupt
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", crashing)
    with pytest.raises(KeyboardInterrupt):
        publish(cache, "two")
    existing = cache.inspect()
    assert existing is None or not existing.is_whole
    assert all(path.read_text() == existing.recipe["word"] for path in cache.files if path.exists())
    publish(cache, "three")
    assert cache.inspect() == Existing({"word": "three"}, is_whole=True)
