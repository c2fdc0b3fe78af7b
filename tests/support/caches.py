"""Small caches from the real converters, each with the rows that a loader should serve from it."""

import numpy as np

from support import atari, robotwin
from support.releases import Release
from trajcache.atari.build import build_atari_caches
from trajcache.ogbench.pixels import build_pixel_cache
from trajcache.robotwin.build import build_zarr


def joined(parts):
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def release_of(folder, episodes):
    return Release(folder / "release", episodes, subsets=[range(len(episodes))]).root


def pixel_cache(folder, episodes, **options):
    return build_pixel_cache(len(episodes), root=release_of(folder, episodes), outdir=folder, workers=1, **options)


def _convert(folder, layout, shards):
    (folder / "bucket/atari").mkdir(parents=True, exist_ok=True)
    for number, records in enumerate(shards):
        atari.save(folder / f"bucket/{layout}/Pong/run_1-{number:05d}-of-{len(shards):05d}", atari.shard(records))
    options = {"layout": layout, "total_shards": len(shards), "cache_dir": folder / "cache", "workers": 1}
    return build_atari_caches("Pong", 1, list(range(len(shards))), url=folder / "bucket/atari", **options)[0].parent


def shuffled_shards(folder, sizes=(150, 5, 64)):
    shards, datasets = zip(*(atari.transitions(size, seed) for seed, size in enumerate(sizes)), strict=True)
    stored = joined(datasets)
    rows = {key: stored[f"{key}s"] for key in ("observation", "action", "reward", "next_observation")}
    ends = {"terminated": stored["terminals"], "truncated": np.zeros(sum(sizes), bool)}
    return _convert(folder, "atari", shards), rows | ends


def episode_shards(folder, shards=((64, -2, 1, -1, -63, 3, -70), (-65,), (-1,), (9,))):
    """The numbers are the lengths of each shard's episodes. A negative one is cut off before a terminal."""
    records, rows, black = [], [], np.zeros((84, 84), np.uint8)
    for lengths in shards:
        records.append([])
        for length in lengths:
            frames = atari.moving_frames(abs(length), seed=len(rows)).astype(np.uint8)
            frames[:, 0, 0] = np.arange(len(frames)) + 1
            record = atari.episode(frames, length > 0, episode_id=[len(rows)])
            records[-1].append(record | {"episode_return": [0.0], "clipped_episode_return": [0.0]})
            padded = np.array([black, black, black, *frames, black])
            steps = length if length > 0 else -length - 1
            rows += [
                {
                    "observation": padded[None, step : step + 4],
                    "action": [record["actions"][step]],
                    "reward": np.float32([record["clipped_rewards"][step]]),
                    "next_observation": padded[None, step + 1 : step + 5],
                    "terminated": [step + 1 == steps and length > 0],
                    "truncated": [step + 1 == steps and length < 0],
                }
                for step in range(steps)
            ]
    return _convert(folder, "atari_episodes", records), joined(rows)


def zarr_store(folder, lengths=(7, 1, 3, 12)):
    episodes = robotwin.record(lengths, size=(72, 80))
    robotwin.write_pickles(folder / "task_pkl", episodes)
    rows = [
        {
            "action": np.float32([frame["joint_action"] for frame in frames]),
            "head_camera": np.array(
                [np.moveaxis(frame["observation"]["head_camera"]["rgb"], 2, 0) for frame in frames]
            ),
        }
        for frames in episodes
    ]
    return build_zarr("task", len(lengths), root=folder, outdir=folder, chunk_length=5, workers=1), rows
