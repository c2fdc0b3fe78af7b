"""The paths and input functions of rules/ogbench.smk."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from trajcache.errors import TrajcacheError
from trajcache.ogbench.release import subset_path
from trajcache.ogbench.targets import Target, find_source, pixel_cache, pixel_target, state_cache, state_target
from trajcache.ogbench.work import PixelWork, Work, part_count
from trajcache.versions import SIMULATOR_PACKAGES, Versions
from trajcache.workflow.planner import Planner, stopping_on_errors
from trajcache.workflow.source_plan import SourcePlan

BUDGET_PATTERN = r"\d{1,18}"

_BUDGET = "{budget}"


class OgbenchPlan(SourcePlan):
    def __init__(self, planner: Planner, conda_environment: Path) -> None:
        super().__init__(planner, "ogbench", planner.config.ogbench_dir, planning_only={"budgets"})
        self._versions = _pinned_versions(conda_environment) if planner.uses_conda else None

        with stopping_on_errors():
            # With a user's release the collect rule is never asked for, and must not match that release's files.
            source = find_source(self._config, self._versions)
        self._is_collected = source.collection is not None
        self._collected_root = source.root if self._is_collected else self._work / "not-collected"
        self.collected_subset = str(subset_path(self._collected_root, 0)).replace("0000.jsonl", f"{_BUDGET}.jsonl")
        self.state_manifest = str(self._state_work(_BUDGET).manifest)
        self.state = str(state_cache(self._config.ogbench_dir, _BUDGET).files[0])
        self.pixels = [str(path) for path in pixel_cache(self._config.ogbench_dir, _BUDGET).files]
        work = self._pixel_work(_BUDGET)
        self.pack = {"plan": str(work.plan), "qpos": str(work.qpos), "meta": str(work.meta)}
        self.pixel_manifest = str(work.manifest)
        self.receipt = str(work.receipt("{part}", "{parts}"))

    def caches(self, *budgets: int) -> list[str]:
        folder = self._config.ogbench_dir
        caches = [cache(folder, f"{budget:04d}") for budget in budgets for cache in (state_cache, pixel_cache)]
        return [str(path) for cache in caches for path in cache.files]

    def episodes(self, wildcards: Any) -> list[str]:
        """A user's release is no input: the sidecar, not a date, tells whether it has changed."""
        return [str(subset_path(self._collected_root, int(wildcards.budget)))] if self._is_collected else []

    def wanted_states(self, wildcards: Any) -> str:
        work = self._state_work(wildcards.budget)
        self._request(state_target, wildcards.budget, work.manifest)
        return str(work.manifest)

    def wanted_pixels(self, wildcards: Any) -> str:
        work = self._pixel_work(wildcards.budget)
        self._request(pixel_target, wildcards.budget, work.plan)
        return str(work.manifest)

    def receipts(self, wildcards: Any) -> list[str]:
        parts = part_count(self._config, int(wildcards.budget))
        return [str(self._pixel_work(wildcards.budget).receipt(part, parts)) for part in range(1, parts + 1)]

    def render_minutes(self, wildcards: Any, threads: int, attempt: int) -> int:
        """Enough for software rendering: a minute an episode on each core."""
        return attempt * (10 + int(wildcards.budget) // int(wildcards.parts) // threads)

    def _request(self, make_target: Callable[..., Target], budget: str, first_output: Path) -> None:
        """Snakemake asks for a last job's input only if its cache is wanted, so the cache is planned then."""
        if not self._is_undecided(first_output):
            return
        with stopping_on_errors():
            target = make_target(self._config, int(budget), self._versions)
            if budget != f"{target.budget:04d}":
                raise TrajcacheError(f"budget {target.budget} is not written b{budget}. Ask for: {target.cache}")
            self._planner.request(target, first_output)
        if self._is_collected:
            self._planner.say(target.source.notice)

    def _state_work(self, budget: str) -> Work:
        return Work(self._work / f"cube_state_b{budget}")

    def _pixel_work(self, budget: str) -> PixelWork:
        return PixelWork(self._work / f"pix_b{budget}")


def _pinned_versions(conda_environment: Path) -> Versions:
    pins = dict(re.findall(r"^\s*- ([\w-]+)==([\w.]+)", conda_environment.read_text(), re.MULTILINE))
    return {name: pins[name] for name in SIMULATOR_PACKAGES}
