"""The environments of the programs that read our caches, or write what we read. Slow tests run code in them."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

CHECKOUT = Path(__file__).parents[2]
FOLDER = Path(os.environ.get("TRAJCACHE_TEST_ENVIRONMENTS", "~/.cache/trajcache-tests")).expanduser()


def python_of(name):
    """The interpreter of the conda environment `name` in envs/ or tests/environments/. It is built once."""
    if not shutil.which("micromamba"):
        pytest.skip("needs micromamba")
    (file,) = (path for folder in ("envs", "tests/environments") for path in (CHECKOUT / folder).glob(f"{name}.yaml"))
    wanted = yaml.safe_load(file.read_text())["dependencies"]
    prefix = FOLDER / f"{name}-{hashlib.sha256(repr(wanted).encode()).hexdigest()[:12]}"
    FOLDER.mkdir(parents=True, exist_ok=True)
    with (FOLDER / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            _create(prefix, wanted)
    return prefix / "bin/python"


def _create(prefix, wanted):
    shutil.rmtree(prefix, ignore_errors=True)
    create = ["micromamba", "create", "--yes", "--quiet", "--no-pyc", "--override-channels", "--channel", "conda-forge"]
    subprocess.run([*create, "--prefix", prefix, *(entry for entry in wanted if isinstance(entry, str))], check=True)
    if packages := [package for entry in wanted if isinstance(entry, dict) for package in entry["pip"]]:
        install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", prefix / "bin/python"]
        subprocess.run([*install, *packages], check=True)
    (prefix / "complete").touch()


def run_in(name, code, *arguments):
    """Run `code` in that environment, where `trajcache` and `support` can be imported, and return what it prints."""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(str(CHECKOUT / part) for part in ("scripts", "tests"))}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    result = subprocess.run(
        [python_of(name), "-c", code, *map(str, arguments)], capture_output=True, text=True, env=environment
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
