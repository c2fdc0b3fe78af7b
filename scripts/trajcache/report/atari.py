"""A folder of Atari shards, of either layout."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trajcache.check.sidecars import Sidecar
from trajcache.errors import TrajcacheError
from trajcache.load.atari.files import opened
from trajcache.load.atari.shards import Shard
from trajcache.load.reader import Stamp
from trajcache.report.charts import histogram
from trajcache.report.pictures import Strip, tile
from trajcache.report.view import STEPS, View, spread

_SHARDS = 3
_ROWS_A_SHARD = 20_000
_RETURNS = {"episode_returns": "Return, clipped", "unclipped_episode_returns": "Score"}


def view_atari(sidecars: Sequence[Path]) -> View:
    view, shards, steps, episodes = View({"Shards": len(sidecars)}), [], [], []
    chosen = view.choose(_SHARDS, len(sidecars), "Frames and charts are from {} shards")
    for number in chosen:
        try:
            (path,) = Sidecar.read(sidecars[number]).files
            shard = Shard(Stamp.of(path))
            read = _transitions if shard.layout.is_shuffled else _episodes
            table, strips = read(shard, _SHARDS // len(chosen))
            steps.append(pd.DataFrame(shard.columns(0, min(shard.steps, _ROWS_A_SHARD))))
        except TrajcacheError as error:
            view.warnings.append(str(error))
            continue
        shards.append(shard)
        episodes.append(table)
        view.strips += strips
    if not shards:
        return view

    is_shuffled, rows, table = shards[0].layout.is_shuffled, pd.concat(steps), pd.concat(episodes)
    view.facts["Order"] = "shuffled transitions" if is_shuffled else "whole episodes"
    total, noun = (sum(shard.steps for shard in shards), "rows") if is_shuffled else (len(table), "episodes")
    if len(view.strips) < total:
        view.sampled.append(f"Frames are from {len(view.strips)} of the {total:,} {noun} of the shards that were read.")
    if any(shard.steps > _ROWS_A_SHARD for shard in shards):
        charts = "Returns, actions and rewards" if is_shuffled else "Actions and rewards"
        view.sampled.append(f"{charts} are from the first {_ROWS_A_SHARD:,} rows of a shard.")
    # Shuffled shards share their episodes.
    table = table.drop_duplicates().drop(columns=["run", "id"]) if is_shuffled else table
    view.histograms = [histogram(title, column) for title, column in table.items()]
    view.histograms.append(histogram("Action", rows["action"], are_labels=True))
    view.histograms.append(histogram("Reward of a step, clipped", rows["reward"]))
    return view


def _transitions(shard: Shard, count: int) -> tuple[Any, list[Strip]]:
    with opened(shard.stamp) as file:
        ids, returns = (file[name][:_ROWS_A_SHARD] for name in ("episode_ids", "episode_returns"))
        table = pd.DataFrame({"run": file.file.attrs["run"], "id": ids, "Return of an episode, clipped": returns})
    strips = []
    for row in spread(count, shard.steps):
        step = _step(shard, row)
        tiles = [*map(tile, ("t-3", "t-2", "t-1", "t"), step["observation"]), tile("t+1", step["next_observation"][-1])]
        note = f"{shard.stamp.path.stem}, action {step['action']}, reward {step['reward']:g}"
        strips.append(Strip(f"Row {row:,}", note, tiles))
    return table, strips


def _episodes(shard: Shard, count: int) -> tuple[Any, list[Strip]]:
    with opened(shard.stamp) as file:
        ends = file["episode_ends"][:]
        # A shard need not have these.
        ids = file["episode_ids"][:] if "episode_ids" in file.file else range(len(ends))
        returns = {title: file[name][:] for name, title in _RETURNS.items() if name in file.file}
    lengths, strips = np.diff(ends, prepend=0), []
    for episode in spread(count, len(ends)):
        length = int(lengths[episode])
        start = int(ends[episode]) - length
        tiles = [tile(step, _step(shard, start + step)["observation"][-1]) for step in spread(STEPS, length)]
        score = f", score {returns['Score'][episode]:g}" if "Score" in returns else ""
        note = f"{shard.stamp.path.stem}, {length:,} steps{score}"
        strips.append(Strip(f"Episode {ids[episode]}", note, tiles))
    return pd.DataFrame({"Episode length": lengths, **returns}), strips


def _step(shard: Shard, row: int) -> dict[str, NDArray[Any]]:
    frames = np.empty(shard.layout.frames_of(1), np.uint8)
    step = {key: array[0] for key, array in shard.read(row, 1, frames).items()}
    return step | {key: frames[step[key]] for key in ("observation", "next_observation")}
