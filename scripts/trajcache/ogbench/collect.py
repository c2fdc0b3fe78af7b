"""Play successful cube episodes with OGBench's own oracle. Run as a module, this is a collection worker."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trajcache.errors import TrajcacheError
from trajcache.render.environment import make_environment
from trajcache.store.atomic import atomic_write
from trajcache.workers import Message, OnProgress, serve

_ATTEMPTS = 50


class Collector:
    def __init__(self, env_id: str) -> None:
        from ogbench.manipspace.oracles.markov.cube_markov import CubeMarkovOracle

        self._env = make_environment(env_id, mode="data_collection", terminate_at_goal=False)
        self._oracle = CubeMarkovOracle(env=self._env)

    def episode(self, seed: int, index: int) -> dict[str, NDArray[Any]]:
        """The arrays of one release archive. They depend on `seed` and `index` alone, not on earlier calls."""
        for attempt in range(_ATTEMPTS):
            arrays = self._play(np.random.SeedSequence([seed, index, attempt]))
            if arrays["success"][-1]:
                return arrays
        raise TrajcacheError(f"OGBench's oracle failed {_ATTEMPTS} times at episode {index}. Set ogbench.root instead.")

    def _play(self, seeds: np.random.SeedSequence) -> dict[str, NDArray[Any]]:
        env_seed, oracle_seed = seeds.generate_state(2).tolist()
        np.random.seed(oracle_seed)  # The oracle draws from the global generator.
        observation, info = self._env.reset(seed=env_seed)
        self._oracle.reset(observation, info)
        steps, actions = [(observation, info)], []
        while not self._oracle.done:
            # Rounded first, so that the action stored is the action executed.
            actions.append(self._oracle.select_action(observation, info).astype(np.float32))
            observation, _, _, _, info = self._env.step(actions[-1])
            steps.append((observation, info))
        return {
            "qpos": np.array([info["qpos"] for _, info in steps]),
            "qvel": np.array([info["qvel"] for _, info in steps]),
            "observation": np.array([observation for observation, _ in steps], np.float32),
            "action": np.array([*actions, np.full_like(actions[0], np.nan)]),
            "success": np.array([info.get("success", False) for _, info in steps], np.bool_),
        }


class _CollectionService:
    def start(self, setup: Message) -> Message:
        self._collector = Collector(setup["env"])
        return {}

    def handle(self, task: Message, progress: OnProgress) -> None:
        arrays: dict[str, Any] = self._collector.episode(task["seed"], task["index"])
        with atomic_write(Path(task["path"])) as file:
            np.savez(file, **arrays)
        progress(1)


if __name__ == "__main__":
    serve(_CollectionService())
