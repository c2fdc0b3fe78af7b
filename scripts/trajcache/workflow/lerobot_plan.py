"""The paths and input functions of rules/lerobot.smk."""

import functools
from pathlib import Path
from typing import Any

from trajcache.errors import TrajcacheError
from trajcache.lerobot import targets
from trajcache.lerobot.audit.report import read_audit
from trajcache.lerobot.returns import built_returns
from trajcache.workflow.planner import Planner, stopping_on_errors
from trajcache.workflow.source_plan import SourcePlan

NAME_PATTERN = r"[^/]+"
RETURNS_PATTERN = r"returns(_[^/]+)?\.parquet"

_NAME, _RETURNS = "{lerobot_dataset}", "{returns_file}"
# A core decodes some 300 MB of AV1 a minute. This allows for video that is compressed ten times as much.
_BYTES_A_MINUTE = 20_000_000
_RESULT_BYTES = 4096


class LerobotPlan(SourcePlan):
    def __init__(self, planner: Planner, workflow: Any) -> None:
        super().__init__(planner, "lerobot", planner.config.lerobot_dir)
        self._folder, self._datasets = self._config.lerobot_dir, self._config.lerobot.datasets
        self._workflow = workflow
        self._listing = functools.cache(targets.list_files)
        self.audit = str(targets.audit_cache(self._folder, _NAME))
        self.gate = str(targets.gate_cache(self._folder, _NAME))
        self.probe = str(targets.probe_cache(self._folder, _NAME))
        self.returns = str(targets.returns_cache(self._folder, _NAME, _RETURNS))
        self.audit_manifest = str(self._manifest(_NAME, "audit"))
        self.returns_manifest = str(self._manifest(_NAME, _RETURNS))

    def everything(self, _: Any) -> list[str]:
        if not self._datasets:
            self._planner.say(
                "lerobot.datasets is empty. Add to the config: lerobot: {datasets: {NAME: {path: FOLDER}}}"
            )
        return [*self._audits_and_returns(), *(str(targets.gate_cache(self._folder, name)) for name in self._datasets)]

    def wanted_audit(self, wildcards: Any) -> str:
        manifest = self._manifest(wildcards.lerobot_dataset, "audit")
        if self._is_undecided(manifest):
            with stopping_on_errors():
                target = targets.audit_target(self._config, wildcards.lerobot_dataset)
                if self._planner.request(target, manifest):
                    files = self._listing(target.dataset.path).files
                    self._planner.expect(self._config.pieces_dir, files * _RESULT_BYTES, files)
                    self._planner.expect(self._folder, 2 * _RESULT_BYTES, 2)
                else:
                    self._planner.say(read_audit(target.cache.files[0]).summary())
        return str(manifest)

    def wanted_gate(self, wildcards: Any) -> str:
        name = wildcards.lerobot_dataset
        gate = targets.gate_cache(self._folder, name)
        if self._is_undecided(gate):
            with stopping_on_errors():
                gate.inspect(read_only=True)  # Snakemake would delete a file that is not ours.
        return str(targets.audit_cache(self._folder, name))

    def before_gates(self, _: Any) -> list[str]:
        """A gate that fails ends the run, so under the target `lerobot` all other work comes first."""
        return self._audits_and_returns() if "lerobot" in self._workflow.dag_settings.targets else []

    def wanted_returns(self, wildcards: Any) -> str:
        manifest = self._manifest(wildcards.lerobot_dataset, wildcards.returns_file)
        if self._is_undecided(manifest):
            with stopping_on_errors():
                target = targets.returns_target(self._config, wildcards.lerobot_dataset)
                if target.cache.files[0].name != wildcards.returns_file:
                    raise TrajcacheError(
                        f"the dataset's tag is {target.dataset.tag!r}. Change it, or ask for {target.cache}"
                    )
                if self._planner.request(target, manifest):
                    self._planner.expect(self._folder, self._table_bytes(wildcards) // 100, 2)
                else:
                    self._planner.say(built_returns(target).summary())
        return str(manifest)

    def wanted_probe(self, wildcards: Any) -> list[str]:
        with stopping_on_errors():
            target = targets.probe_target(self._config, wildcards.lerobot_dataset)
            if self._is_undecided(target.cache) and self._planner.request(target, target.cache.files[0]):
                self._planner.expect(self._folder, 2 * _RESULT_BYTES, 2)
        audit = targets.audit_cache(self._folder, wildcards.lerobot_dataset)
        return [str(audit)] if target.dataset.probe.rows == "audit" else []

    def audit_megabytes(self, wildcards: Any, threads: int, attempt: int) -> int:
        """Each file leaves a few kilobytes in memory, and each episode's rows a few more."""
        files = self._sizes(wildcards).files
        return attempt * (700 + 400 * threads + files // 100 + self._table_bytes(wildcards) // 50_000_000)

    def audit_minutes(self, wildcards: Any, threads: int, attempt: int) -> int:
        listing = self._sizes(wildcards)
        return attempt * (10 + (listing.bytes // _BYTES_A_MINUTE + listing.files // 500) // threads)

    def table_minutes(self, wildcards: Any, attempt: int) -> int:
        return attempt * (10 + self._table_bytes(wildcards) // 500_000_000 + self._sizes(wildcards).files // 2000)

    def probe_threads(self, wildcards: Any) -> int:
        dataset = self._datasets.get(wildcards.lerobot_dataset)
        return max(dataset.probe.workers, 1) if dataset else 1

    def probe_megabytes(self, wildcards: Any, attempt: int) -> int:
        return attempt * (2000 + 1500 * self.probe_threads(wildcards))

    def probe_minutes(self, wildcards: Any, attempt: int) -> int:
        """The loader first copies the tables into a cache of its own. All rows may be bad, and each is then read."""
        dataset = self._datasets.get(wildcards.lerobot_dataset)
        if dataset and dataset.probe.rows == "shuffled":
            samples = len(dataset.probe.seeds) * dataset.probe.samples_per_seed
            return self.table_minutes(wildcards, attempt) + attempt * samples // 100
        return self.table_minutes(wildcards, attempt) + self.audit_minutes(wildcards, 1, attempt)

    def _sizes(self, wildcards: Any, *only: str) -> targets.Listing:
        dataset = self._datasets.get(wildcards.lerobot_dataset)
        return self._listing(dataset.path, *([only] if only else [])) if dataset else targets.Listing("", 0, 0)

    def _table_bytes(self, wildcards: Any) -> int:
        return self._sizes(wildcards, "data/").bytes

    def _audits_and_returns(self) -> list[str]:
        caches = [targets.audit_cache(self._folder, name) for name in self._datasets]
        tagged = [name for name, dataset in self._datasets.items() if dataset.tag is not None]
        return [*map(str, caches), *(str(targets.returns_target(self._config, name).cache) for name in tagged)]

    def _manifest(self, name: str, kind: str) -> Path:
        return self._work / "lerobot" / f"{name}.d" / kind / "manifest.json"
