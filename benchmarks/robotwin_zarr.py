"""RoboTwin to zarr beside a one-off script: frames/s with a warm and a cold page cache, size, equality and memory.

The baseline runs under real zarr 2.12 (tests/environments/diffusion-policy.yaml), which also reads both stores back.
Times are those of whole commands, with start-up. The pickles have RoboTwin's size: 2,000 frames take 7 GB.
"""

import argparse
import contextlib
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np
import psutil

CHECKOUT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(CHECKOUT / "tests"))

from support import robotwin  # noqa: E402
from support.environments import python_of, run_in  # noqa: E402

PLAIN = CHECKOUT / "tests/support/robotwin_plain.py"
EPISODE_FRAMES = 200
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def camera_frames(video):
    """A video's first frames. Without one, a camera that pans over a made-up scene, with fresh grain."""
    height, width = robotwin.REAL_SIZE
    if video:
        with av.open(video) as file:
            frames = itertools.islice(file.decode(video=0), 300)
            return [frame.to_ndarray(format="rgb24", width=width, height=height) for frame in frames]
    rng = np.random.default_rng(0)
    scene = robotwin.picture(rng, (height, 2 * width))
    views = (scene[:, left : left + width] for left in range(width))
    return [view + rng.integers(0, 2, view.shape, np.uint8) for view in views]


def record(data, episodes, images):
    np.save("head.npy", images)
    # Under numpy 1, as RoboTwin 1.0 does: the baseline could not read numpy 2's pickles.
    write = f"write_real_size_pickles('{data}/pickles_pkl', {[EPISODE_FRAMES] * episodes}, 'head.npy')"
    run_in("diffusion-policy", f"from support.robotwin import *; {write}")
    # The long task repeats those episodes, or it would take 34 GB.
    (data / "long_pkl").mkdir()
    for number in range(10_000 // EPISODE_FRAMES):
        (data / f"long_pkl/episode{number}").symlink_to(f"../pickles_pkl/episode{number % episodes}")

    frames = robotwin.record([EPISODE_FRAMES + 1], points=0)
    for content, image in zip(frames[0], itertools.cycle(images)):
        content["observation"]["head_camera"]["rgb"] = image
    folder = robotwin.write_hdf5(data / "hdf5/demo_clean/data", frames, depth=False)
    for number in range(1, episodes):
        shutil.copy(folder / "episode0.hdf5", folder / f"episode{number}.hdf5")
    os.sync()


def commands(task, episodes):
    call = f"from trajcache.robotwin.build import build_zarr; build_zarr({task!r}, {episodes})"
    target = f"cache/robotwin/{task}_{episodes}.zarr"
    return {
        "command line": [sys.executable, "-m", "trajcache", "robotwin-zarr", task, str(episodes)],
        "Python": [sys.executable, "-c", call],
        "Snakemake": [sys.executable, "-m", "snakemake", target, "--snakefile", CHECKOUT / "Snakefile"],
    }


def set_page_cache(files, is_warm):
    for path in files:
        with path.open("rb", buffering=0) as file:
            if is_warm:
                file.readall()
            else:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def run(command, watch_memory=False):
    """Wall seconds, CPU seconds, and the peak of the whole process tree's resident bytes."""
    shutil.rmtree("cache", ignore_errors=True)
    before, started, peak = os.times(), time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(command, env=ENVIRONMENT, stdout=output, stderr=subprocess.STDOUT)
        while watch_memory and process.poll() is None:
            with contextlib.suppress(psutil.Error):
                top = psutil.Process(process.pid)
                peak = max(peak, sum(one.memory_info().rss for one in [top, *top.children(recursive=True)]))
            time.sleep(0.01)
        if process.wait():
            output.seek(0)
            sys.exit(output.read())
    seconds, after = time.perf_counter() - started, os.times()
    return seconds, sum(after[2:4]) - sum(before[2:4]), peak


def size(store):
    return sum(path.stat().st_size for path in store.rglob("*") if path.is_file())


def compare(title, task, episodes, baseline, files, caches):
    frames = episodes * EPISODE_FRAMES
    for cache in caches:
        print(f"\n{title}, {frames} frames, {cache} page cache")
        slowest = None
        for name, command in {"baseline": baseline, **commands(task, episodes)}.items():
            if cache == "cold" or name == "baseline":
                set_page_cache(files, cache == "warm")
            seconds, cpu, _ = run(command)
            slowest = slowest or seconds
            rate, ratio = frames / seconds, slowest / seconds
            print(f"  {name:13} {seconds:6.2f} s {cpu:6.2f} CPU-s {rate:6.0f} frames/s {ratio:5.1f}×")
            if name == "baseline":
                os.sync()  # The baseline leaves its writing to the kernel, which would slow the next command.
    ours = Path(f"cache/robotwin/{task}_{episodes}.zarr")
    (theirs,) = (path for folder in ("plain", "policy") for path in Path(folder).rglob(ours.name))
    run_in("diffusion-policy", "import sys, support.robotwin_plain as p; p.assert_same(*sys.argv[1:])", ours, theirs)
    print(
        f"  equal arrays in zarr 2.12; {size(ours) / 1e6:.0f} MB, {size(ours) / size(theirs):.2f}× the baseline's size"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline-script", type=os.path.abspath, default=PLAIN, help="for pickles; takes TASK N")
    parser.add_argument("--video", type=os.path.abspath, help="take the head camera's frames from this real video")
    parser.add_argument("--episodes", type=int, default=10, help=f"of {EPISODE_FRAMES} frames (default: %(default)s)")
    parser.add_argument("--scratch", help="a folder on the disk to measure (default: the temporary folder)")
    options = parser.parse_args()
    python, episodes = python_of("diffusion-policy"), options.episodes

    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch, contextlib.chdir(scratch):
        data = Path("data")
        record(data, episodes, camera_frames(options.video))
        for command in ([python, options.baseline_script, "long", "1"], commands("long", 1)["Snakemake"]):
            run(command)  # Python compiles its modules.
        baseline = [python, options.baseline_script, "pickles", str(episodes)]
        compare("RoboTwin 1.0", "pickles", episodes, baseline, list(data.glob("pickles_pkl/*/*")), ["warm", "cold"])
        baseline = [python, PLAIN, "hdf5", str(episodes), "data/hdf5/demo_clean/data"]
        compare("RoboTwin 2.0, plain baseline", "hdf5", episodes, baseline, list(data.rglob("*.hdf5")), ["warm"])
        for frames in (1_000, 10_000):
            print(f"\nPeak memory of the process tree, {frames} frames")
            for name, command in commands("long", frames // EPISODE_FRAMES).items():
                print(f"  {name:13} {run(command, watch_memory=True)[2] / 1e6:6.0f} MB")


if __name__ == "__main__":
    main()
