"""RoboTwin's three layouts, written as RoboTwin writes them."""

import io
import itertools
import pickle
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

CAMERAS = {
    "head_camera": "cam_head",
    "left_camera": "cam_left_wrist",
    "right_camera": "cam_right_wrist",
    "front_camera": "cam_third_view",
}
REAL_SIZE = (240, 320)


def picture(rng, size):
    """Smooth shapes and grain, much redder than blue."""
    coarse = Image.fromarray(rng.integers(0, 90, (size[0] // 8 + 2, size[1] // 8 + 2, 3), np.uint8))
    smooth = np.asarray(coarse.resize(size[::-1], Image.BICUBIC))
    return smooth + rng.integers(0, 3, (*size, 3), np.uint8) + np.array([140, 60, 0], np.uint8)


def frame(rng, size=(12, 16), joints=14, points=8):
    """At `REAL_SIZE` with 1024 points, its pickle has 3.4 MB."""
    observation = {}
    for camera in CAMERAS:
        rgba = np.dstack([picture(rng, size), np.full(size, 255, np.uint8)])
        observation[camera] = {
            "intrinsic_cv": rng.random((3, 3), np.float32),
            "extrinsic_cv": rng.random((3, 4), np.float32),
            "cam2world_gl": np.asfortranarray(rng.random((4, 4), np.float32)),
            "rgb": rgba[:, :, :3],
            "depth": rng.random(size, np.float32).astype(np.float64) * 1000,
        }
    return {
        "observation": observation,
        "pointcloud": rng.random((points, 6)) if points else [],
        "joint_action": rng.normal(size=joints),
        "endpose": rng.normal(size=joints),
    }


def record(lengths, seed=0, **options):
    rng = np.random.default_rng(seed)
    return [[frame(rng, **options) for _ in range(length)] for length in lengths]


def write_pickles(folder, episodes, protocol=4):
    for number, frames in enumerate(episodes):
        (folder / f"episode{number}").mkdir(parents=True)
        for step, content in enumerate(frames):
            (folder / f"episode{number}/{step}.pkl").write_bytes(pickle.dumps(content, protocol))
    return folder


def jpeg(rgb, marked=False):
    """Unmarked, it is what OpenCV makes of an RGB array, which it takes for BGR."""
    file = io.BytesIO()
    image = Image.fromarray(np.ascontiguousarray(rgb if marked else rgb[..., ::-1]))
    image.save(file, "JPEG", quality=95, comment=b"XPL-RGB1" if marked else None)
    return file.getvalue()


def _column(frames, *key):
    for part in key:
        frames = [content[part] for content in frames]
    return np.array(frames)


def write_hdf5(folder, episodes, depth=True):
    folder.mkdir(parents=True)
    for number, frames in enumerate(episodes):
        with h5py.File(folder / f"episode{number}.hdf5", "w") as file:
            file["joint_action/vector"] = vector = _column(frames, "joint_action")
            for side, joints in zip(("left", "right"), np.array_split(vector, 2, axis=1), strict=True):
                file[f"joint_action/{side}_arm"], file[f"joint_action/{side}_gripper"] = joints[:, :-1], joints[:, -1]
            file["pointcloud"] = _column(frames, "pointcloud")
            for camera in CAMERAS:
                images = _column(frames, "observation", camera, "rgb")
                file[f"observation/{camera}/rgb"] = np.array([jpeg(image) for image in images])
                if depth:
                    file[f"observation/{camera}/depth"] = _column(frames, "observation", camera, "depth")
    return folder


def write_xpolicylab(folder, episodes, marked=False, sides=("left_", "right_"), arm="arm_joint_states"):
    folder.mkdir(parents=True)
    for number, frames in enumerate(episodes):
        with h5py.File(folder / f"episode_{number:07d}.hdf5", "w") as file:
            for group, steps in (("state", frames[:-1]), ("action", frames[1:])):
                joints, poses = (np.split(_column(steps, key), len(sides), 1) for key in ("joint_action", "endpose"))
                for side, joint, pose in zip(sides, np.float32(joints), np.float32(poses), strict=True):
                    file[f"{group}/{side}{arm}"] = joint[:, :-1]
                    file[f"{group}/{side}ee_joint_states"] = joint[:, -1:]
                    file[f"{group}/{side}ee_poses"] = pose
            for camera, name in CAMERAS.items():
                images = _column(frames[:-1], "observation", camera, "rgb")
                file[f"vision/{name}/colors"] = np.array([jpeg(image, marked) for image in images])
                file[f"vision/{name}/depths"] = _column(frames[:-1], "observation", camera, "depth")
    return folder


def write_real_size_pickles(folder, lengths, head_frames, protocol=4):
    """The head camera loops over the frames in an npy file. Run this under numpy 1 for a script that needs it."""
    rng, images = np.random.default_rng(0), itertools.cycle(np.load(head_frames))
    content = frame(rng, REAL_SIZE, points=1024)

    def frames(length):
        for _ in range(length):
            content["observation"]["head_camera"]["rgb"][:] = next(images)
            yield content | {"joint_action": rng.normal(size=14), "endpose": rng.normal(size=14)}

    return write_pickles(Path(folder), map(frames, lengths), protocol)
