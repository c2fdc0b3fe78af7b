"""Let a run resume after `kill -9` without `--unlock`, and still keep two live runs from sharing intermediates."""

import contextlib
import fcntl
import os
from pathlib import Path

_SNAKEMAKE_LOCKS = Path(".snakemake/locks")


def release_dead_locks(work_folder: Path) -> bool:
    """Remove Snakemake's locks on files in `work_folder` if no other run of this workflow is alive here.

    Every run holds a shared lock on one file until its process ends, however it ends. Returns False if another is.
    """
    is_only_run = True
    # Where the file system has no such locks, Snakemake asks for --unlock as usual.
    with contextlib.suppress(OSError):
        work_folder.mkdir(exist_ok=True)
        alive = os.open(work_folder / "alive", os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(alive, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            is_only_run = False
        else:
            for lock in _SNAKEMAKE_LOCKS.glob("*.lock"):
                if os.fsencode(f"{work_folder}/") in lock.read_bytes():
                    lock.unlink()
        fcntl.flock(alive, fcntl.LOCK_SH)
    return is_only_run
