import shutil
import tracemalloc

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.caches import joined
from support.load_checks import digests
from support.plain import assert_same_arrays
from trajcache.errors import TrajcacheError
from trajcache.load import AtariTransitions
from trajcache.load.atari import files
from trajcache.load.epoch import Epoch


@pytest.fixture(scope="module", params=["shuffled", "in_order"])
def cache(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("buffer_bytes", [1, 1 << 29])
def test_rows_are_the_shards_transitions(cache, buffer_bytes, monkeypatch):
    monkeypatch.setattr(files, "_MAX_OPEN", 1)
    folder, expected = cache
    reader = AtariTransitions(folder, buffer_bytes=buffer_bytes)
    rows = np.random.default_rng(0).permutation(len(reader))
    assert_same_arrays(reader.read(rows), {key: array[rows] for key, array in expected.items()})
    assert_same_arrays(joined(list(reader.batches(50, shuffle=False))), expected)
    assert all(np.array_equal(array, expected[key]) for key, array in reader.columns().items())


@settings(max_examples=12)
@given(st.integers(2, 300), st.integers(1, 3), st.integers(1, 3), st.sampled_from([1, 4 << 20, 24 << 20]))
def test_an_epoch_serves_every_row_once(cache, size, ranks, workers, buffer_bytes):
    folder, expected = cache
    reader = AtariTransitions(folder, buffer_bytes=buffer_bytes)
    parts = [Epoch(size, rank=r, ranks=ranks, worker=w, workers=workers) for r in range(ranks) for w in range(workers)]
    assert sorted(row for part in parts for row in digests(*reader.serve(part))) == sorted(digests(expected))


def test_a_batch_mixes_blocks_and_shards_anew_each_epoch(shuffled):
    reader, rows = AtariTransitions(shuffled[0]), digests(shuffled[1])
    first, again, second = (set(map(rows.index, digests(next(reader.batches(32, epoch=n))))) for n in (0, 0, 1))
    assert first == again and len(first & second) < 16
    assert len({row // 16 for row in first}) > 8 and min(first) < 150 < max(first)


def test_memory_does_not_follow_the_number_of_shards(shuffled):
    tracemalloc.start()
    for _ in AtariTransitions([shuffled[0]] * 20, buffer_bytes=24 << 20).batches(16):
        pass
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 36 << 20  # Of 247 MB.


def test_the_user_can_open_a_shard_that_is_being_read(shuffled):
    reader = AtariTransitions(shuffled[0])
    with h5py.File(reader.paths[0]) as file:
        assert np.array_equal(reader[3]["observation"], file["observations"][3])


def test_bad_input(shuffled, in_order, tmp_path):
    for paths, message in [
        (tmp_path, "holds no .hdf5"),
        ([], "no Atari shard"),
        (tmp_path / "Pong", "does not exist"),
        ([shuffled[0], in_order[0]], "layout is not that of"),
        (__file__, "cannot be read"),
    ]:
        with pytest.raises(TrajcacheError, match=message):
            AtariTransitions(paths)
    path = shutil.copy(min(shuffled[0].glob("*.hdf5")), tmp_path)
    with h5py.File(path) as file:
        chunk = file["observations"].id.get_chunk_info_by_coord((24, 0, 0, 0))
    with open(path, "r+b") as file:  # noqa: PTH123
        file.seek(chunk.byte_offset + chunk.size // 2)
        file.write(b"damage")
    with pytest.raises(TrajcacheError, match="observations from row 24"):
        list(AtariTransitions(path).batches(8))
