"""Pixels, step 2: render job i of n draws every n-th episode that has no piece yet."""

import json
import logging
import math
import os
import time
from collections.abc import Iterator, Sequence

from trajcache.config import Config
from trajcache.errors import TrajcacheError
from trajcache.ogbench.certification import certify
from trajcache.ogbench.pack import Pack, Span, environment_of
from trajcache.ogbench.work import PixelWork
from trajcache.progress import Progress
from trajcache.render import gl
from trajcache.render.pieces import PieceFolder
from trajcache.store.atomic import atomic_write, remove_abandoned, write_once
from trajcache.store.disk import require_space
from trajcache.workers import Message, WorkerPool, worker_count

logger = logging.getLogger(__name__)

_DECIDING_PIXELS = ("format", "env", "camera", "renderer", "versions")
_FASTER_WAYS = (
    "This is software OpenGL. Two ways are faster: a machine with a GPU, or for the cube environments "
    "ogbench.renderer: fast, whose pixels differ about as much as two drivers' do."
)


def render_part(config: Config, work: PixelWork, part: int, parts: int, workers: int | None) -> None:
    started, pack = time.monotonic(), Pack.load(work)
    episodes = pack.distinct_episodes()
    share = episodes[part - 1 :: parts]
    with _start_workers(config, pack, work, worker_count(len(share), workers)) as pool:
        renderer = _agree_on_renderer(pack, work, pool.greetings)
        pieces = piece_folder(config, pack, renderer)
        remove_abandoned(pieces.path)
        missing = [span for span in share if not pieces.is_whole(span.key, span.frames)]
        frames = sum(span.frames for span in missing)
        require_space([(pieces.path, frames * math.prod(pack.frame_shape))])
        title = f"rendering {pack.build}" + (f", part {part} of {parts}" if parts > 1 else "")
        logger.info(
            f"{title}: {len(missing)} episodes to render, {len(share) - len(missing)} already rendered; "
            f"{len(pool.greetings)} workers on {renderer['gl_renderer']}"
        )
        later = sum(span.frames for span in set(episodes) - set(share) if not pieces.file(span.key).exists())
        is_slow = config.ogbench.renderer == "env" and gl.is_software(renderer)
        with Progress(title, frames, "frames", later, advice=_FASTER_WAYS if is_slow else None) as progress:
            batches = _batches(missing, pool.greetings[0]["batch_frames"])
            pool.run(({"pieces": str(pieces.path), "render": batch} for batch in batches), progress.advance)
        receipt = {"renderer": renderer}
        if config.ogbench.renderer == "fast" and share:
            error = certify(pool, pieces, share)
            logger.info(f"{title}: certified against the environment's renderer: {error}")
            receipt["certificate"] = error.to_json()
    with atomic_write(work.receipt(part, parts)) as file:
        file.write(json.dumps({**receipt, "seconds": time.monotonic() - started}).encode())


def piece_folder(config: Config, pack: Pack, renderer: dict[str, str]) -> PieceFolder:
    identity = {name: pack.recipe[name] for name in _DECIDING_PIXELS if name in pack.recipe}
    return PieceFolder.of(config.pieces_dir, {**identity, "driver": renderer}, pack.frame_shape)


def _start_workers(config: Config, pack: Pack, work: PixelWork, count: int) -> WorkerPool:
    settings = config.ogbench
    was_given_a_gpu = any(os.environ.get(name) for name in ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS"))
    setup = {
        "environment": environment_of(pack.recipe),
        "renderer": settings.renderer,
        "states": str(work.states),
        "workers": count,
        "require_gpu": was_given_a_gpu if settings.require_gpu is None else settings.require_gpu,
    }
    return WorkerPool(
        "trajcache.render.worker",
        [{**setup, "slot": slot} for slot in range(count)],
        stall_seconds=settings.stall_seconds,
        python=settings.interpreter,
        environment=gl.driver_environment(),
    )


def _agree_on_renderer(pack: Pack, work: PixelWork, greetings: Sequence[Message]) -> dict[str, str]:
    """Make sure, before any frame is drawn, that all workers of all jobs draw alike."""
    claim = work.claim(pack.token)
    write_once(claim, json.dumps(greetings[0]["identity"]).encode())
    renderer: dict[str, str] = json.loads(claim.read_bytes())
    expected = {"identity": renderer, "versions": pack.recipe["versions"], "frame_shape": list(pack.frame_shape)}
    for greeting in greetings:
        for name, value in expected.items():
            if greeting[name] != value:
                raise TrajcacheError(
                    f"this job would render with {greeting[name]}, but the rest of the cache has {value}, and their "
                    "pixels differ. Give all render jobs one environment and one type of GPU (gpu_model in "
                    "profiles/slurm/profile.yaml)."
                )
    return renderer


def _batches(episodes: Sequence[Span], batch_frames: int) -> Iterator[list[Span]]:
    """Group short episodes into the renderer's batches. The longest go first, so that the workers end together."""
    batch: list[Span] = []
    frames = 0
    for span in sorted(episodes, key=lambda span: -span.frames):
        if batch and frames + span.frames > batch_frames:
            yield batch
            batch, frames = [], 0
        batch.append(span)
        frames += span.frames
    if batch:
        yield batch
