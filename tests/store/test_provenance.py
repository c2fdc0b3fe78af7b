import itertools
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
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


def crash_at_rename(monkeypatch, renames):
    count, replace = itertools.count(), Path.replace

    def crashing(path, target):
        if next(count) == renames:
            raise KeyboardInterrupt
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", crashing)


@pytest.mark.parametrize("renames", range(3))
def test_after_a_crash_at_any_rename_the_files_match_the_sidecar(cache, monkeypatch, renames):
    crash_at_rename(monkeypatch, renames)
    with pytest.raises(KeyboardInterrupt):
        publish(cache, "two")
    existing = cache.inspect()
    assert existing is None or not existing.is_whole
    assert all(path.read_text() == existing.recipe["word"] for path in cache.files if path.exists())
    publish(cache, "three")
    assert cache.inspect() == Existing({"word": "three"}, is_whole=True)


def tree_in(folder):
    return Cache((folder / "tree.zarr",), folder / "tree.provenance.json")


def publish_tree(cache, word, manifest=None):
    with cache.publish_folder({"word": word}, {}, manifest) as folder:
        (folder / "data").mkdir()
        (folder / "data" / word).write_text(word)


def words_in(cache):
    return [path.read_text() for path in cache.files[0].glob("data/*")]


@pytest.fixture
def tree(tmp_path):
    cache = tree_in(tmp_path / "cache")
    publish_tree(cache, "one")
    return cache


def test_a_folder_is_replaced_whole_when_it_is_committed(tree, tmp_path):
    for word in ("interrupted", "two"):
        publish_tree(tree, word, tmp_path / "manifest")
    assert words_in(tree) == ["one"]
    tree.commit(tmp_path / "manifest")
    assert (words_in(tree), tree.inspect()) == (["two"], Existing({"word": "two"}, is_whole=True))
    assert len(list(tree.sidecar.parent.iterdir())) == 3


def test_a_copied_folder_is_still_ours_and_is_hashed_once(tree, tmp_path, monkeypatch):
    copy = tree_in(Path(shutil.copytree(tree.sidecar.parent, tmp_path / "copy")))
    assert copy.inspect().is_whole
    monkeypatch.delattr(hashes, "hash_file")
    assert copy.inspect().is_whole


@pytest.mark.parametrize(
    "interfere",
    [
        lambda file: file.unlink(),
        lambda file: file.rename(file.with_name("won")),
        lambda file: (file.unlink(), file.write_text("own"), os.utime(file, (1, 1))),
        lambda file: file.with_name("a user's").touch(),
    ],
)
def test_a_changed_folder_is_neither_trusted_nor_replaced(tree, interfere):
    interfere(tree.files[0] / "data/one")
    before = snapshot(tree.sidecar.parent, "**/*")
    with pytest.raises(TrajcacheError, match="it was changed or replaced"):
        publish_tree(tree, "two")
    assert snapshot(tree.sidecar.parent, "**/*") == before


def test_snakemakes_marker_is_no_content_and_leaves_its_date_to_the_folder(tree):
    marker = tree.files[0] / ".snakemake_timestamp"
    marker.touch()
    os.utime(marker, (1000, 1000))
    assert tree.inspect(read_only=True).is_whole and marker.exists()
    assert tree.inspect().is_whole and not marker.exists()
    assert tree.files[0].stat().st_mtime == 1000


@pytest.mark.parametrize(("renames", "survivor"), [(0, "one"), (1, "one"), (2, "two")])
def test_an_interrupt_at_any_rename_leaves_a_good_folder(tree, monkeypatch, renames, survivor):
    crash_at_rename(monkeypatch, renames)
    with pytest.raises(KeyboardInterrupt):
        publish_tree(tree, "two")
    assert (words_in(tree), tree.inspect().recipe) == ([survivor], {"word": survivor})


def test_folders_that_are_published_at_once_do_not_mix(tree):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: publish_tree(tree, str(number)), range(12)))
    assert words_in(tree) == [tree.inspect().recipe["word"]]
