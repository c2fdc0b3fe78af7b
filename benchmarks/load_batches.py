"""Time shuffled batches of 256 from the loaders, beside plain DataLoaders, and measure their memory.

    python benchmarks/load_batches.py
    python benchmarks/load_batches.py --pixels cache/pix_b1000_frames.npy --atari cache/atari/Pong

By default the pixel cache is budget 10 repeated to the size of budget 1000, and the Atari cache is 100 links to one
shard, which is 2,016 played transitions repeated to a real shard's 500,000. Each way runs in a process of its own, in
the tests' training environment. Its time includes making the loader and starting its workers, but not importing
torch. The files are in the page cache. Memory is the peak of the process and its workers together, torch included,
and counts the mapped pages of a pixel cache. Run nothing else meanwhile.
"""

import argparse
import contextlib
import itertools
import json
import os
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

CHECKOUT = Path(__file__).resolve().parents[1]
BATCH = 256
WAYS = [("plain", 0), ("plain", 2), ("Samples", 0), ("Loader", 0), ("Loader", 2), ("numpy", 0)]


class PlainPixels:
    def __init__(self, path):
        stem = path.removesuffix("_frames.npy")
        self.frames, self.goals = (np.load(f"{stem}_{name}.npy", mmap_mode="r") for name in ("frames", "goals"))
        self.actions = np.load(f"{stem}_meta.npz")["action"]

    def __len__(self):
        return len(self.frames)

    def __getitem__(self, row):
        return {
            "observation": np.array(self.frames[row]),
            "goal": np.array(self.goals[row]),
            "action": self.actions[row],
        }


class PlainAtari:
    """Of the first shard alone."""

    def __init__(self, folder):
        import h5py

        file = h5py.File(min(Path(folder).glob("*.hdf5")))
        self.frames = {name: file[name] for name in ("observations", "next_observations") if name in file}
        self.columns = {"action": file["actions"][:], "reward": file["rewards"][:], "done": file["terminals"][:]}

    def __len__(self):
        return len(self.columns["action"])

    def __getitem__(self, row):
        return {name: array[row] for name, array in (self.frames | self.columns).items()}


def memory_of(pid):
    """Bytes of a process and its children, with each shared page counted once."""
    with contextlib.suppress(OSError, StopIteration):
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        own = next(int(line.split()[1]) for line in lines if line.startswith("Pss:")) * 1024
        return own + sum(map(memory_of, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))
    return 0


def measure(kind, path, way, workers, seconds):
    from torch.utils.data import DataLoader

    from trajcache.load import AtariTransitions, OgbenchSamples
    from trajcache.load.torch import Loader, Samples

    peak = [0]

    def watch():
        while True:
            time.sleep(float(seconds) / 4)
            peak[0] = max(peak[0], memory_of(os.getpid()))

    threading.Thread(target=watch, daemon=True).start()
    options = {"num_workers": int(workers), "persistent_workers": int(workers) > 0}
    started, cpu = time.perf_counter(), sum(os.times()[:4])
    if way == "plain":
        loader = DataLoader((PlainPixels if kind == "pixels" else PlainAtari)(path), BATCH, shuffle=True, **options)
    else:
        reader = (OgbenchSamples if kind == "pixels" else AtariTransitions)(path)
        loader = Loader(reader, BATCH, **options) if way == "Loader" else DataLoader(Samples(reader), BATCH, True)
    epochs = (reader.batches(BATCH, epoch=number) if way == "numpy" else loader for number in itertools.count())
    rows, first = 0, None
    for batch in itertools.chain.from_iterable(epochs):
        rows, elapsed = rows + len(batch["action"]), time.perf_counter() - started
        first = first or elapsed
        if elapsed > float(seconds):
            break
    cpu = None if int(workers) else (sum(os.times()[:4]) - cpu) / rows
    print(json.dumps({"rate": rows / elapsed, "first": first, "cpu": cpu, "memory": peak[0]}))


def make_pixels(folder):
    from trajcache.ogbench.pixels import build_pixel_cache

    *images, meta = build_pixel_cache(10, outdir=folder / "small")
    for path in images:
        np.save(folder / path.name, np.tile(np.load(path), (100, 1, 1, 1)))
    arrays = {name: np.concatenate([array] * 100) for name, array in np.load(meta).items()}
    np.savez(folder / meta.name, **arrays)
    return folder / images[0].name


def make_atari(folder):
    import h5py

    from support.environments import python_of
    from trajcache.atari.build import build_atari_sample
    from trajcache.atari.hdf5 import open_table

    played = build_atari_sample("MsPacman", 2016, python=python_of("atari-sample"), cache_dir=folder)
    shard = folder / "0.hdf5"
    shard.touch()
    with h5py.File(played) as small, open_table(shard, dict(small.attrs)) as table:
        for name, rows in small.items():
            if rows.ndim == 1:
                table.append({name: np.tile(rows[:], 248)})
                continue
            chunks = [rows.id.read_direct_chunk(tuple(axis.start for axis in box))[1] for box in rows.iter_chunks()]
            table.append_frames(name, rows.chunks[:2], chunks * 248, len(rows) * 248)
    for number in range(1, 100):
        os.link(shard, folder / f"{number}.hdf5")
    return folder


def main():
    sys.path.append(str(CHECKOUT / "tests"))
    from support.environments import run_in
    from trajcache.load import AtariTransitions

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pixels", type=Path, help="a pixel cache's frames")
    parser.add_argument("--atari", type=Path, help="a folder of shards")
    parser.add_argument("--only", choices=["pixels", "atari"])
    parser.add_argument("--seconds", type=float, default=5, help="for each way")
    options = parser.parse_args()
    code = "import runpy, sys; runpy.run_path(sys.argv[1])['measure'](*sys.argv[2:])"
    for kind in [options.only] if options.only else ["pixels", "atari"]:
        with tempfile.TemporaryDirectory() as folder:
            path = getattr(options, kind) or (make_pixels if kind == "pixels" else make_atari)(Path(folder))
            rows = len(AtariTransitions(path)) if kind == "atari" else len(np.load(path, mmap_mode="r"))
            print(f"{kind}: {rows:,} rows" + f", {rows * 8 * 84 * 84 / 1e9:,.0f} GB as stacks" * (kind == "atari"))
            print("way      workers     rows/s  × best plain  CPU µs/row  first batch  memory")
            plain = 0
            # torch's own sampler needs gigabytes to shuffle the numbers of 50 million rows.
            for way, workers in [way for way in WAYS if kind == "pixels" or way[0] != "Samples"]:
                found = json.loads(run_in("training", code, __file__, kind, path, way, workers, options.seconds))
                plain = max(plain, found["rate"]) if way == "plain" else plain
                ratio = "" if way == "plain" else f"{found['rate'] / plain:.1f}"
                cpu = f"{found['cpu'] * 1e6:.1f}" if found["cpu"] else ""
                print(
                    f"{way:8} {workers:7} {found['rate']:10,.0f} {ratio:>13} {cpu:>11} {found['first']:10.2f} s "
                    f"{found['memory'] / 1e9:4.2f} GB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
