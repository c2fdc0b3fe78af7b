"""Time whole audits through each interface, beside decoding alone, physlint and the real loader.

    python benchmarks/lerobot_audit.py SAMPLES/lerobot/g1_v30
    python benchmarks/lerobot_audit.py SAMPLES/lerobot/g1_v30 --repeats 40 --without physlint loader

The v3.0 dataset that is given is repeated within its own files, so the audit has a few large videos to share out. Each
audit starts from an empty cache, and its time includes starting Python. The figures that it is held against do not
include their start-up: decoding alone has a process on each core that does nothing else, and the real loader has a
worker on each core. physlint's does. Run nothing else meanwhile.
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from trajcache.lerobot.metadata import read_metadata
from trajcache.workers import usable_cores

CHECKOUT = Path(__file__).resolve().parents[1]
sys.path.append(str(CHECKOUT / "tests"))

from support.environments import python_of  # noqa: E402
from support.lerobot_datasets import copy_dataset, edit_json, remux  # noqa: E402
from support.lerobot_judge import real_lerobot  # noqa: E402

_DECODE = """
import sys, time, av
started, left = time.perf_counter(), int(sys.argv[1])
while left:
    for path in sys.argv[2:]:
        with av.open(path) as container:
            container.streams.video[0].codec_context.thread_count = 1
            left -= sum(1 for _ in zip(range(left), container.decode(video=0)))
print(time.perf_counter() - started)
"""
_CALL = "import sys; from trajcache.lerobot.audit.build import audit_dataset; assert audit_dataset(sys.argv[1]).ok"


def repeated(source: Path, root: Path, repeats: int) -> None:
    metadata = read_metadata(copy_dataset(source, root))
    (camera,), first = metadata.info.keys_of("video"), metadata.episodes[0]
    table, listing = pq.read_table(root / first.table), pq.read_table(root / first.listed_in)
    tables, entries, row = [], [], 0
    for video in dict.fromkeys(episode.videos[camera].file for episode in metadata.episodes):
        remux(root / video, root / video, repeats=repeats)
        frame = 0
        for episode in [episode for episode in metadata.episodes if episode.videos[camera].file == video] * repeats:
            rows, length = table.slice(episode.start, episode.length), episode.length
            for name, values in (("episode_index", [len(entries)] * length), ("index", range(row, row + length))):
                rows = rows.set_column(rows.column_names.index(name), name, pa.array(values, pa.int64()))
            # physlint rejects episodes that are exact copies.
            actions = [[value * (1 - 1e-6 * len(entries)) for value in action] for action in rows["action"].to_pylist()]
            field = rows.schema.field("action")
            tables.append(rows.set_column(rows.column_names.index("action"), field, pa.array(actions, field.type)))
            entry = {"episode_index": len(entries), "dataset_from_index": row, "dataset_to_index": row + length}
            entry[f"videos/{camera}/from_timestamp"] = frame / metadata.info.fps
            entry[f"videos/{camera}/to_timestamp"] = (frame + length) / metadata.info.fps
            entries.append(listing.slice(episode.index, 1).to_pylist()[0] | entry)
            row, frame = row + length, frame + length
    pq.write_table(pa.concat_tables(tables), root / first.table)
    pq.write_table(pa.Table.from_pylist(entries, listing.schema), root / first.listed_in)
    totals = {"total_frames": row, "total_episodes": len(entries), "splits": {"train": f"0:{len(entries)}"}}
    edit_json(root / "meta/info.json", lambda info: info.update(totals))


def cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def decoding_alone(root: Path, frames: int) -> float:
    cores = usable_cores()
    command = [sys.executable, "-c", _DECODE, str(frames // cores), *root.glob("videos/**/*.mp4")]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(cores)]
    return statistics.mean(float(process.communicate()[0]) for process in processes)


def timed(*command: object) -> float:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        result = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
        if result.returncode:
            raise SystemExit(result.stdout + result.stderr)
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path, help="v3.0, with one camera and one table")
    parser.add_argument("--repeats", type=int, default=10, help="of the dataset")
    parser.add_argument("--runs", type=int, default=2, help="of decoding and of each interface; the best counts")
    parser.add_argument("--without", nargs="+", default=[], choices=["snakemake", "python", "physlint", "loader"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        repeated(options.dataset, root := Path(folder, "dataset"), options.repeats)
        frames = read_metadata(root).episodes[-1].stop
        config = f"lerobot={json.dumps({'datasets': {'x': {'path': str(root)}}})}"
        snakemake = ["-m", "snakemake", "cache/lerobot/x.audit.json", "-s", CHECKOUT / "Snakefile", "--config", config]
        ways = {
            "decoding alone": lambda: decoding_alone(root, frames),
            "command": lambda: timed(sys.executable, "-m", "trajcache", "lerobot-audit", root),
            "python": lambda: timed(sys.executable, "-c", _CALL, root),
            "snakemake": lambda: timed(sys.executable, *snakemake),
            "physlint": lambda: timed(python_of("lerobot-physlint").with_name("physlint"), "check", root),
            "loader": lambda: frames / real_lerobot("speed", root=root, rows=frames // 5),
        }
        seconds, cpu = {}, {}
        for run in range(options.runs):
            for name, way in ways.items():
                if name not in options.without and not (run and name in ("physlint", "loader")):
                    before = cpu_seconds()
                    seconds[name] = min(way(), seconds.get(name, float("inf")))
                    cpu[name] = cpu_seconds() - before
    print(f"{frames} frames, {usable_cores()} cores")
    for name, taken in seconds.items():
        line = f"{name:15} {taken:6.2f} s {frames / taken:6.0f} frames/s"
        line += "" if name == "loader" else f" {cpu[name]:6.1f} CPU s"
        if name in ("command", "python", "snakemake"):
            line += f"  {seconds['decoding alone'] / taken:.0%} of decoding alone"
            line += "".join(
                f", {seconds[peer] / taken:.1f}× {peer}" for peer in ("loader", "physlint") if peer in seconds
            )
        print(line)


if __name__ == "__main__":
    main()
