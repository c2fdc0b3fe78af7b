"""Time the check and the assembly of an official dataset's cache, and measure their memory.

python benchmarks/ogbench_assembly.py --episodes 1000 --folder /scratch

The dataset is random numbers in the shape of cube-single-play-v0, and random pieces stand in for rendering. The
baseline copies the same pieces into as many bytes with `cat`. Both read from the disk, and end with their files synced.
1000 episodes need 27 GB, or 40 GB with --layout arrays.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from trajcache import launch
from trajcache.config import load_config
from trajcache.ogbench.estimates import part_count
from trajcache.ogbench.pack import Pack
from trajcache.ogbench.parts import piece_folder
from trajcache.ogbench.work import PixelWork
from trajcache.workflow.jobs import hand_over

DATASET, EPISODE_ROWS = "cube-single-play-v0", 1001
WIDTHS = {"observations": 28, "actions": 5, "qpos": 21, "qvel": 20}
# Starts the measured process from a small one: on Linux a child's peak memory begins at its parent's.
METER = """
import json, resource, subprocess, sys, time
start = time.monotonic()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000]))
"""


def write_dataset(folder: Path, episodes: int) -> None:
    random = np.random.default_rng(0)
    for ending, count in (("", episodes), ("-val", max(1, episodes // 10))):
        rows = count * EPISODE_ROWS
        arrays = {name: random.random((rows, width), np.float32) for name, width in WIDTHS.items()}
        terminals = np.arange(1, rows + 1) % EPISODE_ROWS == 0
        np.savez_compressed(folder / f"{DATASET}{ending}.npz", terminals=terminals, **arrays)


def measure(title: str, command: list[str], size: int | None = None) -> float:
    seconds, cpu, megabytes = json.loads(subprocess.check_output([sys.executable, "-c", METER, *command]))
    speed = f", {size / seconds / 1e6:.0f} MB/s written" if size else ""
    print(f"{title:9} {seconds:6.1f} s ({cpu:.1f} s of CPU), {megabytes:.0f} MB of memory{speed}", flush=True)
    return float(seconds)


def evict(paths: list[Path]) -> None:
    for path in paths:
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def run(folder: Path, episodes: int, layout: str) -> None:
    write_dataset(folder, episodes)
    settings = {"cache_dir": str(folder / "cache"), "ogbench": {"url": str(folder)}}
    config, work = load_config(settings), PixelWork(folder / "work")
    build = json.dumps({"build": f"visual-{DATASET}" if layout == "ogbench" else DATASET})
    job = [*launch.command("trajcache.workflow.ogbench_jobs"), hand_over(json.dumps(settings)), build]
    options = ["--plan", str(work.plan), "--log", str(folder / "log")]
    measure("check", [*job, "pack", *options])

    pack, renderer = Pack.load(work), {"gl_renderer": "random bytes"}
    pieces, parts = piece_folder(config, pack, renderer), part_count(config, pack.name)
    frames = np.random.default_rng(0).integers(0, 256, (EPISODE_ROWS, *pack.frame_shape), np.uint8)
    for span in pack.episodes:
        pieces.write(span.key, [frames])
    for part in range(1, parts + 1):
        work.receipt(part, parts).write_text(json.dumps({"renderer": renderer, "seconds": 0}))
    paths = [pieces.file(span.key) for span in pack.episodes]
    copies = 1 if layout == "ogbench" else 2
    size = copies * len(paths) * frames.nbytes
    print(f"{len(paths) * EPISODE_ROWS:,} frames, {size / 1e9:.1f} GB to write")

    evict(paths)
    copy = 'for _ in $(seq "$2"); do cat "$0"/*.frames; done > "$1" && sync "$1"'
    baseline = measure("cat", ["sh", "-c", copy, str(pieces.path), str(folder / "copy"), str(copies)], size)
    (folder / "copy").unlink()
    evict(paths)
    seconds = measure("assembly", [*job, "assemble", *options], size)
    print(f"assembly runs at {baseline / seconds:.2f}× the speed of cat")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--episodes", type=int, default=1000, help="of 1001 frames each")
    parser.add_argument("--layout", choices=["ogbench", "arrays"], default="ogbench")
    parser.add_argument("--folder", help="on the disk to measure (default: the temporary folder)")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        run(Path(folder), arguments.episodes, arguments.layout)


if __name__ == "__main__":
    main()
