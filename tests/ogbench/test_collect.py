import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from support.files import snapshot
from support.plain import assert_same_arrays, load_states, plain_states
from trajcache.ogbench.collect import Collector
from trajcache.ogbench.state import build_state_cache


@pytest.fixture(scope="module")
def collector():
    return Collector("cube-single-v0")


def test_an_episode_depends_on_its_seed_and_index_alone(collector):
    first = collector.episode(seed=1, index=0)
    others = [
        collector.episode(seed=1, index=1),
        collector.episode(seed=0, index=1),
        collector.episode(seed=2, index=0),
    ]
    assert_same_arrays(collector.episode(seed=1, index=0), first)
    assert len({episode["qpos"][0].tobytes() for episode in [first, *others]}) == 4


@pytest.mark.filterwarnings("ignore:.*precision lowered")
def test_the_stored_actions_lead_through_the_stored_states_to_success(collector):
    episode = collector.episode(seed=3, index=5)
    assert episode["success"][-1] and not episode["success"][0]
    assert np.isnan(episode["action"][-1]).all()
    env = gymnasium.make("cube-single-v0", mode="data_collection", terminate_at_goal=False).unwrapped
    env.reset(seed=0)
    env.set_state(episode["qpos"][0], episode["qvel"][0])
    for step in range(10):
        observation, *_, info = env.step(episode["action"][step])
        np.testing.assert_allclose(info["qpos"], episode["qpos"][step + 1], atol=1e-5)
        np.testing.assert_allclose(observation, episode["observation"][step + 1], atol=1e-3)


@pytest.mark.slow
def test_a_collected_release_is_the_same_on_any_number_of_cores_and_says_what_it_is(workdir, monkeypatch, caplog):
    releases = []
    for workers in (1, 2):
        (workdir / str(workers)).mkdir()
        monkeypatch.chdir(workdir / str(workers))
        path = build_state_cache(4, workers=workers)
        releases.append({name: content for name, (*_, content) in snapshot("cache/collected", "**/*").items()})
    assert len(releases[0]) == 5
    assert releases[0] == releases[1]

    provenance = json.loads(Path("cache/cube_state_b0004.provenance.json").read_text())
    assert_same_arrays(load_states(path), plain_states(provenance["source"]["root"], 4))
    assert provenance["recipe"]["origin"] == "collected"
    for text in (provenance["source"]["note"], caplog.text):
        assert "collected here" in text and "ogbench.root" in text
