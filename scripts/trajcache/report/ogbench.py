"""OGBench's state caches, pixel caches and visual datasets, as the loader serves them."""

from pathlib import Path

import numpy as np

from trajcache.load.ogbench import OgbenchSamples
from trajcache.report.charts import action_ranges, histogram, lines
from trajcache.report.pictures import Strip, tile
from trajcache.report.view import STEPS, STRIPS, View, spread

_BLOCK = 1 << 18
_LINES, _POINTS = 6, 100


def view_ogbench(path: Path) -> View:
    view, reader = View(), OgbenchSamples(path)
    view.facts["Transitions"] = total = len(reader)
    if not total:
        return view
    blocks = (np.arange(start, min(start + _BLOCK, total)) for start in range(0, total, _BLOCK))
    ends = np.concatenate([rows[reader.gather(rows, ["terminated"])["terminated"]] + 1 for rows in blocks])
    lengths, shape = np.diff(ends, prepend=0), reader[0]["observation"].shape
    view.facts |= {"Episodes": len(ends), "Observation": " × ".join(map(str, shape))}
    view.histograms = [histogram("Episode length", lengths), histogram("Return, at -1 a step to the goal", 1 - lengths)]

    has_frames, distances = len(shape) == 3, {}
    wanted, sentence = (STRIPS, "Frames are from {} episodes") if has_frames else (_LINES, "Lines are of {} episodes")
    for episode in view.choose(wanted, len(ends), sentence):
        length = int(lengths[episode])
        steps = spread(STEPS if has_frames else _POINTS, length)
        batch = reader.gather(ends[episode] - length + np.array(steps), ["observation", "goal", "traj_id"])
        name = f"Episode {batch['traj_id'][0]}"
        if has_frames:
            tiles = [*map(tile, steps, batch["observation"]), tile("goal", batch["goal"][0], "goal")]
            view.strips.append(Strip(name, f"{length:,} steps", tiles))
        else:
            distances[name] = steps, np.linalg.norm(batch["observation"] - batch["goal"], axis=1)
    if distances:
        view.lines = lines("Distance from observation to goal, by step", distances)
    view.actions = action_ranges(reader.gather(view.choose_rows(total), ["action"])["action"])
    return view
