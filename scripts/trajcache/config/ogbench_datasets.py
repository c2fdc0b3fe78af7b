"""OGBench's official datasets that have a visual environment, with the sizes in its data_gen_scripts/commands.sh."""

import difflib
import re
from typing import NamedTuple

VISUAL = "visual-"


class Extent(NamedTuple):
    """Of the training file. The validation file has a tenth of its episodes."""

    episodes: int
    episode_rows: int


_MANIPULATION_EPISODES = {
    **dict.fromkeys(("cube-single", "cube-double", "scene", "puzzle-3x3", "puzzle-4x4"), 1000),
    **dict.fromkeys(("cube-triple", "puzzle-4x5"), 3000),
    **dict.fromkeys(("cube-quadruple", "puzzle-4x6"), 5000),
}

DATASETS = {
    **{
        f"{task}-{policy}-v0": Extent(episodes, 1001)
        for task, episodes in _MANIPULATION_EPISODES.items()
        for policy in ("play", "noisy")
    },
    **{f"antmaze-{maze}-navigate-v0": Extent(1000, 1001) for maze in ("medium", "large", "teleport")},
    "antmaze-giant-navigate-v0": Extent(500, 2001),
    **{f"antmaze-{maze}-stitch-v0": Extent(5000, 201) for maze in ("medium", "large", "giant", "teleport")},
    **{f"antmaze-{maze}-explore-v0": Extent(10000, 501) for maze in ("medium", "large", "teleport")},
    **{f"humanoidmaze-{maze}-navigate-v0": Extent(1000, 2001) for maze in ("medium", "large")},
    "humanoidmaze-giant-navigate-v0": Extent(1000, 4001),
    **{f"humanoidmaze-{maze}-stitch-v0": Extent(5000, 401) for maze in ("medium", "large")},
    "humanoidmaze-giant-stitch-v0": Extent(10000, 401),
}


def known_dataset(typed: str) -> str:
    """The name of a dataset's file. Its single-task and oracle variants read the same one, as in OGBench."""
    name = re.sub(r"-(singletask(-task\d)?|oraclerep)(?=-v0$)", "", typed.strip().lower().removesuffix(".npz"))
    if name.removeprefix(VISUAL) in DATASETS:
        return name
    prefix = VISUAL if name.startswith(VISUAL) else ""
    nearest = difflib.get_close_matches(name.removeprefix(VISUAL)[:100], DATASETS, n=1, cutoff=0.5)
    raise ValueError(
        "is not one of OGBench's cube, scene, puzzle, antmaze or humanoidmaze datasets, such as "
        + (prefix + nearest[0] if nearest else "cube-single-play-v0")
    )
