"""Run the benchmarks that docs/benchmarks.md reports, one after another, each in an empty folder.

    python benchmarks/run_all.py                 all that need no GPU: about an hour on two cores, and 30 GB of scratch
    python benchmarks/run_all.py atari lerobot   some groups
    python benchmarks/run_all.py gpu             on a machine with a card, after pip install '.[cuda]'

Keep the machine otherwise idle. The other programs' environments are built with micromamba.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# {lerobot} is a healthy v3.0 dataset with four episodes and one camera, and {video} one of its videos.
GROUPS = {
    "ogbench": [
        "ogbench_caches.py state --budget 1000 --repeats 5",
        "ogbench_caches.py pixels --budget 10 --seed 5",
        "ogbench_caches.py pixels --budget 1000 --baseline-budget 10 --renderer fast",
        "fast_renderer.py",
        "fast_transfer.py",
        "ogbench_families.py",
        "ogbench_assembly.py",
    ],
    "atari": [
        "atari_conversion.py --games Pong Seaquest MsPacman",
        "atari_conversion.py --games Pong --transitions 500000 --interfaces command",
        "atari_planning.py",
    ],
    "robotwin": ["robotwin_zarr.py --episodes 25 --video {video}"],
    "lerobot": ["lerobot_audit.py {lerobot} --repeats 15 --runs 1", "lerobot_faults.py {lerobot}", "lerobot_memory.py"],
    "convert": ["convert_lerobot.py --video {video}"],
    "load": ["load_batches.py"],
    "gpu": [
        "exact_renderer.py --frames 3000 --workers 1 4 8 14",
        "fast_renderer.py --device cuda --frames 250 --cubes single",
        "fast_renderer.py --device cuda --frames 250 --cubes quadruple",
        "ogbench_caches.py pixels --budget 1000 --baseline-budget 100 --interfaces command",
    ],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)}")
    parser.add_argument("--lerobot", type=Path, help="a real dataset (default: lerobot/g1_v30 in TRAJCACHE_SAMPLES)")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(unknown)}")
    lines = [line for group in options.groups or [name for name in GROUPS if name != "gpu"] for line in GROUPS[group]]
    dataset = (options.lerobot or Path(os.environ.get("TRAJCACHE_SAMPLES", "."), "lerobot/g1_v30")).absolute()
    video = min(dataset.glob("videos/**/*.mp4"), default=None)
    if video is None and any("{" in line for line in lines):
        parser.error(f"{dataset} has no video. Name a LeRobot v3.0 dataset with --lerobot.")

    failed = []
    for line in lines:
        script, *words = (word.format(lerobot=dataset, video=video) for word in line.split())
        print(f"\n$ {line}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            if subprocess.call([sys.executable, Path(__file__).resolve().with_name(script), *words], cwd=folder):
                failed.append(line)
    if failed:
        sys.exit(f"Failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
