"""RoboTwin to LeRobot beside lerobot's own add_frame and save_episode, with its default codec settings on both sides.

lerobot runs in envs/lerobot.yaml: as it comes, with image writer threads, and with streaming encoding. The episodes are
RoboTwin 2.0's, with three cameras of 320×240. Times are those of whole commands. For lerobot the time after its imports
is given too, and the ratios in brackets hold our whole command against that. lerobot pins an older PyAV, whose AV1
encoder is slower and which it cannot do without, so the two encoders are also timed alone.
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
import h5py
import numpy as np

CHECKOUT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(CHECKOUT / "tests"))

from robotwin_zarr import camera_frames, run, size  # noqa: E402

from support import convert_real, robotwin  # noqa: E402
from support.conversions import with_lerobot  # noqa: E402
from support.environments import python_of  # noqa: E402

CAMERAS = ["head_camera", "left_camera", "right_camera"]
FOLDER = Path("data/task/demo_clean/data")
EPISODE_FRAMES = 200
STREAMING = {"streaming_encoding": True, "encoder_drop_on_full": False}
WAYS = {
    "default": {},
    "image writer threads": {"image_writer_threads": 4 * len(CAMERAS)},
    "streaming": STREAMING,
    "streaming, 1 thread each": {**STREAMING, "encoder_threads": 1},
}


def record(images, episodes):
    FOLDER.mkdir(parents=True)
    rng, jpegs = np.random.default_rng(0), itertools.cycle([robotwin.jpeg(image) for image in images + images[::-1]])
    for number in range(episodes):
        with h5py.File(FOLDER / f"episode{number}.hdf5", "w") as file:
            file["joint_action/vector"] = rng.normal(size=(EPISODE_FRAMES + 1, 14))
            for camera in CAMERAS:
                file[f"observation/{camera}/rgb"] = np.array(list(itertools.islice(jpegs, EPISODE_FRAMES + 1)))


def install_h5py():
    """Into a folder beside lerobot's environment, which lacks it."""
    folder = Path("packages").absolute()
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--no-deps", "--python", python_of("lerobot")]
    subprocess.run([*install, "--target", folder, f"h5py=={h5py.__version__}"], check=True)
    return folder


def lerobot(name, episodes, path, options):
    shutil.rmtree("theirs", ignore_errors=True)
    arguments = {"root": "theirs", "folder": FOLDER, "episodes": episodes, "cameras": CAMERAS, **options}
    before, started = os.times(), time.perf_counter()
    (inside,) = with_lerobot(("write_robotwin", arguments), path=[path])
    seconds, cpu = time.perf_counter() - started, sum(os.times()[2:4]) - sum(before[2:4])
    print(f"  lerobot, {name:34} {seconds:6.1f} s {cpu:6.1f} CPU-s ({inside:.1f} s after imports)", flush=True)
    return seconds, inside


def commands(episodes):
    call = f"from trajcache.convert.robotwin import robotwin_to_lerobot; robotwin_to_lerobot('task', {episodes})"
    target = f"cache/converted/robotwin/task_{episodes}.lerobot"
    return {
        "command line": [sys.executable, "-m", "trajcache", "robotwin-lerobot", "task", str(episodes)],
        "Python": [sys.executable, "-c", call],
        "Snakemake": [sys.executable, "-m", "snakemake", target, "--snakefile", CHECKOUT / "Snakefile"],
    }


def psnr(root, images):
    """Of the head camera's first episode, against the frames before they became JPEG."""
    with av.open(str(root / "videos/observation.images.head_camera/chunk-000/file-000.mp4")) as file:
        pairs = zip(file.decode(video=0), images[:EPISODE_FRAMES], strict=False)
        error = np.mean([(frame.to_ndarray(format="rgb24") - image.astype(float)) ** 2 for frame, image in pairs])
    return 10 * np.log10(255**2 / error)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--video", type=os.path.abspath, help="take the cameras' frames from this real video")
    parser.add_argument("--episodes", type=int, default=4, help=f"of {EPISODE_FRAMES} frames (default: %(default)s)")
    parser.add_argument("--memory", action="store_true", help="also measure memory, at that size and ten times it")
    options = parser.parse_args()
    episodes, images = options.episodes, camera_frames(options.video)

    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        record(images, episodes * (10 if options.memory else 1))
        packages = install_h5py()
        with_lerobot(("serve", {"roots": {}}))  # Python compiles its modules.
        print(f"{episodes * EPISODE_FRAMES} frames of {len(CAMERAS)} cameras, {len(os.sched_getaffinity(0))} cores")
        times = {name: lerobot(name, episodes, packages, way) for name, way in WAYS.items()}
        quality = f"lerobot {size(Path('theirs')) / 1e6:.1f} MB, {psnr(Path('theirs'), images):.1f} dB"
        best = min(times, key=times.get)
        against = {"default": times["default"], "best": times[best]}
        for name, command in commands(episodes).items():
            seconds, cpu, _ = run(command)
            ratios = (
                f"{way} {whole / seconds:.1f}× ({inside / seconds:.1f}×)" for way, (whole, inside) in against.items()
            )
            print(f"  trajcache, {name:32} {seconds:6.1f} s {cpu:6.1f} CPU-s  {', '.join(ratios)}", flush=True)
        (ours,) = Path("cache/converted/robotwin").glob("*.lerobot")
        print(f"Size and PSNR: {quality}; trajcache {size(ours) / 1e6:.1f} MB, {psnr(ours, images):.1f} dB")
        np.save("frames.npy", images)
        os.environ["SVT_LOG"] = "1"
        alone = [*with_lerobot(("encode", {"frames": "frames.npy"})), convert_real.encode("frames.npy")]
        print(
            "The encoder alone, CPU-ms a frame: lerobot's {:.1f}, ours {:.1f}".format(
                *(1000 * s / len(images) for s in alone)
            )
        )
        for count in (episodes, 10 * episodes) if options.memory else ():
            peak = run(commands(count)["command line"], watch_memory=True)[2]
            print(f"Peak memory, {count * EPISODE_FRAMES} frames: {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
