"""The page: which caches it is about, and whether it is up to date. The planner imports this, so no numpy."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from trajcache.check.sidecars import PathLike, sidecars_at
from trajcache.config import Config
from trajcache.errors import TrajcacheError
from trajcache.store.hashes import hash_lines
from trajcache.store.paths import user_path
from trajcache.store.provenance import Cache, Recipe

# Raise this when a change to the code changes what the page shows: it is then made again.
_FORMAT = 1

#: Snakemake's HTML report shows a page as a data: URL, and Chromium opens none of more than 2 MiB.
LARGEST_EMBEDDED = 1_550_000

SIDECAR_ENDING = ".provenance.json"
# Pages, and gates, which only repeat their audits.
_NOT_SHOWN = tuple(kind + ending for kind in (".html", ".ok") for ending in ("", SIDECAR_ENDING))


def page_cache(config: Config, out: PathLike | None = None) -> Cache:
    page = config.cache_dir / "report.html" if out is None else user_path(out)
    if page.suffix != ".html":
        raise TrajcacheError(f"{os.fspath(out or page)!r}: the page's name must end in .html, as in cache/report.html.")
    return Cache((page,), page.with_name(page.name + SIDECAR_ENDING))


def output_folders(config: Config) -> list[Path]:
    """Without those that are inside another."""
    named = (config.ogbench_dir, config.atari_dir, config.robotwin_dir, config.lerobot_dir, config.convert_dir)
    folders = {os.path.realpath(folder): folder for folder in (config.cache_dir, *named)}
    return [folder for real, folder in folders.items() if folders.keys().isdisjoint(map(str, Path(real).parents))]


@dataclass(frozen=True)
class Target:
    cache: Cache
    config: Config
    #: Caches, or folders of them. Without any, those of the config's output folders that hold some.
    paths: Sequence[PathLike] = ()

    def sidecars(self) -> list[Path]:
        found = []
        for path in self.paths or output_folders(self.config):
            with contextlib.nullcontext() if self.paths else contextlib.suppress(TrajcacheError):
                found += sidecars_at(path)
        shown = {os.path.abspath(path): path for path in found if not path.name.endswith(_NOT_SHOWN)}  # noqa: PTH100
        return list(shown.values())

    def is_current(self, *, read_only: bool = False) -> bool:
        existing = self.cache.inspect(read_only=read_only)
        return existing is not None and existing.recipe == recipe_of(self.sidecars())


def recipe_of(sidecars: Iterable[Path]) -> Recipe:
    """Goes by the sizes and dates of all that lies beside the sidecars, so that none need be opened."""
    names = [str(path) for path in sidecars]
    folders = sorted({os.path.dirname(name) for name in names})  # noqa: PTH120
    stamps = (stamp for folder in folders for stamp in sorted(_stamps(folder or ".")))
    return {"kind": "report", "format": _FORMAT, "caches": hash_lines(names), "files": hash_lines(stamps)}


def _stamps(folder: str) -> Iterator[str]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".") or entry.name.endswith(_NOT_SHOWN):
                continue
            with contextlib.suppress(OSError):
                if entry.is_file():
                    yield f"{entry.name} {entry.stat().st_size} {entry.stat().st_mtime_ns}"
                elif entry.name.endswith((".zarr", ".lerobot")):  # Snakemake moves a folder's date.
                    yield entry.name
