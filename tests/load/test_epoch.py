import gc

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from trajcache.errors import TrajcacheError
from trajcache.load.epoch import Epoch
from trajcache.load.memory import Recycler


@given(st.integers(0, 300), st.integers(2, 20), st.integers(1, 5), st.integers(1, 5), st.booleans())
def test_ranks_and_workers_share_the_rows_out_and_ranks_stay_in_step(rows, size, ranks, workers, drop_last):
    assume(drop_last or not 0 < rows < ranks)
    served = []
    for rank in range(ranks):
        sizes = []
        for worker in range(workers):
            epoch = Epoch(size, drop_last=drop_last, rank=rank, ranks=ranks, worker=worker, workers=workers)
            bounds = epoch.bounds(rows)
            served += range(bounds[0], bounds[-1])
            sizes += np.diff(bounds).tolist()
        assert len(sizes) == epoch.batch_count(rows)
        assert set(sizes if drop_last else sizes[:-2]) <= {size} and all(0 < count <= size for count in sizes)
    assert len(set(served)) == len(served) and set(served) <= set(range(rows))
    assert len(served) == rows - (rows % (size * ranks) if drop_last else 0)


@given(st.integers(0, 99), st.integers(2, 9), st.integers(1, 5))
def test_workers_in_turn_give_the_batches_of_a_single_process(rows, size, workers):
    turns = [list(Epoch(size, worker=worker, workers=workers).turns(rows)) for worker in range(workers)]
    served = [turns[number % workers][number // workers] for number in range(sum(map(len, turns)))]
    assert served == [(start, min(start + size, rows)) for start in range(0, rows, size)]


def test_a_rank_is_never_left_a_batch_short():
    with pytest.raises(TrajcacheError, match="drop_last"):
        Epoch(1, ranks=2).bounds(3)


@pytest.mark.parametrize("wrong", [{"batch_size": 0}, {"batch_size": 2.5}, {"seed": -1}, {"rank": 2, "ranks": 2}])
def test_bad_settings_are_named(wrong):
    with pytest.raises(TrajcacheError, match=next(iter(wrong))):
        Epoch(**{"batch_size": 1, **wrong})


def test_memory_is_taken_again_only_when_nothing_refers_to_it():
    memory = Recycler()
    first = memory.empty((4, 1 << 16), np.float32)
    address, view = first.ctypes.data, first[1:].view(np.uint8)[0]
    del first
    gc.collect()
    second = memory.empty((4, 1 << 16), np.float32)
    assert not np.shares_memory(second, view)
    del view
    assert memory.empty((1 << 20,), np.uint8).ctypes.data == address
