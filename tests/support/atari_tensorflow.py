"""What TensorFlow itself reads from a shard. Runs in an environment that has it."""

import h5py
import numpy as np
import tensorflow as tf


def _decode(pngs):
    return np.stack([tf.io.decode_png(png, channels=1).numpy()[..., 0] for png in pngs])


def _parse(path, **features):
    return (tf.io.parse_single_example(record, features) for record in tf.data.TFRecordDataset(path, "GZIP"))


def _save(path, datasets):
    with h5py.File(path, "w") as file:
        for name, values in datasets.items():
            file.create_dataset(name, data=values, compression="gzip")


def convert_transitions(path, out):
    """A record at a time, into h5py's default chunks."""
    names = {"a_t": "actions", "a_tp1": "next_actions", "episode_id": "episode_ids"}
    floats = {"r_t": "rewards", "d_t": "terminals", "episode_return": "episode_returns"}
    stacks = {"o_t": "observations", "o_tp1": "next_observations"}
    features = {name: tf.io.FixedLenFeature([], tf.int64 if name in names else tf.float32) for name in names | floats}
    rows = list(_parse(path, **features, **dict.fromkeys(stacks, tf.io.FixedLenFeature([4], tf.string))))
    datasets = {dataset: np.array([row[name].numpy() for row in rows]) for name, dataset in (names | floats).items()}
    datasets |= {dataset: np.stack([_decode(row[name]) for row in rows]) for name, dataset in stacks.items()}
    _save(out, datasets | {"terminals": (1 - datasets["terminals"]).astype(bool)})


def convert_episodes(path, out):
    steps = {"observations": tf.string, "actions": tf.int64}
    steps |= dict.fromkeys(("clipped_rewards", "unclipped_rewards", "discounts"), tf.float32)
    whole = {"episode_id": tf.int64, "episode_return": tf.float32, "clipped_episode_return": tf.float32}
    features = {name: tf.io.FixedLenSequenceFeature([], kind, allow_missing=True) for name, kind in steps.items()}
    episodes = list(
        _parse(path, **features, **{name: tf.io.FixedLenFeature([1], kind) for name, kind in whole.items()})
    )
    joined = {name: np.concatenate([episode[name] for episode in episodes]) for name in steps | whole}
    ends = np.cumsum([len(episode["actions"]) for episode in episodes])
    is_last, is_terminal = np.isin(np.arange(ends[-1]) + 1, ends), joined["discounts"] == 0
    datasets = {name: joined[name] for name in ("actions", "unclipped_rewards", "discounts")} | {
        "observations": _decode(joined["observations"]),
        "rewards": joined["clipped_rewards"],
        "terminals": is_last & is_terminal,
        "timeouts": is_last & ~is_terminal,
        "episode_ends": ends,
        "episode_ids": joined["episode_id"],
        "episode_returns": joined["clipped_episode_return"],
        "unclipped_episode_returns": joined["episode_return"],
    }
    _save(out, datasets)
