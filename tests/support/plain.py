"""The caches, computed in the plainest way and with nothing of trajcache's. Benchmarks use this as their baseline."""

import functools
import json
import warnings
from pathlib import Path

import numpy as np


def load_episodes(root, budget, names):
    for line in Path(root, f"subsets/subset-{budget:04d}.jsonl").read_text().splitlines():
        with np.load(Path(root, "data", json.loads(line)["archive_file"])) as archive:
            yield {name: archive[name] for name in names}


def plain_states(root, budget):
    episodes = list(load_episodes(root, budget, ["observation", "action", "success"]))
    lengths = [len(episode["action"]) - 1 for episode in episodes]

    def rows(name, dtype):
        return np.concatenate([episode[name][:-1].astype(dtype) for episode in episodes])

    return {
        "observation": rows("observation", np.float32),
        "action": rows("action", np.float32),
        "goal": np.array([episode["observation"][-1] for episode in episodes], np.float32).repeat(lengths, axis=0),
        "success": rows("success", bool),
        "traj_id": np.arange(budget, dtype=np.int32).repeat(lengths),
    }


@functools.cache
def _environment(env_id):
    import gymnasium
    import ogbench  # noqa: F401

    with warnings.catch_warnings(action="ignore"):
        env = gymnasium.make(env_id)
        env.reset(seed=0, options={"task_id": 1, "render_goal": False})
    return env.unwrapped


def plain_frame(env_id, qpos, qvel):
    env = _environment(env_id)
    env.set_state(qpos, qvel)
    return env.get_pixel_observation()


def plain_pixels(root, budget, env_id="visual-cube-single-v0"):
    clips = [
        np.array([plain_frame(env_id, *state) for state in zip(episode["qpos"], episode["qvel"], strict=True)])
        for episode in load_episodes(root, budget, ["qpos", "qvel"])
    ]
    states = plain_states(root, budget)
    return {
        "frames": np.concatenate([clip[:-1] for clip in clips]),
        "goals": np.array([clip[-1] for clip in clips])[states["traj_id"]],
        "action": states["action"],
        "state": states["observation"],
        "traj_id": states["traj_id"],
    }


def load_pixels(folder, budget):
    stem = Path(folder, f"pix_b{budget:04d}")
    with np.load(f"{stem}_meta.npz") as meta:
        return {"frames": np.load(f"{stem}_frames.npy"), "goals": np.load(f"{stem}_goals.npy"), **meta}


def load_states(path):
    with np.load(path) as arrays:
        return dict(arrays)


def assert_same_arrays(actual, expected):
    assert list(actual) == list(expected)
    for name, array in expected.items():
        assert (actual[name].dtype, actual[name].shape) == (array.dtype, array.shape), name
        assert actual[name].tobytes() == array.tobytes(), name
