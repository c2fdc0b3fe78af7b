"""For each environment family: compare replayed frames with the live ones, and time the exact renderer.

python benchmarks/ogbench_families.py --frames 32

Episodes are played as OGBench's generation scripts play them; in the mazes, which need trained agents, with random
actions. Errors are of 255. Speeds are for one core, without start-up.
"""

import argparse
import os
import sys
import time
from pathlib import Path

import numpy as np

from trajcache.render import gl
from trajcache.render.certify import FrameError
from trajcache.render.environment import make_environment
from trajcache.render.plain import plain_frames

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.ogbench_live import FAMILIES, as_stored, play, replayed, visual_env_id


def describe(title: str, frames: np.ndarray, live: np.ndarray) -> None:
    error = FrameError.between(frames, live)
    print(
        f"  {title:44} mean error {error.mean_error:.4f}, {error.equal_values / error.values:7.2%} equal, "
        f"{error.close_share:7.2%} within ±2, largest {error.largest_error}",
        flush=True,
    )


def states_of(arrays: dict[str, np.ndarray]) -> np.ndarray:
    return np.hstack([arrays[name] for name in ("qpos", "button_states") if name in arrays], dtype=np.float64)


def compare(family: str, count: int) -> None:
    from trajcache.render.exact import ExactRenderer

    dataset = FAMILIES[family]
    live, env = play(dataset, count, stride=7), make_environment(visual_env_id(dataset))
    renderer, states = ExactRenderer(env), states_of(as_stored(live))
    renderer.render(states[:1])
    start = time.process_time()
    frames = renderer.render(states)
    middle = time.process_time()
    plain = plain_frames(env, states)
    exact_seconds, plain_seconds = middle - start, time.process_time() - middle
    print(
        f"{dataset}: {count / exact_seconds:.1f} frames/s against {count / plain_seconds:.1f} the plain way, "
        f"{plain_seconds / exact_seconds:.1f}×; {np.count_nonzero(frames != plain)} bytes differ"
    )
    describe("from float32 states, as in the official files", frames, live["observations"])
    describe("from float64 states", renderer.render(states_of(live)), live["observations"])
    if family == "cube":
        describe("and one physics step earlier", replayed(dataset, live, rewind=True), live["observations"])
    if family == "antmaze":
        live = play(dataset, count, stride=7, refresh=True)
        describe("and with mj_forward before each live frame", renderer.render(states_of(live)), live["observations"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--frames", type=int, default=32, help="of each family")
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    arguments = parser.parse_args()
    os.environ.update(gl.driver_environment())
    print(gl.select().name)
    for family in arguments.families:
        compare(family, arguments.frames)


if __name__ == "__main__":
    main()
