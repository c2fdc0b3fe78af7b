"""The HDF5 files that this process has open. None stays open across a fork."""

import atexit
import contextlib
import os
import threading
from collections.abc import Iterator
from typing import Any

import h5py

from trajcache.load.reader import Stamp, damaged

# A run has 100 shards, and macOS lets a process open 256 files.
_MAX_OPEN = 128
# HDF5 would keep each shard's whole index of chunks, which takes 12 MB or more.
_INDEX_BYTES = 128 << 10


class OpenFile:
    def __init__(self, stamp: Stamp) -> None:
        stamp.require_unchanged()
        with contextlib.ExitStack() as stack:
            # Through a Python file, HDF5 takes no lock, and shares nothing with the user's own handle of the file.
            raw = stack.enter_context(stamp.path.open("rb", buffering=0))
            self.file = stack.enter_context(h5py.File(raw, "r", rdcc_nbytes=0))
            cache = self.file.id.get_mdc_config()
            cache.set_initial_size = True
            cache.initial_size = cache.min_size = cache.max_size = _INDEX_BYTES
            self.file.id.set_mdc_config(cache)
            self.close = stack.pop_all().close
        self._datasets: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._datasets:
            self._datasets[name] = self.file[name]
        return self._datasets[name]


_lock = threading.Lock()
_open: dict[Stamp, OpenFile] = {}


@contextlib.contextmanager
def opened(stamp: Stamp) -> Iterator[OpenFile]:
    """One thread at a time, as in h5py itself."""
    with _lock:
        try:
            _open[stamp] = _open.pop(stamp) if stamp in _open else OpenFile(stamp)
            if len(_open) > _MAX_OPEN:
                _open.pop(next(iter(_open))).close()
            yield _open[stamp]
        except (OSError, KeyError, ValueError, RuntimeError) as error:
            raise damaged(stamp.path, error) from None


def _close_all() -> None:
    while _open:
        _open.popitem()[1].close()


def _before_fork() -> None:
    _lock.acquire()
    _close_all()


# After h5py's import, so that this runs before h5py's own handler takes the lock that a reading thread still needs.
os.register_at_fork(before=_before_fork, after_in_parent=_lock.release, after_in_child=_lock.release)
atexit.register(_close_all)
