"""Pixel caches in one process. The workflow runs the same three steps as jobs."""

import logging
import os
import tempfile
from pathlib import Path
from typing import Literal

from trajcache.config import Config, load_config
from trajcache.errors import TrajcacheError
from trajcache.ogbench.assemble import assemble
from trajcache.ogbench.names import PixelName
from trajcache.ogbench.official import DatasetTarget, dataset_target
from trajcache.ogbench.pack import pack_episodes
from trajcache.ogbench.parts import render_part
from trajcache.ogbench.start import needs_building
from trajcache.ogbench.targets import Target, pixel_target
from trajcache.ogbench.work import PixelWork

logger = logging.getLogger(__name__)


def build_pixel_cache(
    budget: int,
    *,
    root: str | os.PathLike[str] | None = None,
    outdir: str | os.PathLike[str] | None = None,
    env: str | None = None,
    size: int | str | None = None,
    camera: str | None = None,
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
    drawing = {"size": size, "camera": camera, "renderer": renderer, "python": python, "require_gpu": require_gpu}
    config = load_config({"cache_dir": outdir, "ogbench": {"root": root, "env": env, "seed": seed, **drawing}})
    target = pixel_target(config, PixelName.of_budget(budget, config.ogbench))
    if needs_building(target, config, workers=workers, force=force):
        _build(target, config, workers)
    return target.cache.files


def build_dataset_cache(
    dataset: str,
    *,
    url: str | os.PathLike[str] | None = None,
    outdir: str | os.PathLike[str] | None = None,
    layout: Literal["ogbench", "arrays"] = "ogbench",
    first_episodes: int | None = None,
    size: int | str | None = None,
    camera: str | None = None,
    renderer: str | None = None,
    python: str | os.PathLike[str] | None = None,
    require_gpu: bool | None = None,
    workers: int | None = None,
    force: bool = False,
) -> tuple[Path, ...]:
    """Draw an official dataset, unless that is up to date. Return the training files' paths, then the validation's.

    The layout "ogbench" is one file each, for `ogbench.make_env_and_datasets`; "arrays" is frames, goals and meta. The
    other arguments are as in `build_pixel_cache`.
    """
    if layout not in ("ogbench", "arrays"):
        raise TrajcacheError(f"the layout is 'ogbench' or 'arrays', not {layout!r}.")
    source = {"datasets": [dataset], "url": url and os.fspath(url), "first_episodes": first_episodes}
    drawing = {"size": size, "camera": camera, "renderer": renderer, "python": python, "require_gpu": require_gpu}
    config = load_config({"cache_dir": outdir, "ogbench": source | drawing})
    name = PixelName.of_dataset(config.ogbench.datasets[0], config.ogbench)
    targets = [dataset_target(config, part) for part in (name.as_arrays() if layout == "arrays" else [name])]
    for target, is_current in [(target, target.is_current()) for target in targets]:
        downloads = [(file.url, file.path) for file in target.files if file.url]
        if downloads and (force or not is_current):
            from trajcache.store.download import ZIP, download_all

            download_all(downloads, ZIP)
        if force or not target.is_current():  # A mirror's files may turn out to be the same.
            _build(target, config, workers)
        else:
            logger.info("Up to date: %s", target.cache)
    return tuple(path for target in targets for path in target.cache.files)


def _build(target: Target | DatasetTarget, config: Config, workers: int | None) -> None:
    with tempfile.TemporaryDirectory(prefix="trajcache-") as folder:
        work = PixelWork(Path(folder))
        pack_episodes(target, config, work)
        render_part(config, work, part=1, parts=1, workers=workers)
        assemble(config, work, parts=1)
