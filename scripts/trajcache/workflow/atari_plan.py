"""The paths, input functions and resources of rules/atari.smk.

A file that is asked for by name has jobs of its own. Snakemake would take a minute to plan those for 23,000 shards, so
the named targets ask for batches of the shards that are not up to date, and a batch's jobs declare no HDF5 file.
"""

import atexit
import contextlib
import functools
import json
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trajcache.atari.shards import (
    GAMES,
    SAMPLE,
    SHARD_PATTERN,
    games_named,
    parse_shard,
    sample_shard,
    selected_runs,
)
from trajcache.atari.steps import no_terminal_warning
from trajcache.atari.targets import MAX_WORKERS, Target, find_source, shard_cache, target_of
from trajcache.errors import TrajcacheError
from trajcache.store.provenance import Cache
from trajcache.workflow.planner import Planner, stopping_on_errors
from trajcache.workflow.source_plan import SourcePlan

# Batches are small, for the sake of a cluster and of the disk, as far as that keeps their number down.
_SMALLEST_BATCH, _MOST_BATCHES = 5, 230
#: When downloads are dropped, a batch's download waits until no more than this many batches are on the disk with it.
_BATCHES_ON_DISK = 4

# Estimates: the games differ by a factor of six.
_TRANSITIONS_SHARD_BYTES, _EPISODES_SHARD_BYTES, _SAMPLE_BYTES_A_ROW = 2_000_000_000, 500_000_000, 4000
_HDF5_SHARE = 0.4
_FILES_A_SHARD = 3
_SHARD_BYTES_A_MINUTE = 400_000_000


class _Range(Cache):
    def __str__(self) -> str:
        first, last = self.files[0], self.files[-1]
        return str(first) if first == last else f"{len(self.files)} files, {first} to {last.name}"


@dataclass
class _Batch:
    targets: list[Target]
    #: The receipt of the batch that must be converted before this one is downloaded.
    waits_for: list[str]
    is_planned: bool = False

    @property
    def cache(self) -> Cache:
        return _Range(tuple(target.cache.files[0] for target in self.targets), self.targets[0].cache.sidecar)

    def is_current(self, *, read_only: bool = False) -> bool:
        return self.is_planned and all(target.is_current(read_only=read_only) for target in self.targets)


