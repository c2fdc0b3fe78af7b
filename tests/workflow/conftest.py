import numpy as np
import pytest

from support.releases import Release


@pytest.fixture
def long_release(workdir, episodes, snakemake):
    """Takes long enough to render that a run can be caught midway."""
    snakemake.environment["TRAJCACHE_PLAIN_RENDERING"] = "1"
    generator = np.random.default_rng(0)
    moved = [{**episode, "qpos": episode["qpos"] + generator.normal(0, 0.01, 21)} for episode in episodes * 3]
    return Release(workdir / "long", moved, [range(12)])
