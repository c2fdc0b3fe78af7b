"""Pixels, step 1: check the episodes, and pack all that rendering and assembly need. They never read the release."""

import dataclasses
import json
import math
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from trajcache.config import Config
from trajcache.ogbench.episodes import read_episodes
from trajcache.ogbench.release import Fingerprint, read_subset
from trajcache.ogbench.targets import Target
from trajcache.ogbench.work import PixelWork, pieces_root
from trajcache.render.pieces import piece_key, stored_keys
from trajcache.store.arrays import open_table
from trajcache.store.atomic import atomic_write, remove_abandoned
from trajcache.store.disk import require_space
from trajcache.store.provenance import Recipe
from trajcache.workers import WorkerPool


class Span(NamedTuple):
    """An episode: the name of its piece, and its rows in the packed qpos."""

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
    recipe: Recipe
    details: dict[str, Any]
    frame_shape: tuple[int, ...]
    episodes: list[Span]

    @classmethod
    def load(cls, work: PixelWork) -> "Pack":
        fields = json.loads(work.plan.read_bytes())
        episodes = [Span(*span) for span in fields["episodes"]]
        return cls(**{**fields, "frame_shape": tuple(fields["frame_shape"]), "episodes": episodes})

    @property
    def transitions(self) -> int:
        return sum(span.frames - 1 for span in self.episodes)

    def distinct_episodes(self) -> list[Span]:
        return list({span.key: span for span in self.episodes}.values())


def pack_episodes(target: Target, config: Config, work: PixelWork) -> None:
    entries = read_subset(target.source.root, target.budget)
    environment = _describe_environment(config)
    widths = {"qpos": (environment["qpos_width"], f"the environment {config.ogbench.env}")}
    fingerprint = Fingerprint(target.arrays)
    spans: list[Span] = []
    remove_abandoned(work.folder)
    with open_table(work.folder) as states, open_table(work.folder) as meta, target.source.reading():
        for number, episode in enumerate(read_episodes(entries, fingerprint, widths)):
            qpos, start = episode["qpos"], spans[-1].stop if spans else 0
            spans.append(Span(piece_key(qpos), start, start + len(qpos)))
            states.append({"qpos": qpos})
            traj_id = np.full(len(qpos) - 1, number, np.int32)
            meta.append({"action": episode["action"][:-1], "state": episode["observation"][:-1], "traj_id": traj_id})
        recipe, frame_shape = target.recipe(str(fingerprint)), tuple(environment["frame_shape"])
        pack = Pack(secrets.token_hex(8), recipe, target.source.details(), frame_shape, spans)
        _require_space(pack, target, pieces_root(config), meta.nbytes)
        with atomic_write(work.qpos) as file:
            states.write_npy("qpos", file)
        with atomic_write(work.meta) as file:
            meta.write_npz(file)
    with atomic_write(work.plan) as file:
        file.write(json.dumps(dataclasses.asdict(pack)).encode())


def _describe_environment(config: Config) -> dict[str, Any]:
    settings = config.ogbench
    with WorkerPool(
        "trajcache.render.describe",
        [{}],
        stall_seconds=settings.stall_seconds,
        python=settings.interpreter,
        environment={"MUJOCO_GL": "disable"},
    ) as pool:
        return dict(pool.run([{"env": settings.env}])[0])


def _require_space(pack: Pack, target: Target, pieces: Path, meta_bytes: int) -> None:
    frame_bytes, stored = math.prod(pack.frame_shape), stored_keys(pieces)
    unrendered = sum(span.frames for span in pack.distinct_episodes() if span.key not in stored)
    outputs = 2 * pack.transitions * frame_bytes + meta_bytes
    require_space([(target.cache.sidecar.parent, outputs), (pieces, unrendered * frame_bytes)])
