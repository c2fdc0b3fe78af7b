"""Time whole builds of an OGBench cache through each interface, beside a plain script, and compare their arrays.

    python benchmarks/ogbench_caches.py pixels --budget 10
    python benchmarks/ogbench_caches.py pixels --budget 1000 --baseline-budget 10 --renderer fast
    python benchmarks/ogbench_caches.py state --budget 1000 --repeats 5

Every build starts from an empty cache folder, and its time includes starting Python. Run nothing else meanwhile.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from trajcache.config import load_config
from trajcache.ogbench.collected_release import collect_release
from trajcache.ogbench.release import read_subset
from trajcache.ogbench.targets import find_source

CHECKOUT = Path(__file__).resolve().parents[1]
INTERFACES = ("snakemake", "command", "python")

_PLAIN_SCRIPT = """
import sys, numpy
sys.path.append(sys.argv[1])
from support import plain
kind, root, budget, stem = sys.argv[2], sys.argv[3], int(sys.argv[4]), sys.argv[5]
if kind == "state":
    numpy.savez(stem, **plain.plain_states(root, budget))
else:
    arrays = plain.plain_pixels(root, budget)
    for name in ("frames", "goals"):
        numpy.save(f"{stem}_{name}", arrays.pop(name))
    numpy.savez(f"{stem}_meta", **arrays)
"""


def stem(kind: str, budget: int) -> str:
    return f"cache/{'cube_state' if kind == 'state' else 'pix'}_b{budget:04d}"


def command(way: str, options: argparse.Namespace, budget: int) -> list[str]:
    kind, root = options.kind, str(options.root)
    settings = {"root": root} | ({"renderer": options.renderer} if kind == "pixels" else {})
    if way == "baseline" and options.baseline_script:
        return [str(options.baseline_script.resolve()), f"--root={root}", f"--budget={budget}"]
    if way == "baseline":
        return ["-c", _PLAIN_SCRIPT, str(CHECKOUT / "tests"), kind, root, str(budget), stem(kind, budget)]
    if way == "command":
        return [
            "-m",
            "trajcache",
            f"ogbench-{kind}",
            f"--budget={budget}",
            *(f"--{k}={v}" for k, v in settings.items()),
        ]
    if way == "python":
        function = "build_state_cache" if kind == "state" else "build_pixel_cache"
        return ["-c", f"from trajcache.ogbench.{kind} import {function}; {function}({budget}, **{settings!r})"]
    target = stem(kind, budget) + (".npz" if kind == "state" else "_frames.npy")
    return ["-m", "snakemake", target, "-s", str(CHECKOUT / "Snakefile"), "--config", f"ogbench={json.dumps(settings)}"]


def run(way: str, options: argparse.Namespace, budget: int, folder: Path) -> tuple[float, float]:
    """Seconds, and the peak memory in MB of the largest process."""
    (folder / "cache").mkdir(parents=True)
    # The plain script cannot choose a headless back end, and keeps the driver's own threads.
    environment = {"MUJOCO_GL": "egl", **os.environ} if way == "baseline" else os.environ
    with (folder / "log").open("w") as log:
        started = time.perf_counter()
        arguments = [sys.executable, *command(way, options, budget)]
        process = subprocess.Popen(arguments, cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit((folder / "log").read_text())
    return time.perf_counter() - started, usage.ru_maxrss / 1e3


def arrays(folder: Path) -> dict[str, np.ndarray]:
    found = {path.stem.split("_")[-1]: np.load(path, mmap_mode="r") for path in folder.glob("cache/*.npy")}
    (npz,) = folder.glob("cache/*.npz")
    return found | dict(np.load(npz))


def differing_bytes(built: Path, baseline: Path) -> int:
    """Over the baseline's rows: in a collected release, a smaller budget is the start of a larger one."""
    ours = arrays(built)
    return sum(
        np.count_nonzero(np.frombuffer(ours[name][: len(rows)].tobytes(), "u1") != np.frombuffer(rows.tobytes(), "u1"))
        for name, rows in arrays(baseline).items()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=["state", "pixels"])
    parser.add_argument("--budget", type=int, required=True)
    parser.add_argument("--baseline-budget", type=int, help="a smaller budget, where the baseline would take hours")
    parser.add_argument("--baseline-script", type=Path, help="your own script, which takes --root and --budget")
    parser.add_argument("--renderer", default="env")
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--seed", type=int, default=0, help="of the episodes, which are collected into cache/")
    parser.add_argument("--repeats", type=int, default=1, help="report the median of this many builds")
    options = parser.parse_args()

    budgets = {"baseline": options.baseline_budget or options.budget} | dict.fromkeys(
        options.interfaces, options.budget
    )
    config = load_config({"ogbench": {"seed": options.seed}})
    source = find_source(config)
    options.root = source.root.resolve()
    for budget in set(budgets.values()) if source.collection else ():
        collect_release(source, budget, workers=None, stall_seconds=config.ogbench.stall_seconds)

    print("| Way | Budget | Seconds | Rows/s | Ratio | Largest process, MB | Differing bytes |\n" + "| --- " * 7 + "|")
    with tempfile.TemporaryDirectory(dir=".", prefix=".benchmark-") as scratch:
        rates = {}
        for way, budget in budgets.items():
            folders = [Path(scratch, f"{way}-{repeat}") for repeat in range(options.repeats)]
            times, memories = zip(*(run(way, options, budget, folder) for folder in folders), strict=True)
            seconds = statistics.median(times)
            rates[way] = sum(entry.transitions for entry in read_subset(options.root, budget)) / seconds
            print(
                f"| {way} | {budget} | {seconds:.2f} | {rates[way]:.1f} | {rates[way] / rates['baseline']:.2f} "
                f"| {max(memories):.0f} | {differing_bytes(folders[0], Path(scratch, 'baseline-0'))} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
