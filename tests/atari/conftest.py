import pytest

from support.atari import NAME, save
from trajcache.atari.build import build_atari_caches


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, user_environment):
    """Keeps the tests away from the real ~/.rl_unplugged."""
    for environment in ("HOME", "RLU_CACHE_DIR", "RLU_DATASET_DIR"):
        value = str(tmp_path / "home") if environment == "HOME" else ""
        monkeypatch.setenv(environment, value)
        monkeypatch.setitem(user_environment, environment, value)
    return tmp_path / "home"


@pytest.fixture
def convert(workdir):
    def run(content, **options):
        save(f"shards/{NAME}", content)
        (path,) = build_atari_caches("Pong", url="shards", **{"workers": 1, "total_shards": 100, **options})
        return path

    return run
