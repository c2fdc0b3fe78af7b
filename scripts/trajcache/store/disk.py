"""Refuse work whose results will not fit."""

import shutil
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from trajcache.errors import TrajcacheError


def require_space(needs: Iterable[tuple[Path, int]]) -> None:
    """Check that each folder has room for its bytes. Folders on one file system share what is free."""
    by_device: dict[int, list[tuple[Path, int]]] = defaultdict(list)
    for folder, size in needs:
        by_device[nearest_existing(folder).stat().st_dev].append((folder, size))
    for shared in by_device.values():
        folder, needed = shared[0][0], sum(size for _, size in shared)
        free = shutil.disk_usage(nearest_existing(folder)).free
        if needed > free:
            raise TrajcacheError(
                f"{folder}: too little disk space: the build needs {format_size(needed)} and {format_size(free)} is "
                "free. Free some space, or send the cache to another disk (cache_dir)."
            )


def format_size(size: float) -> str:
    unit, scale = ("TB", 1e12) if size >= 1e12 else ("GB", 1e9) if size >= 1e9 else ("MB", 1e6)
    return f"{size / scale:.2f} {unit}"


def nearest_existing(path: Path) -> Path:
    return next(folder for folder in (path, *path.absolute().parents) if folder.exists())
