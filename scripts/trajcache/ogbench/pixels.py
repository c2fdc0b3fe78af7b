"""The pixel cache in one process. The workflow runs the same three steps as jobs."""

import os
import tempfile
from pathlib import Path

from trajcache.config import load_config
from trajcache.ogbench.assemble import assemble
from trajcache.ogbench.pack import pack_episodes
from trajcache.ogbench.parts import render_part
from trajcache.ogbench.start import needs_building
from trajcache.ogbench.targets import pixel_target
from trajcache.ogbench.work import PixelWork


def build_pixel_cache(
    budget: int,
    *,
    root: str | os.PathLike[str] | None = None,
    outdir: str | os.PathLike[str] | None = None,
    env: str | None = None,
    renderer: str | None = None,
    python: str | os.PathLike[str] | None = None,
    require_gpu: bool | None = None,
    seed: int | None = None,
    workers: int | None = None,
    force: bool = False,
) -> tuple[Path, ...]:
    """Build the pixel cache of `budget` episodes, unless it is up to date. Return the frames, goals and meta paths.

    `outdir` is the config's `cache_dir`, `workers` defaults to one a core, and the other settings are the config's
    `ogbench` keys, with the same defaults. `force` assembles again; it renders only what has no piece.
    """
    settings = {"env": env, "renderer": renderer, "python": python, "require_gpu": require_gpu, "seed": seed}
    config = load_config({"cache_dir": outdir, "ogbench": {"root": root, **settings}})
    target = pixel_target(config, budget)
    if needs_building(target, config, workers=workers, force=force):
        with tempfile.TemporaryDirectory(prefix="trajcache-") as folder:
            work = PixelWork(Path(folder))
            pack_episodes(target, config, work)
            render_part(config, work, part=1, parts=1, workers=workers)
            assemble(target.cache, config, work, parts=1)
    return target.cache.files
