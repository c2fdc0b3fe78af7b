import pytest

from support import caches
from trajcache.ogbench.state import build_state_cache


@pytest.fixture(scope="session")
def pixels(tmp_path_factory, episodes):
    return caches.pixel_cache(tmp_path_factory.mktemp("pixels"), episodes)


@pytest.fixture(scope="session")
def states(tmp_path_factory, episodes):
    folder = tmp_path_factory.mktemp("states")
    return build_state_cache(len(episodes), root=caches.release_of(folder, episodes), out=folder / "my states.npz")


@pytest.fixture(scope="session")
def shuffled(tmp_path_factory):
    return caches.shuffled_shards(tmp_path_factory.mktemp("shuffled"))


@pytest.fixture(scope="session")
def in_order(tmp_path_factory):
    return caches.episode_shards(tmp_path_factory.mktemp("episodes"))


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    return caches.zarr_store(tmp_path_factory.mktemp("store"))


@pytest.fixture(scope="session")
def audit(tmp_path_factory):
    """Of 52 rows, of which one is bad."""
    from support.lerobot_datasets import write_dataset
    from support.lerobot_faults import FAULTS
    from trajcache.lerobot.audit.build import audit_dataset

    folder = tmp_path_factory.mktemp("audit")
    write_dataset(folder / "healthy")
    (row,) = FAULTS["nan_action"].copy(folder / "healthy", folder / "robot")
    audit_dataset(folder / "robot", cache_dir=folder / "cache", workers=1)
    return folder / "cache/lerobot/robot.audit.json", row
