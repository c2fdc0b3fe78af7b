"""Where each episode's rows really are, held against where the metadata puts them.

A row's global index is its position in the tables as the loader joins them. A table that cannot be read counts as
long as the metadata says, so that the rows of the others keep their numbers.
"""

import collections
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trajcache.lerobot.audit.findings import Findings
from trajcache.lerobot.audit.loader import regular_timestamps
from trajcache.lerobot.audit.report import Finding
from trajcache.lerobot.audit.scans import Scan
from trajcache.lerobot.metadata import Episode, Metadata
from trajcache.lerobot.ranges import Ranges

_REWRITE = "Write the metadata again from the tables, or leave these episodes out."


@dataclass(frozen=True, slots=True)
class Run:
    """Consecutive rows of one episode."""

    file: str
    episode: int
    start: int
    stop: int
    #: What the table's scan says of them. Empty if the table cannot be read.
    scan: dict[str, Any]

    @property
    def rows(self) -> Ranges:
        return [[self.start, self.stop]]

    @property
    def offset(self) -> float:
        """The timestamp at which it starts."""
        return float(self.scan.get("offset", 0.0))

    def timestamps(self, fps: float) -> NDArray[np.float64]:
        if "timestamps" in self.scan:
            return np.frombuffer(bytes.fromhex(self.scan["timestamps"]), np.float32).astype(np.float64)
        return regular_timestamps(self.stop - self.start, fps).astype(np.float64)


