"""Play a game at random into a shard of shuffled transitions: `play GAME TRANSITIONS PATH`.

TensorFlow encodes the frames and writes the records, as it did for the published shards. This module runs under the
interpreter that has TensorFlow and ale-py, which need not have trajcache's own dependencies.
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trajcache.errors import TrajcacheError
from trajcache.store.atomic import partial_file

_SIDE = 84
_STACK = 4
_FRAMES_A_STEP = 4
_STICKY_ACTIONS = 0.25

Transition = dict[str, list[Any]]


def _area_weights(length: int) -> Any:
    """The matrix that shrinks `length` pixels to 84, each the mean of the stretch that it covers."""
    import numpy as np

    edges, pixels = np.linspace(0, length, _SIDE + 1)[:, None], np.arange(length)
    covered = np.minimum(edges[1:], pixels + 1) - np.maximum(edges[:-1], pixels)
    return (covered.clip(0) * _SIDE / length).astype(np.float32)


def _transitions(game: str, count: int) -> Iterator[Transition]:
    """In order of play, with the DQN agent's view: the brighter of a step's last two screens, shrunk to 84×84."""
    import ale_py.roms
    import numpy as np
    import tensorflow as tf

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    console, generator = ale_py.ALEInterface(), np.random.default_rng(0)
    console.setInt("random_seed", 0)
    console.setFloat("repeat_action_probability", _STICKY_ACTIONS)
    console.loadROM(str(ale_py.roms.get_rom_path(re.sub("(?<=.)(?=[A-Z])", "_", game).lower())))
    moves = console.getMinimalActionSet()
    down, across = map(_area_weights, console.getScreenDims())

    def encode(screen: Any) -> bytes:
        return bytes(tf.io.encode_png((down @ screen @ across.T).round().astype(np.uint8)[..., None]).numpy())

    episode_id = 0
    while count:
        console.reset_game()
        screen = console.getScreenGrayscale()
        frames, rewards = [encode(screen * 0)] * (_STACK - 1) + [encode(screen)], list[float]()
        actions = generator.integers(len(moves), size=count + 1).tolist()
        while len(rewards) < count and not console.game_over():
            reward = 0
            for _ in range(_FRAMES_A_STEP):
                reward += console.act(moves[actions[len(rewards)]])
                before, screen = screen, console.getScreenGrayscale()
            rewards.append(float(np.sign(reward)))
            frames.append(encode(np.maximum(before, screen)))
        episode_return = sum(rewards)
        for step, clipped in enumerate(rewards):
            yield {
                "o_t": frames[step : step + _STACK],
                "o_tp1": frames[step + 1 : step + 1 + _STACK],
                "a_t": [actions[step]],
                "a_tp1": [actions[step + 1]],
                "r_t": [clipped],
                "d_t": [float(step + 1 < len(rewards) or not console.game_over())],
                "episode_id": [episode_id],
                "episode_return": [episode_return],
            }
        episode_id, count = episode_id + 1, count - len(rewards)


def play(game: str, count: int, path: Path) -> None:
    import numpy as np
    import tensorflow as tf

    transitions = list(_transitions(game, count))
    with partial_file(path) as file:
        with tf.io.TFRecordWriter(file.name, "GZIP") as writer:
            for number in np.random.default_rng(0).permutation(count):
                example = tf.train.Example()
                for name, values in transitions[number].items():
                    kind = {bytes: "bytes_list", int: "int64_list", float: "float_list"}[type(values[0])]
                    getattr(example.features.feature[name], kind).value.extend(values)
                writer.write(example.SerializeToString(deterministic=True))
        os.fsync(file.fileno())
        Path(file.name).replace(path)


if __name__ == "__main__":
    try:
        play(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
    except (ImportError, TrajcacheError) as error:
        raise SystemExit(error) from None
