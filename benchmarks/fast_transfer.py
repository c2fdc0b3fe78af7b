"""Does a network notice which renderer drew its training frames?

A small network learns the cube's position from pixels, and is tested on the environment's frames of other episodes.
Training on frames without shadows is the control: it shows what a difference that matters looks like.
"""

import argparse
import os

from trajcache.render import gl

os.environ.update(gl.driver_environment())
gl.select()

import numpy as np  # noqa: E402
from numpy.typing import NDArray  # noqa: E402

from trajcache.ogbench.collect import Collector  # noqa: E402
from trajcache.render.environment import make_environment  # noqa: E402
from trajcache.render.exact import ExactRenderer  # noqa: E402
from trajcache.render.fast import FastRenderer  # noqa: E402
from trajcache.render.renderer import Frames, Positions  # noqa: E402

Floats = NDArray[np.float32]

FRAMES_AN_EPISODE = 4
HIDDEN_UNITS = 64
BATCH = 64
STEPS = 1200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--episodes", type=int, default=300, help="to train on; a quarter as many are for the test")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()

    train, test = sample_states(seed=1, episodes=args.episodes), sample_states(seed=2, episodes=args.episodes // 4)
    env = make_environment("visual-cube-single-v0")
    cube = env.model.joint("object_joint_0").qposadr[0] + np.arange(3)
    fast = FastRenderer(env).render(train)
    casts_shadow = env.model.light_castshadow.copy()
    env.model.light_castshadow[:] = 0
    without_shadows = FastRenderer(env).render(train)
    env.model.light_castshadow[:] = casts_shadow
    exact = ExactRenderer(env)
    test_frames = exact.render(test)

    def millimetres(predicted: Positions) -> float:
        return float(1000 * np.linalg.norm(predicted - test[:, cube], axis=1).mean())

    print(f"Mean distance to the cube on {len(test)} frames of the environment, after training on {len(train)}:")
    for name, frames in {"environment": exact.render(train), "fast": fast, "no shadows": without_shadows}.items():
        errors = [millimetres(fit_and_predict(frames, train[:, cube], test_frames, run)) for run in range(args.runs)]
        print(f"{name:<14}{np.mean(errors):6.1f} mm, standard deviation {np.std(errors, ddof=1):.1f} over runs")
    print(f"{'no pixels':<14}{millimetres(train[:, cube].mean(axis=0)):6.1f} mm")


def sample_states(seed: int, episodes: int) -> Positions:
    collector, random = Collector("cube-single-v0"), np.random.default_rng(seed)
    played = (collector.episode(seed, index)["qpos"] for index in range(episodes))
    return np.concatenate([random.choice(qpos, FRAMES_AN_EPISODE, replace=False) for qpos in played])


def fit_and_predict(frames: Frames, targets: Positions, test_frames: Frames, seed: int) -> Positions:
    """Train one hidden layer of ReLUs with Adam. The seed alone sets the first weights and the batches."""
    random, mean_frame = np.random.default_rng(seed), frames.mean(axis=0, dtype=np.float32)
    inputs, test_inputs = ((images - mean_frame).reshape(len(images), -1) / 255 for images in (frames, test_frames))
    centre, spread = targets.mean(axis=0), targets.std()
    outputs = ((targets - centre) / spread).astype(np.float32)

    def layer(rows: int, columns: int) -> Floats:
        return random.standard_normal((rows, columns), np.float32) * np.float32(rows**-0.5)

    weights = [layer(inputs.shape[1], HIDDEN_UNITS), np.zeros(HIDDEN_UNITS, np.float32), layer(HIDDEN_UNITS, 3)]
    first, bias, second = weights
    means, squares = ([np.zeros_like(weight) for weight in weights] for _ in range(2))
    for step in range(1, STEPS + 1):
        rows = random.integers(len(inputs), size=BATCH)
        hidden = np.maximum(inputs[rows] @ first + bias, 0)
        residual = (hidden @ second - outputs[rows]) / BATCH
        backward = residual @ second.T * (hidden > 0)
        gradients = [inputs[rows].T @ backward, backward.sum(axis=0), hidden.T @ residual]
        rate = 3e-3 * (1 - step / STEPS) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for weight, gradient, mean, square in zip(weights, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            weight -= rate * mean / (np.sqrt(square) + 1e-4)
    predicted: Positions = np.maximum(test_inputs @ first + bias, 0) @ second * spread + centre
    return predicted


if __name__ == "__main__":
    main()
