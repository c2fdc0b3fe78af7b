"""Find a task's folder, and list its episodes' files. The planner imports this module, so it needs no numpy."""

import contextlib
import difflib
import enum
import os
import re
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from trajcache.config.robotwin import RobotwinConfig
from trajcache.errors import TrajcacheError
from trajcache.store.hashes import hash_lines

_NUMBER = "(0|[1-9][0-9]*)"
_FRAME = re.compile(rf"{_NUMBER}\.pkl")
_PICKLE_FOLDER = re.compile(r"(?P<task>.+?)(?:_(?P<camera>(?:Large_)?(?:D435|L515)))?_pkl")


class Layout(enum.Enum):
    PICKLES = "RoboTwin 1.0"
    HDF5 = "RoboTwin 2.0"
    XPOLICYLAB = "XPolicyLab"


_EPISODE_NAMES = {
    Layout.PICKLES: (re.compile(f"episode{_NUMBER}"), "episode{}"),
    Layout.HDF5: (re.compile(rf"episode{_NUMBER}\.hdf5"), "episode{}.hdf5"),
    Layout.XPOLICYLAB: (re.compile(r"episode_([0-9]{7})\.hdf5"), "episode_{:07d}.hdf5"),
}


@dataclass(frozen=True)
class Recording:
    """One episode on disk. Paths are text: there are tens of thousands, and Path objects are slow to make."""

    path: str
    files: tuple[str, ...]
    size: int
    #: A hash of the files' sizes and modification times, which a move or a faithful copy keeps.
    contents: str
    #: A hash of their change times, which no edit can keep.
    changes: str


@dataclass(frozen=True)
class Dataset:
    """The folder that holds a task's episodes."""

    folder: Path
    layout: Layout

    def cameras(self, settings: RobotwinConfig) -> list[str]:
        """By default, those that the layout's own converter takes."""
        if settings.cameras is not None:
            return list(settings.cameras)
        return ["head_camera", "left_camera", "right_camera"] if self.layout is Layout.XPOLICYLAB else ["head_camera"]

    def recordings(self, count: int) -> list[Recording]:
        """The first `count` episodes. Raises unless they are all there, with no frame missing."""
        pattern, name = _EPISODE_NAMES[self.layout]
        with _listing():
            numbers = _numbers(self.folder, pattern)
            if (whole := _first_missing(numbers)) < count:
                cause = (
                    f"{name.format(whole)} is missing, though {name.format(max(numbers))} is there. Restore it, or "
                    "renumber the episodes"
                    if whole < len(numbers)
                    else f"there are only {whole}. Record more, or ask for fewer"
                )
                raise TrajcacheError(f"{self.folder}: {count} episodes were asked for, but {cause}.")
            paths = [f"{self.folder}/{name.format(number)}" for number in range(count)]
            return [_recording(path, _frames(path) if self.layout is Layout.PICKLES else (path,)) for path in paths]


def find_dataset(settings: RobotwinConfig, task: str) -> Dataset:
    root, variant = settings.root, settings.variant
    variant = variant.get(task) if isinstance(variant, Mapping) else variant
    if not root.is_dir():
        raise TrajcacheError(f"{root}: there is no such folder. Set robotwin.root (--root) to RoboTwin's data folder.")
    with _listing():
        found = list(_candidates(root, task))
        if not found:
            raise _not_found(root, task)
    chosen = found if variant is None else _matching(found, root, variant)
    if len(chosen) != 1:
        problem = f"no folder of task {task} matches {variant!r}" if not chosen else f"task {task} has several folders"
        choices = "".join(f"\n  {_label(dataset, root)}  ({dataset.layout.value})" for dataset in chosen or found)
        raise TrajcacheError(
            f"{root}: {problem}. Set robotwin.variant (--variant) to one of these, or to a part of it:{choices}"
        )
    (dataset,) = chosen
    if settings.action_type != "joint" and dataset.layout is not Layout.XPOLICYLAB:
        raise TrajcacheError(
            f"{dataset.folder}: {dataset.layout.value} has only joint actions. Leave robotwin.action_type unset."
        )
    return dataset


