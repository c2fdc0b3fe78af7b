"""Pixels, step 1: check the episodes, and pack all that rendering and assembly need. They never read the source."""

import json
import math
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from trajcache.config import Config
from trajcache.ogbench.episodes import Episode, Widths, read_episodes
from trajcache.ogbench.names import PixelName
from trajcache.ogbench.official import DatasetFingerprint, DatasetTarget
from trajcache.ogbench.official_episodes import read_dataset
from trajcache.ogbench.release import Fingerprint, read_subset
from trajcache.ogbench.targets import Target
from trajcache.ogbench.work import PixelWork
from trajcache.render.pieces import piece_key, stored_keys
from trajcache.store.arrays import open_table
from trajcache.store.atomic import atomic_write, remove_abandoned
from trajcache.store.disk import require_space
from trajcache.store.provenance import Cache, Recipe
from trajcache.workers import WorkerPool

_SAMPLE_ROWS = 8


class Span(NamedTuple):
    """An episode: the name of its piece, and its rows in the packed states."""

    key: str
    start: int
    stop: int

    @property
    def frames(self) -> int:
        return self.stop - self.start


@dataclass(frozen=True)
class Pack:
    #: Tells this build's intermediates from those that an interrupted build left.
    token: str
    build: str
    recipe: Recipe
    details: dict[str, Any]
    frame_shape: tuple[int, ...]
    #: The episodes of each file that was read. A release counts as one.
    splits: list[list[Span]]

    @classmethod
    def load(cls, work: PixelWork) -> "Pack":
        fields = json.loads(work.plan.read_bytes())
        splits = [[Span(*span) for span in split] for split in fields["splits"]]
        return cls(**{**fields, "frame_shape": tuple(fields["frame_shape"]), "splits": splits})

    @property
    def name(self) -> PixelName:
        return PixelName.from_build(self.build)

    @property
    def episodes(self) -> list[Span]:
        return [span for split in self.splits for span in split]

    @property
    def transitions(self) -> int:
        return sum(span.frames - 1 for span in self.episodes)

    def distinct_episodes(self) -> list[Span]:
        return list({span.key: span for span in self.episodes}.values())


def environment_of(recipe: Recipe) -> dict[str, Any]:
    """The arguments of `make_environment`."""
    return {"env_id": recipe["env"], **{key: recipe[key] for key in ("camera", "width", "height") if key in recipe}}


def pack_episodes(target: Target | DatasetTarget, config: Config, work: PixelWork) -> None:
    assert target.name is not None, "a state cache has no pixels"
    environment = _describe_environment(config, environment_of(target.settings))
    widths = {
        name: (width, f"the environment {target.settings['env']}") for name, width in environment["widths"].items()
    }
    fingerprint, sources = _open_source(target, widths)
    splits: list[list[Span]] = []
    remove_abandoned(work.folder)
    with open_table(work.folder) as states, open_table(work.folder) as meta:
        start = 0
        for split, episodes in enumerate(sources):
            splits.append([])
            for number, episode in enumerate(episodes):
                rows = np.hstack(
                    [episode[key] for key in ("qpos", "button_states") if key in episode], dtype=np.float64
                )
                splits[split].append(Span(piece_key(rows), start, start + len(rows)))
                start += len(rows)
                states.append({"states": rows})
                meta.append(
                    _dataset_rows(episode, split) if target.name.is_dataset_file else _array_rows(episode, number)
                )
        recipe, frame_shape = target.recipe(str(fingerprint)), tuple(environment["frame_shape"])
        pack = Pack(secrets.token_hex(8), target.name.build, recipe, target.details(), frame_shape, splits)
        _require_space(pack, target.cache, config.pieces_dir, meta.nbytes)
        with atomic_write(work.states) as file:
            states.write_npy("states", file)
        with atomic_write(work.meta) as file:
            meta.write_npz(file)
    pack.details["sample"] = _sample(pack, target.cache, work)
    with atomic_write(work.plan) as file:
        file.write(json.dumps(vars(pack)).encode())


def _open_source(target: Target | DatasetTarget, widths: Widths) -> tuple[object, list[Iterator[Episode]]]:
    """Return the episodes of each split, and their fingerprint, which is complete once they have been read."""
    if isinstance(target, DatasetTarget):
        of_files = DatasetFingerprint(target.arrays)
        return of_files, [read_dataset(file, of_files, widths) for file in target.files]
    of_archives = Fingerprint(target.arrays)
    return of_archives, [_read_release(target, of_archives, widths)]


def _read_release(target: Target, fingerprint: Fingerprint, widths: Widths) -> Iterator[Episode]:
    with target.source.reading():
        for episode in read_episodes(read_subset(target.source.root, target.budget), fingerprint, widths):
            yield {"qpos": episode["qpos"], "actions": episode["action"], "observations": episode["observation"]}


def _array_rows(episode: Episode, number: int) -> Episode:
    sources = {"action": "actions", "state": "observations"}
    rows = {name: episode[key][:-1].astype(np.float32) for name, key in sources.items() if key in episode}
    return {**rows, "traj_id": np.full(len(rows["action"]), number, np.int32)}


def _dataset_rows(episode: Episode, split: int) -> Episode:
    return {f"{split}/{name}": rows for name, rows in episode.items()}


def _sample(pack: Pack, cache: Cache, work: PixelWork) -> dict[str, Any]:
    """A few rows of the cache's first file, with all that `render.plain.draw_sample` needs to draw them again."""
    is_dataset_file = pack.name.is_dataset_file
    # In the arrays, an episode's last state is its goal, and no row.
    ends = np.cumsum([span.frames - (not is_dataset_file) for span in pack.splits[0]])
    rows = np.linspace(0, ends[-1] - 1, min(_SAMPLE_ROWS, ends[-1])).round().astype(np.int64)
    state_rows = rows if is_dataset_file else rows + np.searchsorted(ends, rows, side="right")
    height, width, _ = pack.frame_shape
    return {
        "file": cache.files[0].name,
        "array": "observations" if is_dataset_file else None,
        "env": pack.recipe["env"],
        "camera": pack.recipe.get("camera"),
        "width": width,
        "height": height,
        "rows": rows.tolist(),
        "states": np.load(work.states, mmap_mode="r")[state_rows].tolist(),
    }


def _describe_environment(config: Config, arguments: dict[str, Any]) -> dict[str, Any]:
    settings = config.ogbench
    with WorkerPool(
        "trajcache.render.describe",
        [{}],
        stall_seconds=settings.stall_seconds,
        python=settings.interpreter,
        environment={"MUJOCO_GL": "disable"},
    ) as pool:
        return dict(pool.run([arguments])[0])


def _require_space(pack: Pack, cache: Cache, pieces: Path, meta_bytes: int) -> None:
    frame_bytes, lengths = math.prod(pack.frame_shape), {span.key: span.frames for span in pack.episodes}
    unrendered = sum(lengths[key] for key in lengths.keys() - stored_keys(pieces, frame_bytes, lengths))
    frames = sum(span.frames for span in pack.episodes) if pack.name.is_dataset_file else 2 * pack.transitions
    require_space([(cache.sidecar.parent, frames * frame_bytes + meta_bytes), (pieces, unrendered * frame_bytes)])
