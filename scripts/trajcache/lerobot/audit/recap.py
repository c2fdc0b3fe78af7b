"""Findings in a RECAP returns sidecar, read as RLinf's value loader reads it.

That loader sorts an episode's entries by frame_index, and then takes a row's return by position.
"""

import collections
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from trajcache.config.lerobot import LerobotDataset
from trajcache.lerobot.audit.findings import Findings, sentence
from trajcache.lerobot.audit.layout import Layout, Run
from trajcache.lerobot.info import DamagedFileError, reading
from trajcache.lerobot.parquet import Columns, joined, open_table, read_runs
from trajcache.lerobot.ranges import where
from trajcache.lerobot.targets import returns_name

_COLUMNS = ("episode_index", "frame_index", "return", "reward")
_COMPUTE = "Compute the sidecar with `trajcache lerobot-returns` or the returns target, and copy it to meta/."


def check_returns(root: Path, settings: LerobotDataset, layout: Layout, findings: Findings) -> None:
    file = f"meta/{returns_name(settings.tag or '')}"
    if not os.path.lexists(root / file):
        others = ", ".join(sorted(path.name for path in root.glob("meta/returns*.parquet"))) or "none"
        findings.add("returns_missing", file, f"There is no sidecar for this tag (meta/ has: {others}).", _COMPUTE)
        return
    check, unseen = _Check(file, settings, findings), dict(layout.homes)
    try:
        for episode, entries in _episodes(root, file):
            if run := unseen.pop(episode, None):
                check.episode(run, entries)
            elif len(layout.homes) == sum(map(len, layout.runs.values())):
                message = f"It has episode {episode}, which the dataset lacks: it may have been made for another."
                findings.add("returns_surplus", file, message, _COMPUTE, severity="warning")
    except DamagedFileError as error:
        findings.will_last &= not error.is_passing
        findings.add("returns_unreadable", file, sentence(error.cause), _COMPUTE)
        return
    for run in unseen.values():
        check.add("returns_coverage", f"It lacks episode {run.episode}.", run)
    check.report_range()


def _episodes(root: Path, file: str) -> Iterator[tuple[int, Columns]]:
    """Each episode's entries, as soon as the last of them has been read."""
    with reading(root, file) as path:
        table = open_table(path)
        if missing := [name for name in _COLUMNS if name not in table.schema_arrow.names]:
            raise KeyError(missing[0])
        runs = collections.Counter(episode for episode, _ in read_runs(table, _COLUMNS[:1]))
        waiting = collections.defaultdict(list)
        for episode, run in read_runs(table, _COLUMNS):
            waiting[episode].append({name: values.astype(np.float64) for name, values in run.items()})
            if len(waiting[episode]) == runs[episode]:
                yield episode, joined(waiting.pop(episode))


class _Check:
    def __init__(self, file: str, settings: LerobotDataset, findings: Findings) -> None:
        self._file, self._settings, self._findings = file, settings, findings
        self._lowest, self._highest = np.inf, -np.inf
        self._outside: list[tuple[Run, Any]] = []

    def add(self, code: str, message: str, run: Run, rows: Any = None, fix: str = _COMPUTE) -> None:
        rows = run.rows if rows is None else rows
        self._findings.add(code, self._file, message, fix, episodes=[run.episode], rows=rows)

    def episode(self, run: Run, entries: Columns) -> None:
        order = np.argsort(entries["frame_index"], kind="stable")
        frames, returns, rewards = (entries[name][order] for name in _COLUMNS[1:])
        rows, name = run.stop - run.start, f"episode {run.episode}"
        if len(frames) != rows or (frames != np.arange(rows)).any():
            message = (
                f"It has {len(frames)} entries for the {rows} rows of {name}, with frame_index from {frames[0]:g} to "
                f"{frames[-1]:g}. The loader needs each frame exactly once, and takes a return by its position."
            )
            self.add("returns_coverage", message, run)
            return
        if (np.diff(order) < 0).any():
            message = f"The entries of {name} are not in the order of frame_index. RLinf sorts them; others may not."
            self._findings.add(
                "returns_order", self._file, message, _COMPUTE, severity="warning", episodes=[run.episode]
            )
        self._check_values(run, returns, rewards)
        finite = returns[np.isfinite(returns)]
        self._lowest, self._highest = finite.min(initial=self._lowest), finite.max(initial=self._highest)
        low, high = self._settings.return_min, self._settings.return_max
        with np.errstate(invalid="ignore"):
            is_outside = returns < (-np.inf if low is None else np.float32(low))
            is_outside |= returns > (np.inf if high is None else np.float32(high))
        if outside := where(is_outside, run.start):
            self._outside.append((run, outside))

    def _check_values(self, run: Run, returns: Any, rewards: Any) -> None:
        gamma, failure, name = self._settings.gamma, self._settings.failure_reward, f"episode {run.episode}"
        with np.errstate(invalid="ignore"):
            expected = rewards + gamma * np.append(returns[1:], 0)
            is_wrong = ~(np.abs(returns - expected) <= 1e-6 * (1 + np.abs(returns)))
        if is_wrong.any():
            # Errors add up backwards, so the whole sum decides which rows are wrong.
            frame, total = int(np.flatnonzero(is_wrong)[-1]), 0.0
            for step, reward in reversed(list(enumerate(rewards.tolist()))):
                expected[step] = total = reward + gamma * total
            with np.errstate(invalid="ignore"):
                is_wrong = ~(np.abs(returns - expected) <= 1e-4 * (1 + np.abs(expected)))
            is_wrong[frame] = True
            message = (
                f"Frame {frame} of {name} has the return {returns[frame]:g}, and its rewards with gamma {gamma:g} "
                f"give {expected[frame]:g}."
            )
            self.add("returns_wrong", message, run, where(is_wrong, run.start), f"Correct gamma, or: {_COMPUTE}")
        is_success = self._settings.type == "sft" or run.scan.get("is_success", self._settings.type is None)
        if self._settings.type == "rollout" and run.scan and "is_success" not in run.scan:
            message = "The table has no is_success, which tells a rollout's outcome."
            self._findings.add("column_missing", run.file, message, "Add it, or set type to sft.", cause="is_success")
        elif run.scan and np.isfinite(last := rewards[-1]):
            wanted = 0.0 if is_success else failure
            if (last == 0) if wanted is None else last != np.float32(wanted):
                message = f"The last reward of {name} is {last:g}, and it {'succeeded' if is_success else 'failed'}."
                self.add("reward_wrong", message, run, fix=f"Correct type and failure_reward, or: {_COMPUTE}")
        if (rewards[:-1] != -1).any():
            message = f"The rewards of {name} are not -1 a step, as RECAP's are."
            fix = "Nothing, if the rewards are your own design."
            self._findings.add("reward_unusual", self._file, message, fix, severity="warning", episodes=[run.episode])

    def report_range(self) -> None:
        message = (
            f"Returns run from {self._lowest:g} to {self._highest:g}, beyond return_min and return_max, so the value "
            "targets leave their range."
        )
        fix = f"Set return_min to {self._lowest:.9g} or less, and return_max to {self._highest:.9g} or more."
        for run, rows in self._outside:
            self.add("returns_out_of_range", message, run, rows, fix)
