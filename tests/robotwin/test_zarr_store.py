import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trajcache.episode import Column, Episode
from trajcache.errors import TrajcacheError
from trajcache.robotwin.zarr_store import write_zarr


def episode(length, seed=0):
    rng = np.random.default_rng(seed)
    rows = {"done": rng.random(length), "eye": rng.integers(0, 255, (length, 2, 5, 3), np.uint8)}
    rows["range"] = rng.random((length, 4, 3))

    def read_into(start, buffers):
        for name, buffer in buffers.items():
            buffer[:] = rows[name][start : start + len(buffer)]

    done, eye, depth = (Column(array.shape[1:], array.dtype, name == "eye") for name, array in rows.items())
    return Episode(f"episode {seed}", length, {"done": done}, {"eye": eye, "range": depth}, read_into), rows


@settings(max_examples=20)
@given(st.lists(st.integers(1, 9), min_size=1, max_size=4), st.integers(1, 12), st.integers(1, 3))
def test_rows_land_in_order_however_chunks_cut_episodes(arrays, lengths, chunk_length, threads):
    episodes, rows = zip(*(episode(length, seed) for seed, length in enumerate(lengths)), strict=True)
    expected = {name: np.concatenate([one[name] for one in rows]) for name in rows[0]}
    expected |= {"eye": expected["eye"].transpose(0, 3, 1, 2), "episode_ends": np.cumsum(lengths)}
    done = []
    with tempfile.TemporaryDirectory() as folder:
        write_zarr(episodes, Path(folder), chunk_length=chunk_length, threads=threads, on_progress=done.append)
        np.testing.assert_equal(arrays(folder), expected)
        description = json.loads(Path(folder, "data/eye/.zarray").read_text())
    assert (description["zarr_format"], description["compressor"]["id"]) == (2, "blosc")
    assert (description["chunks"], sum(done)) == ([chunk_length, 3, 2, 5], sum(lengths))


def test_an_episode_reads_a_slice_or_its_small_arrays():
    one, rows = episode(5)
    np.testing.assert_equal(one.read(), {"done": rows["done"]})
    np.testing.assert_equal(one.read("eye", start=3, stop=99), {"eye": rows["eye"][3:]})
    with pytest.raises(TrajcacheError, match="has no 'ear'"):
        one.read("ear")


def test_what_cannot_be_one_store_is_refused(tmp_path):
    one, _ = episode(2)
    for episodes, chunk_length, message in [
        ([one, replace(one, streams={})], 1, "eye is missing, but in episode 0 it is uint8"),
        ([one, replace(one, length=0)], 1, "is empty"),
        ([replace(one, arrays={"../up": one.arrays["done"]})], 1, "cannot be an array"),
        ([one], 10**9, "smaller chunk_length"),
    ]:
        with pytest.raises(TrajcacheError, match=message):
            write_zarr(episodes, tmp_path, chunk_length=chunk_length)
    assert not list(tmp_path.iterdir())
