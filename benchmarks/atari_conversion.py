"""Time the conversion of Atari shards through each interface, beside a TensorFlow script, and compare the files.

    python benchmarks/atari_conversion.py
    python benchmarks/atari_conversion.py --games Seaquest --transitions 500000 --interfaces command

Each game is played once, for --played steps, into cache/. The baseline converts that shard, and its time leaves out its
imports. Ours converts the same records repeated up to --transitions, which makes no record cheaper, and its time
includes starting Python. Run nothing else meanwhile.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import psutil

from trajcache.atari.build import build_atari_sample
from trajcache.store.hashes import hash_file

CHECKOUT = Path(__file__).resolve().parents[1]
sys.path.append(str(CHECKOUT / "tests"))

from support.environments import python_of, run_in  # noqa: E402

INTERFACES = ("snakemake", "command", "python")
FULL_SHARD_ROWS = 500_000

_BASELINE = """
import json, runpy, sys, time
script, rows, *shards = sys.argv[1:]
if script:
    process = runpy.run_path(script)["process_shard"]
    process.__globals__["download"] = lambda *_: None
    convert = lambda shard, out: process("", shard, out, int(rows))
else:
    from support.atari_tensorflow import convert_transitions as convert
seconds = []
for shard, out in zip(shards[::2], shards[1::2]):
    started = time.perf_counter()
    convert(shard, out)
    seconds.append(time.perf_counter() - started)
print(json.dumps(seconds))
"""


def name_of(game: str) -> str:
    return f"{game}/run_1-00000-of-00001"


def command(way: str, game: str, url: Path) -> list[str]:
    if way == "command":
        return ["-m", "trajcache", "atari", f"--task={game}", "--total-num-shards=1", f"--url={url}"]
    if way == "python":
        call = f"build_atari_caches({game!r}, total_shards=1, url={str(url)!r})"
        return ["-c", f"from trajcache.atari.build import build_atari_caches; {call}"]
    target, config = f"cache/atari/{name_of(game)}.hdf5", f"atari={json.dumps({'url': str(url)})}"
    return ["-m", "snakemake", target, "-s", str(CHECKOUT / "Snakefile"), "--config", config]


def run(arguments: list[str], folder: Path) -> tuple[float, float]:
    """Seconds, and the peak memory in MB of all its processes together, with shared pages counted once."""
    folder.mkdir()
    environment, peak = {**os.environ, "RLU_DATASET_DIR": "cache/atari"}, 0
    with (folder / "log").open("w") as log:
        started = time.perf_counter()
        process = psutil.Popen([sys.executable, *arguments], cwd=folder, env=environment, stdout=log, stderr=log)
        while psutil.wait_procs([process], timeout=0.25)[1]:
            try:
                peak = max(peak, sum(each.memory_full_info().pss for each in (process, *process.children(True))))
            except psutil.Error:
                continue
    if process.returncode:
        sys.exit((folder / "log").read_text())
    return time.perf_counter() - started, peak / 1e6


def differing_rows(built: Path, baseline: Path) -> int:
    with h5py.File(built) as ours, h5py.File(baseline) as theirs:
        expected = {name: dataset[:] for name, dataset in theirs.items()}
        rows = len(expected["actions"])
        assert all(ours[name].dtype == values.dtype for name, values in expected.items())
        differing = 0
        for start in range(0, len(ours["actions"]), rows):
            differs = [
                (ours[name][start : start + rows] != values).reshape(rows, -1) for name, values in expected.items()
            ]
            differing += int(np.any([each.any(1) for each in differs], 0).sum())
        return differing


def as_in_a_full_shard(baseline: Path, out: Path) -> None:
    """h5py's default chunks depend on the number of rows. Give these rows the patches that it chooses for 500,000."""
    with h5py.File(baseline) as theirs, h5py.File(out, "w") as file:
        for name, dataset in theirs.items():
            chunks = file.create_dataset(None, (FULL_SHARD_ROWS, *dataset.shape[1:]), dataset.dtype, chunks=True).chunks
            rows = min(len(dataset), chunks[0])
            file.create_dataset(name, data=dataset[:], chunks=(rows, *chunks[1:]), compression="gzip")


