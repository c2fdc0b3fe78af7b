"""A LeRobot dataset, which may be damaged anywhere. Only the files of the sampled episodes are opened."""

import bisect
import collections
import contextlib
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trajcache.errors import TrajcacheError
from trajcache.lerobot.info import DamagedFileError, reading
from trajcache.lerobot.metadata import Episode, read_metadata
from trajcache.lerobot.parquet import open_table, scalars
from trajcache.lerobot.read.episodes import cameras_of
from trajcache.lerobot.read.frames import image_pixels, video_pixels
from trajcache.lerobot.read.tables import TableReader
from trajcache.report.charts import action_ranges, histogram
from trajcache.report.pictures import Strip, tile
from trajcache.report.view import CAMERAS, ROWS, STEPS, View, episodes_for, spread

_EPISODES = 100
_REWARDS = ("next.reward", "reward")
# What OGBench's pixel caches are converted with. It is the same in every row of an episode.
_GOAL = "observation.images.goal"

Frame = NDArray[Any] | None


class Dataset:
    def __init__(self, root: Path) -> None:
        metadata = read_metadata(root, on_damage=lambda error: None)
        self.root, self.info, self.episodes = root, metadata.info, metadata.episodes
        self.cameras = cameras_of(self.info)
        self._ends = list(itertools.accumulate(episode.length for episode in self.episodes))
        self._readers: dict[tuple[str, ...], TableReader] = {}
        self._first_rows, filled = {}, collections.Counter[str]()
        for episode in self.episodes:
            self._first_rows[episode.index] = filled[episode.table]
            filled[episode.table] += episode.length

    def locate(self, row: int) -> tuple[Episode, int] | None:
        """A row's episode, and its step there."""
        if (number := bisect.bisect_right(self._ends, row)) == len(self.episodes):
            return None
        return self.episodes[number], row - self._ends[number] + self.episodes[number].length

    def rows(self, episode: Episode, columns: Sequence[str], start: int, stop: int) -> Any:
        names, first = ("episode_index", *columns), self._first_rows[episode.index]
        reader = self._readers.setdefault(names, TableReader(self.root, names))
        with reading(self.root, episode.table):
            table = reader.read(episode.table, first + start, first + stop)
            if (scalars(table["episode_index"].combine_chunks()) != episode.index).any():
                raise ValueError(f"episode {episode.index} is not where the metadata says")
        return table

    def frame(self, episode: Episode, camera: str, step: int) -> Frame:
        """None if the row gets no frame."""
        span = episode.videos.get(camera)
        with contextlib.suppress(DamagedFileError), reading(self.root, episode.table):
            column = self.rows(episode, ["timestamp" if span else camera], step, step + 1).column(-1)
            if span:
                return self.video_frame(span.file, span.start + float(np.float32(scalars(column.combine_chunks())[0])))
            return image_pixels(column[0].as_py())
        return None

    def video_frame(self, file: str, seconds: float) -> Frame:
        with contextlib.suppress(DamagedFileError), reading(self.root, file) as path:
            ((_, pixels),) = video_pixels(path, np.array([seconds]))
            return pixels
        return None


def view_dataset(dataset: Dataset, healthy: Sequence[int] = ()) -> View:
    """Strips are of the `healthy` episodes, if there are any."""
    lengths = [episode.length for episode in dataset.episodes]
    view = View({"Rows": sum(lengths), "Episodes": len(lengths)})
    view.facts |= {"Frames a second": dataset.info.fps, "Format": dataset.info.version}
    view.histograms.append(histogram("Episode length", lengths))
    _add_strips(view, dataset, set(healthy))
    _add_numbers(view, dataset)
    return view


def _add_strips(view: View, dataset: Dataset, healthy: set[int]) -> None:
    cameras = [camera for camera in dataset.cameras if camera != _GOAL]
    cameras = [cameras[number] for number in view.choose(CAMERAS, len(cameras), "Frames are from {} cameras")]
    episodes = [episode for episode in dataset.episodes if episode.index in healthy or not healthy]
    sentence = f"Frames are from {{}} {'healthy ' * bool(healthy)}episodes"
    for number in view.choose(episodes_for(len(cameras)), len(episodes) * bool(cameras), sentence):
        episode = episodes[number]
        for camera in cameras:
            tiles = [tile(step, dataset.frame(episode, camera, step)) for step in spread(STEPS, episode.length)]
            if _GOAL in dataset.cameras:
                tiles.append(tile("goal", dataset.frame(episode, _GOAL, 0), "goal"))
            note = [camera.rpartition(".")[2], f"{episode.length:,} steps", *(f"“{t}”" for t in episode.tasks[:1])]
            view.strips.append(Strip(f"Episode {episode.index}", ", ".join(note), tiles))


def _add_numbers(view: View, dataset: Dataset) -> None:
    episodes, features = [episode for episode in dataset.episodes if episode.length > 0], dataset.info.features
    wanted = max(1, min(_EPISODES, ROWS * len(episodes) // max(sum(episode.length for episode in episodes), 1)))
    action = next((key for key in ("action", "actions") if key in features), None)
    actions, returns, unread = [], [], []
    for number in view.choose(wanted, len(episodes), "Actions and returns are from {} episodes"):
        episode = episodes[number]
        try:
            with reading(dataset.root, episode.table) as path:
                stored = open_table(path).schema_arrow.names
                rewards = [key for key in _REWARDS if key in stored][:1]
                table = dataset.rows(episode, [*filter(None, [action]), *rewards], 0, episode.length)
                if action:
                    values = np.array(table[action].to_pylist(), np.float64)
                    actions.append(values.reshape(episode.length, *features[action].shape))
                returns += [scalars(table[key].combine_chunks()).sum(dtype=np.float64) for key in rewards]
        except TrajcacheError as error:
            unread.append(error)
    if unread:
        view.warnings.append(f"Actions and returns leave out {len(unread)} of the episodes read. {unread[0]}")
    if returns:
        view.histograms.append(histogram("Return", returns))
    if action and actions:
        view.actions = action_ranges(np.concatenate(actions), _names(features[action].declared.get("names")))


def _names(declared: object) -> list[str]:
    """Datasets hold them as a list, or as one list inside a list or a mapping."""
    items = list(declared.values()) if isinstance(declared, dict) else declared
    if not isinstance(items, list):
        return []
    return _names(items[0]) if len(items) == 1 and isinstance(items[0], list) else list(map(str, items))
