"""Let a run resume after `kill -9` without `--unlock`, and still keep two live runs from sharing intermediates."""

import contextlib
import fcntl
import os
from pathlib import Path

_SNAKEMAKE_LOCKS = Path(".snakemake/locks")


def release_dead_locks(work_folder: Path) -> None:
    """Remove Snakemake's locks on files in `work_folder` if no other run of this workflow is alive here.

    Every run holds a shared lock on one file until its process ends, however it ends.
    """
    # Where the file system has no such locks, Snakemake asks for --unlock as usual.
    with contextlib.suppress(OSError):
        work_folder.mkdir(exist_ok=True)
        alive = os.open(work_folder / "alive", os.O_RDWR | os.O_CREAT, 0o666)
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(alive, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for lock in _SNAKEMAKE_LOCKS.glob("*.lock"):
                if os.fsencode(f"{work_folder}/") in lock.read_bytes():
                    lock.unlink()
        fcntl.flock(alive, fcntl.LOCK_SH)
