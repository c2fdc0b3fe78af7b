"""Write the page."""

import logging
from pathlib import Path

from trajcache.check.sidecars import PathLike
from trajcache.config import load_config
from trajcache.report.target import Target, page_cache, recipe_of

logger = logging.getLogger(__name__)


def build_report(*paths: PathLike, out: PathLike | None = None, force: bool = False) -> Path:
    """Write one HTML page about the caches that `paths` belong to or hold, unless it is up to date. Return its path.

    `paths` default to the folder `cache`, and `out` to cache/report.html. A cache that cannot be read gets a line on
    the page, and raises nothing.
    """
    config = load_config({})
    target = Target(page_cache(config, out), config, paths)
    if target.is_current() and not force:
        logger.info("Up to date: %s", target.cache)
    else:
        write_report(target)
    return target.cache.files[0]


def write_report(target: Target, manifest: Path | None = None) -> None:
    """`manifest` is as in `Cache.publish`."""
    from trajcache.report.page import render

    sidecars = target.sidecars()
    # The recipe is taken first, so that a cache that changes while it is being read leaves the page out of date.
    with target.cache.publish(recipe_of(sidecars), {}, manifest) as (file,):
        file.write(render(sidecars))
