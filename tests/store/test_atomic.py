import os
import subprocess
import sys
from pathlib import Path

import pytest

from trajcache.errors import TrajcacheError
from trajcache.store.atomic import atomic_write, remove_abandoned, write_once


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    target = tmp_path / "file"
    target.write_bytes(b"earlier")
    with pytest.raises(TrajcacheError, match="file: cannot be written: Disk quota"), atomic_write(target) as file:
        file.write(b"half")
        raise OSError(122, "Disk quota exceeded")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == {target: b"earlier"}


def test_files_honour_the_umask(tmp_path):
    earlier = os.umask(0o002)
    try:
        with atomic_write(tmp_path / "shared" / "file"):
            pass
    finally:
        os.umask(earlier)
    assert (tmp_path / "shared").stat().st_mode & 0o777 == 0o775
    assert (tmp_path / "shared" / "file").stat().st_mode & 0o777 == 0o664


@pytest.mark.parametrize("writer", ["atomic_write", "partial_folder"])
def test_only_what_a_dead_process_left_is_removed(tmp_path, writer):
    die_writing = (
        f"import os, pathlib, sys; from trajcache.store.atomic import {writer}\n"
        f"with {writer}(pathlib.Path(sys.argv[1])): os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", die_writing, tmp_path / "dead"], check=True)
    assert len(list(tmp_path.iterdir())) == 1
    users = tmp_path / ".trajcache-notes.partial"
    users.touch()
    with atomic_write(tmp_path / "live") as file:
        remove_abandoned(tmp_path)
        assert set(tmp_path.iterdir()) == {users, Path(file.name)}


def test_the_first_of_two_single_writes_wins(tmp_path):
    write_once(tmp_path / "claim", b"first")
    write_once(tmp_path / "claim", b"second")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"first"]