def _candidates(root: Path, task: str) -> Iterator[Dataset]:
    # The root may also be one of the task's own folders.
    real, folders = root.resolve(), _subfolders(root)
    for folder, name in [(root, real.name), *((folder, folder.name) for folder in folders)]:
        if name == f"{task}_pkl" or ((parts := _PICKLE_FOLDER.fullmatch(name)) and parts["task"] == task):
            yield Dataset(folder, Layout.PICKLES)
    homes = [parent / task for parent in (root, *folders) if os.path.isdir(parent / task)]  # noqa: PTH112
    if not homes and task in real.parts[-3:]:
        homes = [root]
    places = (place for home in homes for setup in (home, *_subfolders(home)) for place in (setup, setup / "data"))
    seen = set()
    for place in places:
        if place.is_dir() and (target := place.resolve()) not in seen:
            seen.add(target)
            layouts = (Layout.HDF5, Layout.XPOLICYLAB)
            yield from (Dataset(place, layout) for layout in layouts if _numbers(place, _EPISODE_NAMES[layout][0]))


def _label(dataset: Dataset, root: Path) -> str:
    return str(dataset.folder.relative_to(root)).removesuffix("/data")


def _matching(datasets: list[Dataset], root: Path, variant: str) -> list[Dataset]:
    wanted = variant.strip().strip("/").lower()

    def has_part(dataset: Dataset) -> bool:
        parts = _PICKLE_FOLDER.fullmatch(dataset.folder.name)
        camera = (parts["camera"] or "") if parts else ""
        above = "/".join(root.resolve().parts[-2 if dataset.folder == root else -1 :])
        names = f"/{above}/{dataset.folder.relative_to(root)}/{camera}/{dataset.layout.value}/"
        return f"/{wanted}/" in names.lower()

    return [dataset for dataset in datasets if _label(dataset, root).lower() == wanted] or list(
        filter(has_part, datasets)
    )


def _not_found(root: Path, task: str) -> TrajcacheError:
    names = [folder.name for outer in _subfolders(root) for folder in (outer, *_subfolders(outer))]
    tasks = {parts["task"] if (parts := _PICKLE_FOLDER.fullmatch(name)) else name for name in names} - {task}
    nearest = difflib.get_close_matches(task.lower(), tasks, n=1)
    return TrajcacheError(
        f"{root}: holds no episodes of task {task}: no {task}_pkl/episode0/, {task}/*/data/episode0.hdf5 or "
        f"*/{task}/*/data/episode_0000000.hdf5. "
        + (f"Did you mean {nearest[0]}?" if nearest else "Correct the task's name or robotwin.root (--root).")
    )


def _subfolders(folder: Path) -> list[Path]:
    """Without hidden ones, and those that are closed to us, such as lost+found."""
    names = sorted(entry.name for entry in os.scandir(folder) if not entry.name.startswith(".") and entry.is_dir())
    return [folder / name for name in names if os.access(folder / name, os.R_OK | os.X_OK)]


def _numbers(folder: Path | str, pattern: re.Pattern[str]) -> set[int]:
    return {int(match[1]) for match in map(pattern.fullmatch, os.listdir(folder)) if match}  # noqa: PTH208


def _first_missing(numbers: set[int]) -> int:
    return next(number for number in range(len(numbers) + 1) if number not in numbers)


def _frames(episode: str) -> tuple[str, ...]:
    numbers = _numbers(episode, _FRAME)
    if not numbers:
        raise TrajcacheError(f"{episode}: the episode is empty: it has no 0.pkl. Copy or record it again.")
    if (whole := _first_missing(numbers)) < len(numbers):
        raise TrajcacheError(
            f"{episode}/{whole}.pkl: is missing, though {max(numbers)}.pkl is there. Copy or record the episode again."
        )
    return tuple(f"{episode}/{number}.pkl" for number in range(whole))


def _recording(path: str, files: tuple[str, ...]) -> Recording:
    statuses = list(map(os.stat, files))
    for file, status in zip(files, statuses, strict=True):
        if not stat.S_ISREG(status.st_mode):
            raise TrajcacheError(f"{file}: is not a file. Copy or record the episode again.")
    return Recording(
        path,
        files,
        sum(status.st_size for status in statuses),
        hash_lines(f"{status.st_size} {status.st_mtime_ns}" for status in statuses),
        hash_lines(str(status.st_ctime_ns) for status in statuses),
    )


@contextlib.contextmanager
def _listing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TrajcacheError(f"{error.filename}: cannot be read: {error.strerror}.") from None
