"""Remove what builds keep only to save time. Caches, downloads, collected episodes and users' files stay."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from trajcache.config import Config
from trajcache.store.atomic import remove_abandoned
from trajcache.store.disk import format_size
from trajcache.workflow.files import WORK_FOLDER

_HEX = "[0-9a-f]"
# By name, because cache_dir may be a folder that has other uses.
_PIECES = (f"{_HEX * 16}/{_HEX * 32}.frames", f"lerobot/{_HEX * 32}.json")
_FOLDER_CACHES = (".zarr", ".lerobot")
_WAITING = f".*.{_HEX * 12}.waiting"


def clean(config: Config) -> str:
    """Return a line that says what was removed."""
    outputs = {
        config.cache_dir,
        config.convert_dir,
        config.ogbench_dir,
        config.atari_dir,
        config.robotwin_dir,
        config.lerobot_dir,
    }
    found = [path for pattern in _PIECES for path in config.pieces_dir.glob(pattern)]
    found += (path for work in WORK_FOLDER.glob(_HEX * 8) for path in _tree(work))
    for folder in {folder for top in outputs for folder in _folders(top)}:
        remove_abandoned(folder)
        found += (path for waiting in folder.glob(_WAITING) for path in _tree(waiting))

    files, sizes = [path for path in set(found) if path.is_symlink() or not path.is_dir()], []
    for path in files:
        with contextlib.suppress(OSError):  # In a shared cache, it may be a colleague's.
            size = path.lstat().st_size
            path.unlink()
            sizes.append(size)
    emptied = {path.parent for path in files if config.pieces_dir in path.parents}
    for folder in sorted({*found, *emptied} - set(files), reverse=True):
        with contextlib.suppress(OSError):
            folder.rmdir()
    left = f" {len(files) - len(sizes):,} more could not be removed: check their owner." * (len(files) > len(sizes))
    return f"Removed {len(sizes):,} intermediate files, {format_size(sum(sizes))}.{left}"


def _tree(top: Path) -> list[Path]:
    """What a link points to is not ours."""
    return [top] if top.is_symlink() else [top, *top.rglob("*")]


def _folders(top: Path) -> Iterator[Path]:
    for folder, children, _ in os.walk(top):
        children[:] = [name for name in children if not name.startswith(".") and not name.endswith(_FOLDER_CACHES)]
        yield Path(folder)