class Layout:
    def __init__(self, metadata: Metadata, tables: dict[str, Scan]) -> None:
        self._metadata = metadata
        found = {run["episode"] for scan in tables.values() for run in scan.get("runs", ())}
        self._listed = collections.defaultdict(list)
        for episode in metadata.episodes:
            self._listed[episode.table].append(episode)
        #: Each table's first row, and its runs.
        self.starts: dict[str, int] = {}
        self.runs: dict[str, list[Run]] = {}
        self.total = 0
        for file in sorted(tables, key=lambda file: file.split("/")):
            self.starts[file], self.runs[file] = self.total, []
            expected = [{"episode": e.index, "rows": e.length} for e in self._listed[file] if e.index not in found]
            for run in tables[file].get("runs", expected):
                scan, rows = run if "runs" in tables[file] else {}, max(run["rows"], 0)
                self.runs[file].append(Run(file, run["episode"], self.total, self.total + rows, scan))
                self.total += rows
        #: Each episode's rows, unless they are scattered or gone.
        self.homes: dict[int, Run] = {}

    def episodes_in(self, file: str, rows: Ranges | None = None) -> list[int]:
        """Of the whole table, or of some global rows in it. The loader of v2 takes an episode's table whole."""
        if not self._metadata.info.shares_files:
            return [episode.index for episode in self._listed[file]]
        if rows is None:
            return [run.episode for run in self.runs[file]]
        edges = np.ravel(rows)
        # A run is clear of the rows if it lies between one range's stop and the next one's start.
        return [
            run.episode
            for run in self.runs[file]
            if (place := np.searchsorted(edges, run.start, side="right")) % 2
            or (place < len(edges) and edges[place] < run.stop)
        ]

    def rows_of(self, episode: Episode) -> Ranges:
        return self.homes[episode.index].rows if episode.index in self.homes else []

    def check(self, findings: Findings, *, is_listing_whole: bool) -> None:
        by_episode = collections.defaultdict(list)
        for runs in self.runs.values():
            for run in runs:
                by_episode[run.episode].append(run)
        faults, strays = [], []
        for episode in self._metadata.episodes:
            runs = by_episode.pop(episode.index, [])
            if not self._metadata.info.shares_files:
                strays += [run for run in runs if run.file != episode.table]
                runs = [run for run in runs if run.file == episode.table]
            faults += self._check_episode(episode, runs, findings)
        if is_listing_whole:
            faults += [self._stray(run, findings) for runs in (strays, *by_episode.values()) for run in runs]
            if self._metadata.info.shares_files:
                self._check_positions(faults, findings)

    def _check_episode(self, episode: Episode, runs: list[Run], findings: Findings) -> list[Finding]:
        fitting = [run for run in runs if run.stop - run.start == episode.length] if len(runs) > 1 else runs
        if not fitting:
            if not episode.table:
                return []
            message = f"The rows of episode {episode.index} are {'not in one piece' if runs else 'in no table'}."
            fix = "Correct the table's episode_index, or restore the table from a copy."
            rows = [pair for run in runs for pair in run.rows]
            file = runs[0].file if runs else episode.table
            return [findings.add("misplaced_rows", file, message, fix, episodes=[episode.index], rows=rows)]
        home = self.homes[episode.index] = min(fitting, key=lambda run: run.file != episode.table)
        faults = [self._stray(run, findings) for run in runs if run is not home]
        place: dict[str, Any] = {"episodes": [episode.index], "rows": home.rows}
        length, first = home.stop - home.start, home.scan.get("first_index", episode.start)
        if length != episode.length:
            message = f"Episode {episode.index} is listed with {episode.length} rows, and its table has {length}."
            faults.append(findings.add("wrong_length", home.file, message, _REWRITE, **place))
        elif self._metadata.info.shares_files and (episode.start, episode.stop) != (first, first + length):
            message = (
                f"Episode {episode.index} is listed as rows [{episode.start}, {episode.stop}), and its rows have the "
                f"indices [{first}, {first + length}). The loader silently takes action chunks from the listed rows."
            )
            fix = f"Correct dataset_from_index and dataset_to_index. {_REWRITE}"
            faults.append(findings.add("wrong_row_range", episode.listed_in, message, fix, cause="all", **place))
        elif first not in (episode.start, home.start):
            message = (
                f"Its index starts at {first}, not {episode.start}. The loader of v2 does not use it; v3.0's does."
            )
            findings.add("wrong_index", home.file, message, "Number the rows again.", severity="warning", cause="all")
        if (frame := home.scan.get("first_frame_index", 0)) and length == episode.length:
            message = f"The frame_index of episode {episode.index} starts at {frame}, not 0."
            findings.add("wrong_index", home.file, message, "Number its rows from 0.", cause="frame_index", **place)
        if home.file != episode.table and episode.table:
            message = f"Episode {episode.index} is listed in {episode.table}, and is in {home.file}."
            fix = "Correct data/chunk_index and data/file_index: downloads and lerobot's tools go by them."
            findings.add("wrong_table", episode.listed_in, message, fix, severity="warning", episodes=[episode.index])
        return faults

    def _stray(self, run: Run, findings: Findings) -> Finding:
        message = f"Rows from {run.start} have the episode_index {run.episode}, which the metadata does not put there."
        fix = "Correct the table's episode_index. If the table is left over from a recording, move it out of data/."
        episodes = self.episodes_in(run.file, run.rows)
        return findings.add("misplaced_rows", run.file, message, fix, episodes=episodes, rows=run.rows)

    def _check_positions(self, faults: list[Finding], findings: Findings) -> None:
        """Given all episodes, the loader takes an index for a position. Given a list of them, it looks the index up."""
        listed = sum(episode.length for episode in self._metadata.episodes)
        rows = [[self.total, listed]] if listed > self.total and faults else []
        rows += [run.rows[0] for run in self.homes.values() if run.scan.get("first_index", run.start) != run.start]
        if rows and faults:
            faults[0].message += " Unless the loader is given a list of episodes, later rows are out of place too."
            faults[0].rows += rows
        elif rows:
            file = next(run.file for run in self.homes.values() if run.start == rows[0][0])
            message = (
                "Its rows are not at the positions that their index gives. Unless the loader is given a list of "
                "episodes, it silently takes action chunks from other rows."
            )
            fix = "Number the rows from 0 in the order of the tables' names, in the tables and in meta/episodes."
            findings.add("rows_out_of_place", file, message, fix, rows=rows)
