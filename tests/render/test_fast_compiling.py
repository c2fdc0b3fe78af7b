"""The cache of compiled code, on a copy of the module beside a two-line entry point that compiles at once."""

import os
import shutil
import subprocess
import sys

import pytest

from trajcache.render.fast import compiling

ENTRY = """
from callee import answer
from compiling import cpu_entry

@cpu_entry
def entry():
    return answer()

print(entry(), "cached" if entry.stats.cache_hits else "compiled")
"""
CALLEE = """
from compiling import shared

@shared
def answer():
    return {}
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "package"
    folder.mkdir()
    shutil.copy(compiling.__file__, folder)
    (folder / "entry.py").write_text(ENTRY)
    (folder / "callee.py").write_text(CALLEE.format(1))
    return folder


def run(package, home):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment.update(HOME=str(home), XDG_CACHE_HOME=str(home / "cache"))
    return subprocess.check_output([sys.executable, "-B", package / "entry.py"], env=environment, text=True).strip()


def make_unwritable(package):
    # Permissions don't stop root, but a file in the way of the folder does.
    (package / "__pycache__").touch()


@pytest.mark.slow
def test_a_read_only_install_is_cached_until_a_callee_changes(package, tmp_path):
    make_unwritable(package)
    assert [run(package, tmp_path), run(package, tmp_path)] == ["1 compiled", "1 cached"]
    (package / "callee.py").write_text(CALLEE.format(2))
    assert run(package, tmp_path) == "2 compiled"


def test_it_runs_with_nowhere_to_write(package, tmp_path):
    make_unwritable(package)
    (tmp_path / "home").touch()
    assert run(package, tmp_path / "home") == "1 compiled"
