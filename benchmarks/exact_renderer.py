"""Time ExactRenderer against the environment's plain way of rendering, and count the bytes that differ.

python benchmarks/exact_renderer.py --frames 200 --workers 1 2

It uses the device that a build would. The plain way runs in one process.
Start-up is outside all timings.
"""

import argparse
import itertools
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

from trajcache.render import gl
from trajcache.render.environment import make_environment
from trajcache.render.renderer import Frames, Positions


def oracle_states(env_id: str, count: int, seed: int) -> Positions:
    from trajcache.ogbench.collect import Collector

    collector = Collector(env_id.removeprefix("visual-"))
    episodes = (collector.episode(seed, index)["qpos"] for index in itertools.count())
    return np.array(list(itertools.islice(itertools.chain.from_iterable(episodes), count)))


def render_share(env_id: str, qpos: Positions, slot: int, all_ready: Any) -> tuple[Frames, float, float]:
    gl.select(slot)
    from trajcache.render.exact import ExactRenderer

    renderer = ExactRenderer(make_environment(env_id), processes=all_ready.parties)
    if renderer.plain_reason and slot == 0:
        print(f"No shortcuts: {renderer.plain_reason}.")
    all_ready.wait(timeout=300)
    start, size = time.time(), renderer.batch_frames
    batches = [renderer.render(qpos[first : first + size]) for first in range(0, len(qpos), size)]
    return np.concatenate(batches), start, time.time()


def time_exact(env_id: str, qpos: Positions, workers: int) -> tuple[Frames, float]:
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(workers, context) as pool:
        all_ready = manager.Barrier(workers)
        shares = enumerate(np.array_split(qpos, workers))
        futures = [pool.submit(render_share, env_id, share, slot, all_ready) for slot, share in shares]
        frames, starts, ends = zip(*(future.result() for future in futures), strict=True)
    return np.concatenate(frames), max(ends) - min(starts)


def time_plain(env_id: str, qpos: Positions) -> tuple[Frames, float]:
    from trajcache.render.exact import plain_frames

    env = make_environment(env_id)
    plain_frames(env, qpos[:1])
    start = time.time()
    return plain_frames(env, qpos), time.time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--env", default="visual-cube-single-v0")
    parser.add_argument("--frames", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0, help="of the oracle's episodes")
    parser.add_argument("--workers", type=int, nargs="+", default=[1], help="process counts to time")
    arguments = parser.parse_args()

    os.environ.update(gl.driver_environment())
    print(f"{arguments.frames} frames of {arguments.env} on {gl.select().name}")
    qpos = oracle_states(arguments.env, arguments.frames, arguments.seed)
    expected, plain_seconds = time_plain(arguments.env, qpos)
    print(f"plain,  1 process:  {len(qpos) / plain_seconds:8.1f} frames/s")
    for workers in arguments.workers:
        frames, seconds = time_exact(arguments.env, qpos, workers)
        print(
            f"exact, {workers:2} at once:  {len(qpos) / seconds:8.1f} frames/s  {plain_seconds / seconds:5.1f}×  "
            f"{np.count_nonzero(frames != expected)} bytes differ"
        )


if __name__ == "__main__":
    main()
