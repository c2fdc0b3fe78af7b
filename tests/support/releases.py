"""Small releases, written with numpy and json alone."""

import json

import numpy as np

from trajcache.ogbench.collect import Collector


def oracle_episodes(env_id, lengths):
    collector = Collector(env_id)
    episodes = []
    for index, rows in enumerate(lengths):
        arrays = collector.episode(seed=7, index=index)
        kept = np.linspace(0, len(arrays["qpos"]) - 1, rows).astype(int)
        episodes.append({name: array[kept] for name, array in arrays.items()})
    return episodes


class Release:
    def __init__(self, root, episodes, subsets):
        self.root = root
        self.episodes = [dict(episode) for episode in episodes]
        (root / "data").mkdir(parents=True)
        (root / "subsets").mkdir()
        for index in range(len(episodes)):
            self.change(index)
        for indices in subsets:
            self.write_subset(len(indices), [self.line(index) for index in indices])

    def archive(self, index):
        return self.root / "data" / f"take {index}.npz"

    def subset(self, budget):
        return self.root / "subsets" / f"subset-{budget:04d}.jsonl"

    def line(self, index, **changes):
        transitions = len(self.episodes[index]["action"]) - 1
        return {"archive_file": self.archive(index).name, "transition_count": transitions, **changes}

    def write_subset(self, budget, lines):
        self.subset(budget).write_text("".join(json.dumps(line) + "\n" for line in lines))

    def change(self, index, **arrays):
        """Write an archive again, with some arrays replaced, or left out where None."""
        merged = {**self.episodes[index], **arrays}
        np.savez(self.archive(index), **{name: array for name, array in merged.items() if array is not None})

    def set_value(self, index, name, place, value):
        array = self.episodes[index][name].copy()
        array[place] = value
        self.change(index, **{name: array})
