"""The memory of an audit of 10,000 episodes and 5 million rows, with their RECAP returns.

    python benchmarks/lerobot_memory.py
    python benchmarks/lerobot_memory.py --version v2.1
    python benchmarks/lerobot_memory.py --episodes-per-file 500 --video

The figure is the sum of the peak resident memory of the command and of each of its workers. It needs Linux.
"""

import argparse
import contextlib
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from support import lerobot_datasets

_ROWS = 500


def measure(*arguments: object, folder: str) -> None:
    started, peaks = time.perf_counter(), {}
    process = subprocess.Popen([sys.executable, "-m", "trajcache", *map(str, arguments)], cwd=folder)
    while process.poll() is None:
        with contextlib.suppress(OSError):
            for pid in (process.pid, *Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()):
                if peak := re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text()):
                    peaks[pid] = int(peak[1]) * 1024
        time.sleep(0.02)
    if process.returncode:
        raise SystemExit(process.returncode)
    each = " + ".join(f"{peak / 1e6:.0f}" for peak in peaks.values())
    print(f"== {arguments[0]}: {sum(peaks.values()) / 1e6:.0f} MB ({each}), {time.perf_counter() - started:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--episodes", type=int, default=10_000, help=f"of {_ROWS} rows each")
    parser.add_argument("--version", default="v3.0", choices=["v2.0", "v2.1", "v3.0"])
    parser.add_argument("--episodes-per-file", type=int, default=10_000, help="in v3.0")
    parser.add_argument("--video", action="store_true", help="add a small camera, whose decoding takes some minutes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root, clip = Path(folder, "dataset"), Path(folder, "clip.mp4")
        lerobot_datasets.write_video(clip, [0] * _ROWS, "h264-reordered")

        def repeat_clip(path: Path, rows: range, _: str) -> None:
            path.parent.mkdir(parents=True, exist_ok=True)
            lerobot_datasets.remux(clip, path, repeats=len(rows) // _ROWS)

        with mock.patch.object(lerobot_datasets, "write_video", repeat_clip):
            lengths, camera = [_ROWS] * options.episodes, "h264" if options.video else None
            lerobot_datasets.write_dataset(root, options.version, lengths, camera, options.episodes_per_file)
        measure("lerobot-returns", root, "--tag=t", "--out=returns_t.parquet", folder=folder)
        shutil.copy(Path(folder, "returns_t.parquet"), root / "meta")
        measure("lerobot-audit", root, "--tag=t", folder=folder)


if __name__ == "__main__":
    main()
