import shutil

import pytest

from support import caches


@pytest.fixture(scope="session")
def built(tmp_path_factory, episodes):
    folder = tmp_path_factory.mktemp("caches")
    caches.pixel_cache(folder, episodes)
    caches.shuffled_shards(folder, sizes=(3,))
    caches.zarr_store(folder, lengths=(2, 4))
    return folder


@pytest.fixture
def folder(built, workdir):
    """A copy that may be damaged."""
    return shutil.copytree(built, workdir / "copy", ignore=shutil.ignore_patterns("release", "task_pkl", "pieces"))
