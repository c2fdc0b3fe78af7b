"""The caches of one budget: where their episodes come from, where they go, and whether they are up to date.

The planner imports this module, so it needs no numpy.
"""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trajcache.config import Config
from trajcache.errors import TrajcacheError
from trajcache.ogbench.names import PixelName, Variant, budget_digits
from trajcache.ogbench.release import PIXEL_ARRAYS, STATE_ARRAYS, fingerprint, read_subset, subset_path
from trajcache.render import RENDERER_VERSIONS
from trajcache.store.provenance import COLLECTED, RELEASE, Cache, Recipe
from trajcache.versions import Versions, simulator_versions

DEFAULT_RELEASE = Path("data/bucket/ogbench-cube-success-1000-v1")

_HOW_TO_SET_ROOT = "snakemake TARGET --config 'ogbench={root: FOLDER}', or trajcache COMMAND --root FOLDER"

# Raise one of these when a change to the code changes the bytes: the caches that it made are then rebuilt.
_COLLECTION_FORMAT = 1
_STATE_FORMAT = 1


@dataclass(frozen=True)
class Source:
    root: Path
    #: How the episodes are collected here, or None for a user's release.
    collection: dict[str, Any] | None = None

    @property
    def origin(self) -> str:
        return RELEASE if self.collection is None else COLLECTED

    @property
    def notice(self) -> str:
        return (
            f"The episodes are collected here with OGBench's oracle, in {self.root}: there is no release at "
            f"{DEFAULT_RELEASE}. To use a release instead, set ogbench.root: {_HOW_TO_SET_ROOT}."
        )

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Adds to an error in a collected release how to have it mended."""
        try:
            yield
        except TrajcacheError as error:
            if self.collection is None or not str(error).startswith(str(self.root)):
                raise
            advice = f"It was collected here: delete it and {self.root / 'subsets'} to collect it again."
            raise TrajcacheError(f"{error} {advice}") from None

    def details(self) -> dict[str, Any]:
        collected = {} if self.collection is None else {"note": self.notice, **self.collection}
        return {"source": {"root": str(self.root.absolute()), **collected}}


def find_source(config: Config, versions: Versions | None = None) -> Source:
    """`versions` are those that collection will run under, if not this interpreter's."""
    settings = config.ogbench
    if settings.root is not None:
        return Source(settings.root)
    # A dangling link is a release on a disk that is not mounted: an error, not a reason to collect.
    if any(path.is_symlink() and not path.exists() for path in DEFAULT_RELEASE.parents) or os.path.lexists(
        DEFAULT_RELEASE
    ):
        return Source(DEFAULT_RELEASE)
    versions = versions or simulator_versions()
    parts = [settings.state_env, f"seed{settings.seed}", *map("".join, versions.items()), f"v{_COLLECTION_FORMAT}"]
    collection = {"env": settings.state_env, "seed": settings.seed, "versions": versions}
    return Source(config.cache_dir / "collected" / "_".join(parts), collection)


@dataclass(frozen=True)
class Target:
    cache: Cache
    source: Source
    budget: int
    #: The arrays of each archive that the cache is made from.
    arrays: tuple[str, ...]
    settings: dict[str, Any]
    #: None for a state cache.
    name: PixelName | None = None

    def details(self) -> dict[str, Any]:
        return self.source.details()

    def recipe(self, episodes: str) -> Recipe:
        origin = {"origin": self.source.origin} | (
            {"collection": self.source.root.name} if self.source.collection else {}
        )
        return {**self.settings, "budget": self.budget, **origin, "episodes": episodes}

    def is_current(self, *, read_only: bool = False) -> bool:
        """Whether building would change nothing. Raises if building cannot start, or would destroy something."""
        root, is_collected = self.source.root, self.source.collection is not None
        if not is_collected and not root.is_dir():
            raise TrajcacheError(
                f"{root}: the release folder does not exist. Correct ogbench.root ({_HOW_TO_SET_ROOT}), or leave it "
                "unset to collect episodes here."
            )
        existing = self.cache.inspect_for(self.source.origin, read_only=read_only)
        built = existing.recipe if existing and existing.is_whole else None
        if is_collected and not subset_path(root, self.budget).exists():
            # Collecting again would give the episodes that the cache was built from.
            return built is not None and built == self.recipe(built.get("episodes", ""))
        with self.source.reading():
            entries = read_subset(root, self.budget)
            return built is not None and built == self.recipe(fingerprint(entries, self.arrays))


def state_cache(folder: Path, budget: str) -> Cache:
    """`budget` is the digits in the name, or a Snakemake wildcard."""
    return state_cache_at(folder / f"cube_state_b{budget}.npz")


def state_cache_at(path: Path) -> Cache:
    return Cache((path,), path.with_suffix(".provenance.json"))


def state_target(config: Config, budget: int, versions: Versions | None = None, *, out: Path | None = None) -> Target:
    digits = budget_digits(budget)
    cache = state_cache_at(out) if out else state_cache(config.ogbench_dir, digits)
    settings = {"kind": "ogbench-state", "format": _STATE_FORMAT}
    return Target(cache, find_source(config, versions), int(budget), STATE_ARRAYS, settings)


def pixel_target(config: Config, name: PixelName, versions: Versions | None = None) -> Target:
    assert name.budget is not None, "an official dataset has a target of its own"
    settings = pixel_settings(config, config.ogbench.env, name.variant, versions)
    source = find_source(config, versions)
    return Target(name.cache(config.ogbench_dir), source, name.budget, PIXEL_ARRAYS, settings, name)


def pixel_settings(config: Config, env: str, variant: Variant, versions: Versions | None) -> dict[str, Any]:
    """The part of a recipe that says how frames are drawn."""
    options = config.ogbench
    return {
        "kind": "ogbench-pixels",
        "format": RENDERER_VERSIONS[options.renderer],
        "env": env,
        **({"width": variant.size[0], "height": variant.size[1]} if variant.size else {}),
        **({"camera": variant.camera} if variant.camera else {}),
        "renderer": options.renderer,
        "versions": versions if versions and not options.python else simulator_versions(options.interpreter),
    }
