"""A dataset's meta/info.json. The planner imports this module, so it needs no numpy."""

import contextlib
import json
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trajcache.errors import TrajcacheError

INFO = "meta/info.json"
VERSIONS = ("v2.0", "v2.1", "v3.0")

#: RLinf declares these in info.json, and keeps their values in a sidecar instead of the tables.
SIDECAR_FEATURES = ("return", "reward", "prompt")

RESTORE = "Download the file again, or restore it from a copy."
_CORRECT = "Correct it, or restore it from a copy."

_LFS_POINTER = b"version https://git-lfs"


class DamagedFileError(TrajcacheError):
    """A file of a dataset that cannot be read. To the audit it is a finding."""

    def __init__(self, root: Path, file: str, cause: str, fix: str = RESTORE) -> None:
        super().__init__(f"{root / file}: {cause}. {fix}")
        self.file, self.cause, self.fix = file, cause, fix

    @property
    def is_passing(self) -> bool:
        """A disk that fails, or too little memory, says nothing lasting about the file."""
        error = self.__cause__
        return isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno is not None)


@dataclass(frozen=True)
class Feature:
    dtype: str
    shape: tuple[int, ...]
    #: The whole entry, with its names and its codec.
    declared: dict[str, Any]

    @property
    def is_depth(self) -> bool:
        details = (self.declared.get(key) for key in ("info", "video_info"))
        return any(d.get("is_depth_map") or d.get("video.is_depth_map") for d in details if isinstance(d, dict))


@dataclass(frozen=True)
class Info:
    version: str
    fps: float
    features: dict[str, Feature]
    #: The whole file, with its totals, splits and path templates.
    declared: dict[str, Any]

    @property
    def shares_files(self) -> bool:
        """Whether a table or a video holds several episodes."""
        return self.version == "v3.0"

    def keys_of(self, dtype: str) -> list[str]:
        return [key for key, feature in self.features.items() if feature.dtype == dtype]


def require_dataset(root: Path) -> None:
    if not root.is_dir():
        raise TrajcacheError(f"{root}: there is no such folder. Give the folder that holds the dataset's {INFO}.")
    if not os.path.lexists(root / INFO):
        nearby = [root.parent / INFO, *root.glob(f"*/{INFO}"), *root.glob(f"snapshots/*/{INFO}")]
        found = next((path.parents[1] for path in nearby if path.is_file()), None)
        advice = f"Did you mean {found}?" if found else "Give the folder that holds meta/ and data/."
        raise TrajcacheError(f"{root}: not a LeRobot dataset: it has no {INFO}. {advice}")


def require_content(root: Path, file: str) -> None:
    """Name the usual reasons why a file holds no data, which its own reader would only call invalid."""
    path = root / file
    if not path.is_file():
        cause = "is not a file" if path.exists() else "is a link to nothing" if path.is_symlink() else "is missing"
        raise DamagedFileError(root, file, f"it {cause}")
    with path.open("rb") as opened:
        head = opened.read(len(_LFS_POINTER))
    if not head:
        raise DamagedFileError(root, file, "it is empty")
    if head == _LFS_POINTER:
        fix = "Run `git lfs pull` in the dataset's folder, or download the dataset with `hf download`."
        raise DamagedFileError(root, file, "it is a Git LFS pointer, not the file itself", fix)


@contextlib.contextmanager
def reading(root: Path, file: str) -> Iterator[Path]:
    """Whatever a parser raises on `file` becomes a DamagedFileError."""
    try:
        require_content(root, file)
        yield root / file
    except TrajcacheError:
        raise
    except Exception as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else f"it cannot be read: {_brief(error)}"
        is_edited = file.endswith((".json", ".jsonl")) and not isinstance(error, OSError)
        raise DamagedFileError(root, file, cause, _CORRECT if is_edited else RESTORE) from error


def _brief(error: Exception) -> str:
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return " ".join(text.split())[:300].rstrip(".")


def read_json(root: Path, file: str) -> dict[str, Any]:
    with reading(root, file) as path:
        text = path.read_text("utf-8")
        if text.startswith("\ufeff"):
            cause = "it starts with a byte order mark, which lerobot refuses"
            raise DamagedFileError(root, file, cause, "Save it as UTF-8 without a BOM.")
        if not isinstance(content := json.loads(text), dict):
            raise ValueError("it holds no JSON object")
        return content


def read_info(root: Path) -> Info:
    require_dataset(root)
    declared = read_json(root, INFO)
    version = declared.get("codebase_version")
    if version not in VERSIONS:
        raise TrajcacheError(
            f"{root / INFO}: codebase_version is {version!r:.40}, and trajcache reads {', '.join(VERSIONS)}. Convert "
            "an older dataset with lerobot's own scripts; for a newer one, upgrade trajcache."
        )
    if (storage := declared.get("storage_format")) not in (None, "lerobot"):
        raise TrajcacheError(
            f"{root / INFO}: storage_format is {storage!r:.40}. Give a copy that is in parquet and mp4."
        )
    with reading(root, INFO):
        fps, features = declared["fps"], declared["features"]
        if not isinstance(fps, int | float) or not 0 < fps < math.inf:
            raise ValueError(f"fps must be a positive number, not {fps!r}")
        if not isinstance(features, dict):
            raise ValueError("features must map each name to a dtype and a shape")
        return Info(version, float(fps), {key: _feature(key, entry) for key, entry in features.items()}, declared)


def _feature(key: str, entry: Any) -> Feature:
    match entry:
        case {"dtype": str(dtype), "shape": list(shape)} if all(isinstance(size, int) for size in shape):
            return Feature(dtype, tuple(shape), entry)
    raise ValueError(f"the feature {key!r} needs a dtype, and a shape of whole numbers")
