"""Goal-conditioned samples from any of OGBench's caches."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trajcache.load.epoch import Rows
from trajcache.load.memory import Recycler
from trajcache.load.reader import Batch, PathLike, Reader, Stamp, chosen_keys, damaged, existing
from trajcache.store.mapped import map_arrays

_PIXEL_ENDINGS = ("_frames.npy", "_goals.npy", "_meta.npz")
_DERIVED = ("goal", "next_observation", "reward", "terminated", "truncated", "traj_id")


class OgbenchSamples(Reader):
    """One row a transition, whose goal is its episode's final state. The step that reaches the goal is terminal.

    `path` is a state cache, any file of a pixel cache, or a dataset in OGBench's own layout.
    """

    def __init__(self, path: PathLike, keys: Sequence[str] = ("observation", "goal", "action")) -> None:
        self.path = existing(path)
        stem, is_pixels = re.subn(f"({'|'.join(map(re.escape, _PIXEL_ENDINGS))})$", "", str(self.path))
        files = [existing(stem + ending) for ending in _PIXEL_ENDINGS] if is_pixels else [self.path]
        self._stamps = [Stamp.of(file) for file in files]
        self._open()
        self.keys = chosen_keys(keys, [*self._arrays, *_DERIVED], self.path)

    def _open(self) -> None:
        with contextlib.ExitStack() as stack:
            for stamp in self._stamps:
                stack.enter_context(stamp.reading())
            arrays = _named_arrays([stamp.path for stamp in self._stamps])
        has_final_rows = "terminals" in arrays
        needed = {"observation", "action", *(() if has_final_rows else ("goal", "traj_id"))}
        if missing := sorted(needed - arrays.keys()):
            raise damaged(self.path, f"it has no array {missing[0]!r}")
        if len({array.shape[:1] for array in arrays.values()}) > 1:
            raise damaged(self.path, "its arrays differ in length")
        if has_final_rows:
            if not arrays["terminals"][-1:].all():
                raise damaged(self.path, "its last episode has no end")
            finals = np.flatnonzero(arrays.pop("terminals"))
            self._goals, self._goal_rows = arrays["observation"], finals
            self._ends, self._ids = finals - np.arange(len(finals)), np.arange(len(finals), dtype=np.int32)
        else:
            ids = arrays.pop("traj_id")
            lasts = np.flatnonzero(np.append(ids[1:] != ids[:-1], True)[: len(ids)])
            # One row for each episode's goal: the rest of that file need never be in memory.
            self._goals, self._goal_rows = arrays.pop("goal"), lasts
            self._ends, self._ids = lasts + 1, ids[lasts]
        self._arrays, self._has_final_rows, self._memory = arrays, has_final_rows, Recycler()

    def __getstate__(self) -> dict[str, Any]:
        return {"path": self.path, "keys": self.keys, "_stamps": self._stamps}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open()

    def __len__(self) -> int:
        return int(self._ends[-1]) if len(self._ends) else 0

    def gather(self, rows: Rows, keys: Sequence[str]) -> Batch:
        episodes = np.searchsorted(self._ends, rows, side="right")
        stored = rows + episodes if self._has_final_rows else rows
        is_last, take = rows + 1 == self._ends[episodes], self._memory.take

        def column(key: str) -> Any:
            match key:
                case "goal":
                    return take(self._goals, self._goal_rows[episodes])
                case "next_observation":
                    following = take(self._arrays["observation"], stored + ~is_last)
                    following[is_last] = self._goals[self._goal_rows[episodes[is_last]]]
                    return following
                case "reward":
                    return np.where(is_last, np.float32(0), np.float32(-1))
                case "terminated":
                    return is_last
                case "truncated":
                    return np.zeros_like(is_last)
                case "traj_id":
                    return take(self._ids, episodes)
            return take(self._arrays[key], stored)

        return {key: column(key) for key in keys}


def _named_arrays(files: Sequence[Path]) -> Batch:
    if len(files) > 1:
        frames, goals, meta = map(map_arrays, files)
        return {"observation": frames[""], "goal": goals[""], **meta}
    singular = {"observations": "observation", "actions": "action"}
    return {singular.get(name, name): array for name, array in map_arrays(files[0]).items()}
