"""The names of pixel caches. A path says which episodes a cache shows and how, so that variants live side by side.

    cache/128x128.cam-front/pix_b0010_frames.npy        a release's budget, as arrays
    cache/first-50/pix_scene-play-v0-val_frames.npy     one file of an official dataset, as arrays
    cache/first-50/visual-scene-play-v0.npz             an official dataset and its -val, as OGBench stores them
          '-------''------------------'
           variant         base

The planner imports this module, so it needs no numpy.
"""

import dataclasses
import numbers
import re
from dataclasses import dataclass
from pathlib import Path

from trajcache.config.ogbench import CAMERA_PATTERN, MAX_BUDGET, MAX_FRAME_SIDE, OgbenchConfig
from trajcache.config.ogbench_datasets import DATASETS, VISUAL, known_dataset
from trajcache.errors import TrajcacheError
from trajcache.store.provenance import Cache

VALIDATION = "-val"

_FROM_VISUAL = "from-visual"
_WORD = rf"(?:\d{{1,9}}x\d{{1,9}}|cam-{CAMERA_PATTERN}|first-\d{{1,9}}|{_FROM_VISUAL})"
_FOLDER = rf"(?:{_WORD}(?:\.{_WORD})*/)?"
#: What Snakemake's wildcards match: a cache's path under the output folder, without its ending.
ARRAYS_STEM_PATTERN = rf"{_FOLDER}pix_(?:b\d{{1,18}}|[\w-]+-v0(?:{VALIDATION})?)"
DATASET_STEM_PATTERN = rf"{_FOLDER}{VISUAL}[\w-]+-v0"


@dataclass(frozen=True)
class Variant:
    #: Width and height. None, as for the camera, is the environment's own.
    size: tuple[int, int] | None = None
    camera: str | None = None
    first_episodes: int | None = None
    #: Whether the episodes are those of OGBench's visual file, which are not those of its state file.
    from_visual: bool = False

    @classmethod
    def parse(cls, text: str) -> "Variant":
        size = re.search(r"(?:^|\.)(\d+)x(\d+)", text)
        camera, first = re.search(r"cam-(\w+)", text), re.search(r"first-(\d+)", text)
        variant = cls(
            size and (int(size[1]), int(size[2])), camera and camera[1], first and int(first[1]), _FROM_VISUAL in text
        )
        if not all(1 <= side <= MAX_FRAME_SIDE for side in variant.size or ()):
            raise TrajcacheError(f"{text}: a frame is from 1 to {MAX_FRAME_SIDE} pixels wide and high.")
        if variant.first_episodes == 0:
            raise TrajcacheError(f"{text}: a cache needs at least one episode.")
        return variant

    def __str__(self) -> str:
        words = (
            self.size and "{}x{}".format(*self.size),
            self.camera and f"cam-{self.camera}",
            self.first_episodes and f"first-{self.first_episodes}",
            self.from_visual and _FROM_VISUAL,
        )
        return ".".join(word for word in words if isinstance(word, str))


@dataclass(frozen=True)
class PixelName:
    base: str
    variant: Variant = dataclasses.field(default_factory=Variant)

    @classmethod
    def of_budget(cls, budget: int, settings: OgbenchConfig) -> "PixelName":
        return cls(f"b{budget_digits(budget)}", Variant(settings.size, settings.camera))

    @classmethod
    def of_dataset(cls, dataset: str, settings: OgbenchConfig) -> "PixelName":
        variant = Variant(settings.size, settings.camera, settings.first_episodes, dataset.startswith(VISUAL))
        return cls(VISUAL + dataset.removeprefix(VISUAL), variant)

    @classmethod
    def from_stem(cls, stem: str) -> "PixelName":
        """Of a path that a user asked for. Only one spelling is accepted, or two paths would share a build."""
        folder, _, file = stem.rpartition("/")
        name = cls(file.removeprefix("pix_"), Variant.parse(folder))
        if name.budget is not None:
            name = cls(f"b{budget_digits(name.budget)}", Variant(name.variant.size, name.variant.camera))
        elif name.dataset not in DATASETS or file.startswith(f"pix_{VISUAL}"):
            try:
                dataset = known_dataset(name.dataset).removeprefix(VISUAL)
            except ValueError as error:
                raise TrajcacheError(f"{name.dataset!r} {error}.") from None
            ending = VALIDATION if name.base.endswith(VALIDATION) else ""
            name = cls(VISUAL + dataset if file.startswith(VISUAL) else dataset + ending, name.variant)
        return name

    @classmethod
    def from_build(cls, build: str) -> "PixelName":
        base, _, variant = build.partition(".")
        return cls(base, Variant.parse(variant))

    @property
    def build(self) -> str:
        """The name in one word, for intermediates and logs."""
        return f"{self.base}.{self.variant}".removesuffix(".")

    @property
    def stem(self) -> str:
        return f"{self.variant}/{'' if self.is_dataset_file else 'pix_'}{self.base}".removeprefix("/")

    @property
    def budget(self) -> int | None:
        """None for an official dataset."""
        return int(self.base[1:]) if re.fullmatch(r"b\d+", self.base) else None

    @property
    def dataset(self) -> str:
        return self.base.removeprefix(VISUAL).removesuffix(VALIDATION)

    @property
    def is_dataset_file(self) -> bool:
        return self.base.startswith(VISUAL)

    def as_arrays(self) -> list["PixelName"]:
        """The caches that hold a dataset file's training and validation episodes as arrays."""
        return [PixelName(self.dataset + ending, self.variant) for ending in ("", VALIDATION)]

    def cache(self, folder: Path) -> Cache:
        return (dataset_cache if self.is_dataset_file else array_cache)(folder, self.stem)


def budget_digits(budget: int) -> str:
    if not isinstance(budget, numbers.Integral) or not 1 <= budget <= MAX_BUDGET:
        raise TrajcacheError(f"a budget is a whole number of episodes from 1 to {MAX_BUDGET}, not {budget!r}.")
    return f"{budget:04d}"


def array_cache(folder: Path, stem: str) -> Cache:
    """`stem`, here and below, may be a Snakemake wildcard."""
    return _cache(folder, stem, ("_frames.npy", "_goals.npy", "_meta.npz"))


def dataset_cache(folder: Path, stem: str) -> Cache:
    # One cache, because OGBench would fill in a missing -val with a download, whose pixels are another renderer's.
    return _cache(folder, stem, (".npz", f"{VALIDATION}.npz"))


def _cache(folder: Path, stem: str, endings: tuple[str, ...]) -> Cache:
    return Cache(tuple(folder / f"{stem}{ending}" for ending in endings), folder / f"{stem}.provenance.json")
