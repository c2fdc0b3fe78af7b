"""What a planned build will add to each disk."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from trajcache.store.disk import format_size, nearest_existing


@dataclass
class _Disk:
    folder: Path
    size: int = 0
    files: int = 0


class Preview:
    def __init__(self) -> None:
        self._disks: dict[int, _Disk] = {}

    def add(self, folder: Path, size: int, files: int) -> None:
        folder = folder.absolute()
        disk = self._disks.setdefault(nearest_existing(folder).stat().st_dev, _Disk(folder))
        disk.folder = Path(os.path.commonpath([disk.folder, folder]))
        disk.size += size
        disk.files += files

    def lines(self) -> list[str]:
        """Only advice: the sizes are estimates. A job that knows its true size refuses to start without room."""
        lines = []
        for disk in self._disks.values():
            free = shutil.disk_usage(nearest_existing(disk.folder)).free
            lines.append(
                f"This build needs about {format_size(disk.size)} and {disk.files:,} files under {disk.folder}, where "
                f"{format_size(free)} is free." + (" That will not fit." if disk.size > free else "")
            )
        return lines
