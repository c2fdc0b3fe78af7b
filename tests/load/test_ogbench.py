import pickle
import shutil

import numpy as np
import pytest

from support.caches import joined
from support.load_checks import all_rows, digests
from support.ogbench_live import write_dataset
from support.plain import assert_same_arrays, load_pixels, load_states
from trajcache.errors import TrajcacheError
from trajcache.load import OgbenchSamples
from trajcache.ogbench.pixels import build_dataset_cache

KEYS = ("observation", "goal", "action", "next_observation", "reward", "terminated", "truncated", "traj_id")


def transitions(clips, actions):
    """Each clip has its episode's final state too."""
    parts = []
    for number, (clip, action) in enumerate(zip(clips, actions, strict=True)):
        is_last = np.arange(1, len(clip)) == len(clip) - 1
        goal, ids = clip[[-1] * len(is_last)], np.full(len(is_last), number, np.int32)
        columns = (clip[:-1], goal, action[:-1], clip[1:], np.float32(is_last) - 1, is_last, is_last & False, ids)
        parts.append(dict(zip(KEYS, columns, strict=True)))
    return joined(parts)


def assert_serves(path, expected):
    reader = OgbenchSamples(path, list(expected))
    rows = np.random.default_rng(0).permutation(len(reader)).repeat(3)
    assert len(reader) == len(expected["action"])
    assert_same_arrays(reader.read(rows), {key: array[rows] for key, array in expected.items()})


def test_states(states, episodes, tmp_path):
    expected = transitions(*([episode[name] for episode in episodes] for name in ("observation", "action")))
    expected["success"] = np.concatenate([episode["success"][:-1] for episode in episodes])
    assert_serves(states, expected)
    np.savez_compressed(tmp_path / "packed.npz", **load_states(states))
    assert_serves(tmp_path / "packed.npz", expected)


def test_pixels_by_any_of_their_files(pixels, episodes):
    stored = load_pixels(pixels[0].parent, 4)
    clips = [np.array([*stored["frames"][rows], stored["goals"][rows][0]]) for rows in stored["traj_id"] == np.c_[:4]]
    for path in pixels:
        assert_serves(path, transitions(clips, [e["action"] for e in episodes]) | {"state": stored["state"]})


@pytest.mark.slow
def test_a_dataset_in_ogbenchs_layout(episodes, tmp_path):
    parts = [
        {"actions": np.nan_to_num(e["action"]), "terminals": np.arange(len(e["qpos"])) == len(e["qpos"]) - 1}
        | {"observations": e["observation"], "qpos": e["qpos"], "qvel": e["qvel"]}
        for e in episodes
    ]
    write_dataset(tmp_path / "data", "cube-single-play-v0", joined(parts), parts[0])
    path, _ = build_dataset_cache("cube-single-play-v0", url=tmp_path / "data", outdir=tmp_path, workers=1)
    stored = load_states(path)
    starts = np.flatnonzero(stored["terminals"])[:-1] + 1
    assert_serves(path, transitions(np.split(stored["observations"], starts), np.split(stored["actions"], starts)))


def test_epochs_are_seeded_and_batches_stay_as_they_were_served(pixels):
    reader = OgbenchSamples(pixels[0])
    orders = [digests(*reader.batches(3, seed=seed, epoch=epoch)) for seed, epoch in ((0, 0), (0, 1), (1, 0), (0, 0))]
    assert orders[0] == orders[3] and len(set(map(tuple, orders))) == 3
    assert all(sorted(order) == sorted(all_rows(reader)) for order in orders)
    assert digests(*reader.batches(3, shuffle=False)) == all_rows(reader)
    kept = [reader.read([row] * 40) for row in range(len(reader))]
    assert digests(*kept)[::40] == all_rows(reader)


def test_bad_input(states, pixels, tmp_path):
    reader = OgbenchSamples(states)
    assert np.array_equal(reader[-1]["action"], reader[6]["action"]) and len(list(reader)) == 7
    with pytest.raises(TypeError):
        reader.read([True, False])
    with pytest.raises(TrajcacheError, match=r"no 'frames'. Choose from: observation, action"):
        OgbenchSamples(states, ["frames"])
    frames = shutil.copy(pixels[0], tmp_path)
    with pytest.raises(TrajcacheError, match=r"goals.npy: does not exist"):
        OgbenchSamples(frames)
    shutil.copy(pixels[2], tmp_path)
    for length in (0, 20, 500):
        (tmp_path / pixels[1].name).write_bytes(pixels[1].read_bytes()[:length])
        with pytest.raises(TrajcacheError, match=r"goals.npy: cannot be read"):
            OgbenchSamples(frames)
    np.savez(tmp_path / "other.npz", weights=[1])
    with pytest.raises(TrajcacheError, match="no array 'action'"):
        OgbenchSamples(tmp_path / "other.npz")


def test_a_worker_does_not_read_a_cache_that_was_replaced(states, tmp_path):
    path = shutil.copy(states, tmp_path)
    sent = pickle.dumps(OgbenchSamples(path))
    np.savez(path, **{name: array[:3] for name, array in load_states(states).items()})
    with pytest.raises(TrajcacheError, match="was replaced"):
        pickle.loads(sent)
    shutil.move(path, tmp_path / "moved.npz")
    with pytest.raises(TrajcacheError, match="was replaced or removed"):
        pickle.loads(sent)
