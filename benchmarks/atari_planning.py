"""Time dry runs with all 23,000 Atari shards selected: before any is built, and when all are.

    python benchmarks/atari_planning.py

The built files are stand-ins of a few bytes with real sidecars. A plan reads no HDF5 file, whatever its size.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

from trajcache.atari.shards import GAMES, selected_runs
from trajcache.atari.targets import fingerprint, target_of
from trajcache.config import load_config

CHECKOUT = Path(__file__).resolve().parents[1]
SETTINGS = {
    "games": "all",
    "runs": "all",
    "shards": "all",
    "url": "http://127.0.0.1:9/atari",
    "existing_shards": "none",
}
TARGETS = ("cache/atari/Pong/run_1-00000-of-00100.hdf5", "atari")


def dry_runs(built: int) -> None:
    for target in TARGETS:
        options = ["--dry-run", "-s", str(CHECKOUT / "Snakefile"), "--config", f"atari={json.dumps(SETTINGS)}"]
        with Path("log").open("w") as log:
            started = time.perf_counter()
            process = subprocess.Popen([sys.executable, "-m", "snakemake", target, *options], stdout=log, stderr=log)
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(Path("log").read_text())
        seconds, processor = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
        print(f"| {target} | {built} | {seconds:.2f} | {processor:.2f} | {usage.ru_maxrss / 1e3:.0f} |", flush=True)


def build_stand_ins() -> int:
    config = load_config({"atari": SETTINGS})
    shards = [shard for run in selected_runs(config.atari, GAMES) for shard in run]
    with mock.patch("os.fsync"), mock.patch("trajcache.store.provenance.remove_abandoned"):
        for target in (target_of(config, shard) for shard in shards):
            target.own_file.parent.mkdir(parents=True, exist_ok=True)
            target.own_file.write_text(str(target.shard))
            with target.cache.publish(target.recipe(fingerprint(str(target.own_file))), {}) as (file,):
                file.write(b"stand-in")
    return len(shards)


if __name__ == "__main__":
    print("| Target | Files built | Seconds | CPU seconds | Memory, MB |\n" + "| --- " * 5 + "|")
    with tempfile.TemporaryDirectory(dir=Path.cwd(), prefix=".benchmark-") as scratch, contextlib.chdir(scratch):
        dry_runs(0)
        dry_runs(build_stand_ins())
