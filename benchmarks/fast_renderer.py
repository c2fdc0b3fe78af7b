"""The fast renderer beside the environment's own: speed, and error on ordinary and on awkward states.

python benchmarks/fast_renderer.py --cubes quadruple --size 224
python benchmarks/fast_renderer.py --device cuda --frames 500
python benchmarks/fast_renderer.py --picture docs/renderers.png      (needs pillow)
"""

import argparse
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from trajcache.render import gl

os.environ.update(gl.driver_environment())
gl.select()

import mujoco  # noqa: E402
import numpy as np  # noqa: E402

from trajcache.ogbench.collect import Collector  # noqa: E402
from trajcache.render.certify import FrameError  # noqa: E402
from trajcache.render.environment import make_environment  # noqa: E402
from trajcache.render.exact import plain_frames  # noqa: E402
from trajcache.render.fast import FastRenderer  # noqa: E402
from trajcache.render.renderer import Frames, Positions  # noqa: E402

EPISODES = 20
LIFTED_HEIGHT = 0.06
AMPLIFICATION = 50


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cubes", default="single", choices=["single", "double", "triple", "quadruple"])
    parser.add_argument("--size", type=int, default=64)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--frames", type=int, default=50, help="to compare, of each of the four kinds")
    parser.add_argument("--seed", type=int, default=2024)
    parser.add_argument("--picture", type=Path)
    args = parser.parse_args()

    collector = Collector(f"cube-{args.cubes}-v0")
    played = np.concatenate([collector.episode(args.seed, index)["qpos"] for index in range(EPISODES)])
    env = make_environment(f"visual-cube-{args.cubes}-v0", width=args.size, height=args.size)
    start = time.perf_counter()
    renderer = FastRenderer(env, args.device)
    renderer.render(played[:1])
    print(f"{renderer.identity}\nfirst frame after {time.perf_counter() - start:.1f} s")

    states = draw_states(env, played, args.frames, np.random.default_rng(args.seed))
    pairs = {kind: (plain_frames(env, qpos), renderer.render(qpos)) for kind, qpos in states.items()}
    errors = {kind: FrameError.between(*pair) for kind, pair in pairs.items()}
    errors["all"] = sum(errors.values(), FrameError())
    print(f"{'states':<10}{'frames':>7}{'mean error':>12}{'equal':>9}{'within ±2':>11}{'largest':>9}  passes")
    for kind, error in errors.items():
        print(
            f"{kind:<10}{error.frames:>7}{error.mean_error:>12.4f}{error.equal_values / error.values:>9.2%}"
            f"{error.close_share:>11.3%}{error.largest_error:>9}  {error.passes}"
        )

    batch = np.resize(played, (max(renderer.batch_frames, len(played)), played.shape[1]))
    plain = report_speed("plain", lambda qpos: plain_frames(env, qpos), states["oracle"][: max(5, args.frames // 5)])
    fast = report_speed("fast", renderer.render, batch)
    print(f"fast is {fast / plain:.0f}× plain, each in one process")
    if args.picture:
        save_picture(args.picture, pairs)


def draw_states(env: Any, played: Positions, count: int, random: np.random.Generator) -> dict[str, Positions]:
    """The oracle's states, those with a cube in the air, and those with a cube moved to where it is hard to draw."""
    cubes = env.model.jnt_qposadr[env.model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE)]
    camera = env.data.camera("front_pixels")
    eye, axes = camera.xpos.copy(), camera.xmat.reshape(3, 3).copy()
    half_view = np.tan(np.radians(env.model.camera("front_pixels").fovy[0]) / 2)

    def behind_gripper(row: Positions) -> Any:
        env.data.qpos[:] = row
        mujoco.mj_kinematics(env.model, env.data)
        return eye + (env.data.body("ur5e/robotiq/base").xpos - eye) * random.uniform(1.08, 1.2)

    def at_edge(_: Positions) -> Any:
        x, y = random.permutation([random.choice([-1, 1]), random.uniform(-1, 1)]) * half_view
        ray = axes @ [x, y, -1]
        return eye + ray * min(random.uniform(0.7, 1.2), (0.03 - eye[2]) / ray[2])

    def with_cube(position: Callable[[Positions], Any]) -> Positions:
        rows: Positions = random.choice(played, count)
        for row in rows:
            rotation, cube = random.normal(size=4), random.choice(cubes)
            row[cube : cube + 7] = [*position(row), *rotation / np.linalg.norm(rotation)]
        return rows

    return {
        "oracle": random.choice(played, count, replace=count > len(played)),
        "lifted": random.choice(played[played[:, cubes + 2].max(axis=1) > LIFTED_HEIGHT], count),
        "occluded": with_cube(behind_gripper),
        "edge": with_cube(at_edge),
    }


def report_speed(name: str, render: Callable[[Positions], Frames], qpos: Positions) -> float:
    """Print and return the median frames/s of five calls, after one to warm up."""
    seconds = []
    for _ in range(6):
        start = np.array([time.perf_counter(), time.process_time()])
        render(qpos)
        seconds.append([time.perf_counter(), time.process_time()] - start)
    wall, processor = np.array(seconds[1:]).T / len(qpos)
    print(
        f"{name:<6}{1 / np.median(wall):>10,.1f} frames/s ({1 / wall.max():,.1f} to {1 / wall.min():,.1f}), "
        f"{1000 * np.median(processor):.4f} ms of CPU time a frame"
    )
    return float(1 / np.median(wall))


def save_picture(path: Path, pairs: dict[str, tuple[Frames, Frames]]) -> None:
    from PIL import Image, ImageDraw

    tile, gap, left, top = 256, 4, 110, 26
    picture = Image.new("RGB", (left + len(pairs) * (tile + gap), top + 3 * (tile + gap)), "white")
    pen = ImageDraw.Draw(picture)
    for row, label in enumerate(["environment", "fast", f"difference\nx {AMPLIFICATION}"]):
        pen.text((6, top + row * (tile + gap) + tile // 2 - 10), label, fill="black", font_size=16)
    for column, (kind, (plain, fast)) in enumerate(pairs.items()):
        x = left + column * (tile + gap)
        pen.text((x, 4), kind, fill="black", font_size=16)
        difference = np.minimum(AMPLIFICATION * np.abs(plain[0].astype(int) - fast[0]), 255).astype(np.uint8)
        for row, frame in enumerate([plain[0], fast[0], difference]):
            enlarged = Image.fromarray(frame).resize((tile, tile), Image.Resampling.NEAREST)
            picture.paste(enlarged, (x, top + row * (tile + gap)))
    picture.save(path, optimize=True)


if __name__ == "__main__":
    main()