def stored_bytes(path: Path) -> int:
    """Without HDF5's index of chunks, which weighs on a small file and not on a full one."""
    with h5py.File(path) as file:
        return sum(dataset.id.get_storage_size() for dataset in file.values())


def row_milliseconds(path: Path, reads: int) -> float:
    with h5py.File(path, rdcc_nbytes=0) as file:
        datasets = [file[name] for name in ("observations", "actions", "rewards", "terminals", "next_observations")]
        started = time.perf_counter()
        for row in np.random.default_rng(0).integers(len(datasets[0]), size=reads):
            for dataset in datasets:
                dataset[row]
        return (time.perf_counter() - started) / reads * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--games", nargs="+", default=["Pong", "Seaquest"])
    parser.add_argument("--played", type=int, default=2000)
    parser.add_argument("--transitions", type=int, default=100_000)
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--baseline-script", type=Path, help="your own script, with `process_shard` and `download`")
    options = parser.parse_args()
    played = Path(f"cache/collected/atari/{options.played}_transitions").absolute()
    differing: dict[str, int] = {}
    copies = max(options.transitions // options.played, 1)
    small = {game: build_atari_sample(game, options.played, python=python_of("atari-sample")) for game in options.games}

    with tempfile.TemporaryDirectory(dir=".", prefix=".benchmark-") as temporary:
        scratch = Path(temporary).absolute()
        paths = [path for game in options.games for path in (played / name_of(game), scratch / f"{game}.hdf5")]
        environment = "atari-baseline" if options.baseline_script else "atari-sample"
        answer = run_in(environment, _BASELINE, options.baseline_script or "", options.played, *paths)
        print("| Game | Way | Transitions | Seconds | Transitions/s | Ratio | Memory, MB | Differing rows |")
        print("| --- " * 8 + "|")
        for game, seconds in zip(options.games, json.loads(answer.splitlines()[-1]), strict=True):
            baseline_rate, rows = options.played / seconds, copies * options.played
            print(f"| {game} | baseline | {options.played} | {seconds:.2f} | {baseline_rate:.0f} | 1 | | |")
            shard, content = scratch / "shards" / name_of(game), (played / name_of(game)).read_bytes()
            shard.parent.mkdir(parents=True)
            with shard.open("wb") as file:
                file.writelines([content] * copies)
                os.fsync(file.fileno())
            for way in options.interfaces:
                seconds, memory = run(command(way, game, scratch / "shards"), scratch / way)
                built = scratch / way / f"cache/atari/{name_of(game)}.hdf5"
                content_hash = hash_file(built)
                if content_hash not in differing:
                    differing[content_hash] = differing_rows(built, scratch / f"{game}.hdf5")
                print(
                    f"| {game} | {way} | {rows} | {seconds:.2f} | {rows / seconds:.0f} "
                    f"| {rows / seconds / baseline_rate:.1f} | {memory:.0f} | {differing[content_hash]} |",
                    flush=True,
                )
                shutil.rmtree(scratch / way)
            shard.unlink()

        print("\n| Game | Baseline's chunks | Our size over its | Our row, ms | Its row, ms | Ratio |")
        print("| --- " * 6 + "|")
        for game, ours in small.items():
            theirs, full = scratch / f"{game}.hdf5", scratch / f"{game}-full.hdf5"
            as_in_a_full_shard(theirs, full)
            for label, other in (("as written", theirs), ("as in a full shard", full)):
                size = stored_bytes(ours) / stored_bytes(other)
                our_row, its_row = row_milliseconds(ours, 200), row_milliseconds(other, 5)
                print(f"| {game} | {label} | {size:.2f} | {our_row:.2f} | {its_row:.1f} | {its_row / our_row:.0f} |")


if __name__ == "__main__":
    main()
