import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from trajcache.render import gl

# The product must choose its driver by itself in the processes that tests start, as it does for users.
_environment = dict(os.environ)
os.environ.update(gl.driver_environment())
gl.select()

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

pytest.register_assert_rewrite("support")


def pytest_collection_modifyitems(items):
    if os.environ.get("TRAJCACHE_SLOW_TESTS") != "1":
        for item in items:
            if item.get_closest_marker("slow"):
                item.add_marker(pytest.mark.skip(reason="slow: set TRAJCACHE_SLOW_TESTS=1"))


@pytest.fixture(scope="session")
def user_environment():
    return {name: value for name, value in _environment.items() if not name.startswith(("SLURM_", "SNAKEMAKE_"))}


@pytest.fixture(scope="session")
def episodes():
    """Four of the oracle's episodes, thinned to a few states each so that they render quickly."""
    from support.releases import oracle_episodes

    return oracle_episodes("cube-single-v0", lengths=[3, 2, 4, 2])


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    folder = tmp_path / "a lab's folder"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def release(workdir, episodes):
    """A user's release. Budget 3 does not contain budget 2."""
    from support.releases import Release

    return Release(workdir / "my $release; 1", episodes, subsets=[[3], [0, 1], [2, 0, 3]])


@pytest.fixture
def trajcache(user_environment):
    def run(*arguments, python_options=(), **variables):
        command = [sys.executable, *python_options, "-m", "trajcache", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, env={**user_environment, **variables})

    return run


@pytest.fixture
def snakemake(workdir, user_environment):
    from support.workflow import Snakemake

    return Snakemake(user_environment)


@pytest.fixture(scope="session")
def samples():
    """Real datasets, written by other people's software. They are read-only: copy one to damage it."""
    folder = os.environ.get("TRAJCACHE_SAMPLES")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set TRAJCACHE_SAMPLES to the folder of real samples")
    return Path(folder)


@pytest.fixture
def bucket():
    from support.bucket import serving

    with serving() as bucket:
        yield bucket
