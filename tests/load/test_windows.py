import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trajcache.errors import TrajcacheError
from trajcache.load import Windows


def padded_windows(episode, length, before, after):
    padded = [episode[0]] * min(before, length - 1) + list(episode) + [episode[-1]] * min(after, length - 1)
    return [padded[start : start + length] for start in range(len(padded) - length + 1)]


@settings(max_examples=25)
@given(st.integers(1, 14), st.integers(0, 9), st.integers(0, 9), st.sets(st.integers(0, 3)), st.sampled_from([0, 1e9]))
def test_windows_are_cut_from_padded_episodes(store, length, before, after, chosen, size):
    path, episodes = store
    options = {"pad_before": before, "pad_after": after, "first_steps": {"head_camera": 2}, "buffer_bytes": int(size)}
    mask = np.isin(range(4), list(chosen))
    reader = Windows(path, length, keys=list(episodes[0]), episodes=mask if before % 2 else list(chosen), **options)
    batch = reader.read(np.arange(len(reader))[::-1])
    for key, steps in (("action", length), ("head_camera", 2)):
        windows = [w[:steps] for n in sorted(chosen) for w in padded_windows(episodes[n][key], length, before, after)]
        assert np.array_equal(batch[key][::-1], np.array(windows).reshape(-1, *batch[key].shape[1:]))
        assert batch[key].shape[1] == min(steps, length)


def test_a_store_that_was_moved_or_replaced_is_not_read_on(store, tmp_path):
    path = shutil.copytree(store[0], tmp_path / "copy.zarr")
    begun, unread = Windows(path, 2), Windows(path, 2)
    begun[0]
    path.rename(tmp_path / "moved.zarr")
    for _ in range(2):
        for reader in (begun, unread):
            with pytest.raises(TrajcacheError, match="was replaced or removed"):
                reader[-1]
        shutil.copytree(store[0], path, dirs_exist_ok=True)
        (path / "meta/new").touch()


def test_bad_input(store, tmp_path, caplog):
    for options, message in [
        ({"keys": ["img"]}, "no 'img'. Choose from: action"),
        ({"first_steps": {"img": 1}}, "no 'img'"),
        ({"pad_after": -1}, "pad_after"),
        ({"episodes": [4]}, "has 4 episodes"),
        ({"episodes": [True]}, "has 4 episodes"),
    ]:
        with pytest.raises(TrajcacheError, match=message):
            Windows(store[0], 2, **options)
    with pytest.raises(TrajcacheError, match="episode_ends"):
        Windows(tmp_path, 2)
    Windows(store[0], 2, buffer_bytes=100)
    assert "do not fit in buffer_bytes" in caplog.text

    path = shutil.copytree(store[0], tmp_path / "copy.zarr")
    (path / "data/action/1.0").write_bytes(b"damage" * 9)
    with pytest.raises(TrajcacheError, match="chunk 1 of /data/action"):
        Windows(path, 2)[5]
    (path / "data/action/1.0").unlink()
    with pytest.raises(TrajcacheError, match="lacks some of its chunks"):
        Windows(path, 2)[5]