class AtariPlan(SourcePlan):
    def __init__(self, planner: Planner, workflow: Any) -> None:
        super().__init__(planner, "atari", planner.config.atari_dir, planning_only={"games", "runs", "shards"})
        self._workflow = workflow
        self._batches: dict[str, _Batch] = {}
        self._receipts: list[str] = []
        self._inputs: dict[str, list[str]] = {}

        self.games = GAMES
        self.wildcards = {"shard": SHARD_PATTERN, "size": r"\d+", "game": "[A-Za-z]+"}
        self.threads = min(planner.all_cores(), MAX_WORKERS)
        self.file = str(shard_cache(self._config.atari_dir, "{shard}").files[0])
        self.downloaded, self.manifest = (self._step("{shard}", step) for step in ("downloaded", "manifest.json"))
        self.batch_list, self.batch_receipt = (self._step("{shard}+{size}", step) for step in ("list.json", "receipt"))
        self.played = str(target_of(self._config, sample_shard("{game}")).own_file)

    def selection(self, game: str | None = None) -> Callable[[Any], list[str]]:
        """The input function of the target for one game, or for the config's games."""

        def inputs(wildcards: Any) -> list[str]:
            with stopping_on_errors():
                paths = [path for name in ([game] if game else self._games) for path in self._plan_game(name)]
            if not paths:
                self._planner.say("No Atari shard is selected: atari.games, atari.runs or atari.shards is empty.")
            return paths

        return inputs

    def samples(self, wildcards: Any) -> list[str]:
        with stopping_on_errors():
            return [self.file.format(shard=sample_shard(game)) for game in self._games]

    def wanted(self, wildcards: Any) -> str:
        """Snakemake asks for the last job's input only if its file is wanted, so the file is planned then."""
        manifest = self._step(wildcards.shard, "manifest.json")
        if self._is_undecided(manifest):
            with stopping_on_errors():
                target = self._target(wildcards)
                download = self._step(wildcards.shard, "downloaded")
                first_output = Path(download if download in self.shard_file(wildcards) else manifest)
                if self._planner.request(target, first_output):
                    self._expect([target])
        return manifest

    def shard_file(self, wildcards: Any) -> list[str]:
        """A shard that is on the disk is no input: the sidecar, not a date, tells whether it has changed."""
        with stopping_on_errors():
            target = self._target(wildcards)
        if not self._planner.decides or target.find_file():
            return []
        if target.shard.layout == SAMPLE:
            return [str(target.own_file)]
        return [self._step(wildcards.shard, "downloaded")] if target.url else []

    def earlier_batch(self, wildcards: Any) -> list[str]:
        return self._batch(wildcards).waits_for

    def batch_shards(self, wildcards: Any, input: Any) -> str:
        shards = [target.shard.number for target in self._batch(wildcards).targets]
        return json.dumps({"shards": shards, "force": self._forces_batches})

    def memory_mb(self, wildcards: Any, threads: int, attempt: int) -> int:
        """An episode is held whole, in up to four copies."""
        return attempt * ((1300 if self._target(wildcards).shard.has_episodes else 300) + 60 * threads)

    def minutes(self, wildcards: Any, attempt: int) -> int:
        """Enough for one slow core. A batch's shards are taken to be like its first."""
        size = int(wildcards.get("size", 1)) * self._shard_bytes(self._target(wildcards))
        return attempt * (10 + size // _SHARD_BYTES_A_MINUTE)

    @functools.cached_property
    def _forces_batches(self) -> bool:
        settings = self._workflow.dag_settings
        return bool(settings.forceall or "convert_atari_batch" in settings.forcerun)

    @functools.cached_property
    def _games(self) -> list[str]:
        return games_named(self._config.atari.games)

    def _plan_game(self, game: str) -> list[str]:
        if game in self._inputs or not self._planner.decides:
            return self._inputs.get(game, [])
        settings, out_dir = self._config.atari, self._config.atari_dir
        source, runs = find_source(self._config, settings.layout), list(selected_runs(settings, [game]))
        size = max(_SMALLEST_BATCH, math.ceil(sum(map(len, runs)) * len(self._games) / _MOST_BATCHES))
        inputs, current, is_dry_run = [], list[Target](), self._workflow.output_settings.dryrun
        for run in runs:
            outdated: list[Target] = []
            for target in (Target(shard, source, out_dir) for shard in run):
                is_current = target.is_current(read_only=is_dry_run) and not self._forces_batches
                (current if is_current else outdated).append(target)
            inputs += [self._add_batch(outdated[start : start + size]) for start in range(0, len(outdated), size)]
        if current:
            self._planner.say(f"Up to date: {len(current)} of the selected files in {current[0].cache.sidecar.parent}")
            # Snakemake would run a rule that has no input, rather than say that there is nothing to do.
            inputs.append(str(current[0].cache.sidecar))
        self._inputs[game] = inputs
        return inputs

    def _add_batch(self, targets: list[Target]) -> str:
        name = f"{targets[0].shard}+{len(targets)}"
        drops = targets[0].source.url and not self._config.atari.keep_downloads
        waits_for = self._receipts[-_BATCHES_ON_DISK:][:1] if drops and len(self._receipts) >= _BATCHES_ON_DISK else []
        if not self._batches and not self._workflow.output_settings.dryrun:
            atexit.register(self._warn_of_no_terminals)
        batch = self._batches[name] = _Batch(targets, waits_for)
        self._planner.request(batch, Path(self._step(name, "list.json")))
        batch.is_planned = True
        self._expect(targets, adds_downloads=not waits_for)
        self._receipts.append(self._step(name, "receipt"))
        return self._receipts[-1]

    def _warn_of_no_terminals(self) -> None:
        """On a cluster a batch's own warning is only in its log. A run that fails may have built files too."""
        files = []
        for target in (target for batch in self._batches.values() for target in batch.targets):
            with contextlib.suppress(OSError, ValueError, KeyError):
                if not target.details()["terminals"]:
                    files.append(target.cache)
        if files:
            print(no_terminal_warning(files), file=sys.stderr)

    def _batch(self, wildcards: Any) -> _Batch:
        with stopping_on_errors():
            if batch := self._batches.get(f"{wildcards.shard}+{wildcards.get('size')}"):
                return batch
            raise TrajcacheError("a batch cannot be asked for by name. Ask for the target atari, or for an HDF5 file.")

    def _expect(self, targets: Sequence[Target], *, adds_downloads: bool = True) -> None:
        size = self._shard_bytes(targets[0])
        self._planner.expect(
            self._config.atari_dir, int(len(targets) * size * _HDF5_SHARE), len(targets) * _FILES_A_SHARD
        )
        if adds_downloads and (missing := sum(not target.find_file() for target in targets)):
            self._planner.expect(targets[0].source.folder, missing * size, missing)

    def _shard_bytes(self, target: Target) -> int:
        if path := target.find_file():
            return Path(path).stat().st_size
        if target.shard.layout == SAMPLE:
            return self._config.atari.sample_transitions * _SAMPLE_BYTES_A_ROW
        return _EPISODES_SHARD_BYTES if target.shard.has_episodes else _TRANSITIONS_SHARD_BYTES

    def _target(self, wildcards: Any) -> Target:
        shard = parse_shard(wildcards.shard)
        target = target_of(self._config, shard)
        if str(shard) != wildcards.shard:
            raise TrajcacheError(f"{self.file.format(shard=wildcards.shard)} is misspelt. Ask for: {target.cache}")
        return target

    def _step(self, name: str, step: str) -> str:
        return f"{self._work}/atari/{name}/{step}"
