"""Files and folders that appear whole or not at all."""

import contextlib
import fcntl
import os
import re
import secrets
import shutil
import socket
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from trajcache.errors import TrajcacheError

_HOST = f"{zlib.crc32(socket.gethostname().encode()):08x}"
_PARTIAL_NAME = re.compile(r"\.trajcache-(?P<host>[0-9a-f]{8})-(?P<pid>\d{1,9})-[0-9a-f]{8}\.partial")
_ABANDONED_AFTER_SECONDS = 24 * 3600


@contextlib.contextmanager
def writing(target: Path) -> Iterator[None]:
    """Turn a full disk, a quota or a missing permission into a message that names `target`."""
    try:
        yield
    except OSError as error:
        raise TrajcacheError(f"{target}: cannot be written: {error.strerror or error}.") from None


@contextlib.contextmanager
def partial_file(target: Path) -> Iterator[BinaryIO]:
    """Open a new file beside `target`. It is removed on exit, unless it was renamed."""
    path = _partial_path(target)
    try:
        with writing(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            # Not tempfile, whose files ignore the umask and could not be shared within a lab.
            with path.open("xb") as file:
                yield file
    finally:
        with contextlib.suppress(OSError):
            path.unlink()


@contextlib.contextmanager
def partial_folder(target: Path) -> Iterator[Path]:
    """Make an empty folder beside `target`. It is removed on exit, unless it was renamed."""
    path = _partial_path(target)
    try:
        with writing(target):
            path.mkdir(parents=True)
            yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


def _partial_path(target: Path) -> Path:
    return target.with_name(f".trajcache-{_HOST}-{os.getpid()}-{secrets.token_hex(4)}.partial")


@contextlib.contextmanager
def taking_turns(folder: Path) -> Iterator[None]:
    """Wait until no other process is in such a block for `folder`, where the file system has locks."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def atomic_write(target: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Write `target` under another name, then rename. `durable=False` is for files that are checked when read."""
    with partial_file(target) as file:
        yield file
        if durable:
            sync(file)
        file.close()
        Path(file.name).replace(target)


def write_once(target: Path, content: bytes) -> None:
    """Write `target` unless it exists. Of several processes that try at once, one wins."""
    with partial_file(target) as file:
        file.write(content)
        file.close()
        try:
            os.link(file.name, target)
        except OSError:  # It exists, or the file system has no hard links.
            if not target.exists():
                Path(file.name).replace(target)


def sync(file: BinaryIO) -> None:
    """Get the bytes onto the disk before the name, or a power cut could leave a file of zeros."""
    file.flush()
    os.fsync(file.fileno())


def start_sync(file: BinaryIO) -> None:
    """Have the disk begin now, so that a later `sync` has little to wait for."""
    file.flush()
    if hasattr(os, "posix_fadvise"):  # Linux starts to write the pages, and keeps them because they are dirty.
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def remove_abandoned(folder: Path) -> None:
    """Remove the partial files and folders that killed processes left in `folder`."""
    for path in folder.glob(".trajcache-*.partial"):
        if writer := _PARTIAL_NAME.fullmatch(path.name):
            with contextlib.suppress(OSError):
                dead = writer["host"] == _HOST and not _is_running(int(writer["pid"]))
                if dead or time.time() - path.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                    (shutil.rmtree if path.is_dir() else os.unlink)(path)


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True
