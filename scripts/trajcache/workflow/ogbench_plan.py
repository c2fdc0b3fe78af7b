"""The paths, input functions and resources of rules/ogbench.smk."""

import functools
import importlib.util
import math
import re
from pathlib import Path
from typing import Any

from trajcache.errors import TrajcacheError
from trajcache.ogbench import estimates
from trajcache.ogbench.estimates import ROW_BYTES, Workload
from trajcache.ogbench.names import PixelName, array_cache, dataset_cache
from trajcache.ogbench.official import dataset_files, dataset_target, downloads_folder, published_episodes
from trajcache.ogbench.release import subset_path
from trajcache.ogbench.targets import find_source, pixel_target, state_cache, state_target
from trajcache.ogbench.work import PixelWork, Work
from trajcache.versions import SIMULATOR_PACKAGES, Versions
from trajcache.workflow.planner import Planner, stopping_on_errors
from trajcache.workflow.source_plan import SourcePlan

BUDGET_PATTERN = r"\d{1,18}"
BUILD_PATTERN = r"[\w.-]+"

_BUDGET, _BUILD, _STEM = "{budget}", "{build}", "{stem}"
# With room to spare: a core's seconds for a frame, and for each million of its pixels, in software.
_FRAME_SECONDS = {"env": (0.5, 5.0), "fast": (0.0, 5.0)}
_SLOW_DISK_BYTES_PER_MINUTE = 2e9
_ROWS_READ_PER_MINUTE = 250_000


class OgbenchPlan(SourcePlan):
    def __init__(self, planner: Planner, conda_environment: Path) -> None:
        # Jobs learn the dataset and the variant from the build's name.
        planning_only = {"budgets", "datasets", "size", "camera", "first_episodes"}
        super().__init__(planner, "ogbench", planner.config.ogbench_dir, planning_only)
        self._versions = _pinned_versions(conda_environment) if planner.uses_conda else None
        self._folder, self._options = self._config.ogbench_dir, self._config.ogbench
        self._workload = functools.cache(self._workload_of)

        with stopping_on_errors():
            # With a user's release the collect rule is never asked for, and must not match that release's files.
            self._release = find_source(self._config, self._versions)
        self._is_collected = self._release.collection is not None
        self._collected_root = self._release.root if self._is_collected else self._work / "not-collected"
        self.collected_subset = str(subset_path(self._collected_root, 0)).replace("0000.jsonl", f"{_BUDGET}.jsonl")
        self.download = str(downloads_folder(self._config) / "{file}.npz")
        self.state_manifest = str(self._state_work(_BUDGET).manifest)
        self.state = str(state_cache(self._folder, _BUDGET).files[0])
        self.pixels = [str(path) for path in array_cache(self._folder, _STEM).files]
        self.dataset = [str(path) for path in dataset_cache(self._folder, _STEM).files]
        work = self._pixel_work(_BUILD)
        self.pack = {"plan": str(work.plan), "states": str(work.states), "meta": str(work.meta)}
        self.pixel_manifest = str(work.manifest)
        self.receipt = str(work.receipt("{part}", "{parts}"))

    def caches(self, *budgets: int) -> list[str]:
        caches = [state_cache(self._folder, f"{budget:04d}") for budget in budgets]
        caches += [PixelName.of_budget(budget, self._options).cache(self._folder) for budget in budgets]
        return [str(path) for cache in caches for path in cache.files]

    def datasets(self) -> list[str]:
        names = [PixelName.of_dataset(dataset, self._options) for dataset in self._options.datasets]
        return [str(path) for name in names for path in name.cache(self._folder).files]

    def only_datasets(self, wildcards: Any) -> list[str]:
        if not self._options.datasets:
            self._planner.say("No OGBench dataset is configured: set ogbench.datasets, such as [scene-play-v0].")
        return self.datasets()

    def episodes(self, wildcards: Any) -> list[str]:
        """A user's release is no input: the sidecar, not a date, tells whether it has changed."""
        return self._collected(int(wildcards.budget))

    def pixel_episodes(self, wildcards: Any) -> list[str]:
        name = PixelName.from_build(wildcards.build)
        if name.budget is not None:
            return self._collected(name.budget)
        return [str(file.path) for file in dataset_files(self._config, name) if file.url]

    def wanted_states(self, wildcards: Any) -> str:
        """Snakemake asks for a last job's input only if its cache is wanted, so the cache is planned then."""
        work = self._state_work(wildcards.budget)
        if self._is_undecided(work):
            with stopping_on_errors():
                target = state_target(self._config, int(wildcards.budget), self._versions)
                if wildcards.budget != f"{target.budget:04d}":
                    raise TrajcacheError(
                        f"budget {target.budget} is not written b{wildcards.budget}. Ask for: {target.cache}"
                    )
                if self._planner.request(target, work.manifest):
                    self._expect_states(target.budget)
            self._say_if_collected()
        return str(work.manifest)

    def wanted_pixels(self, wildcards: Any) -> str:
        with stopping_on_errors():
            name = PixelName.from_stem(wildcards.stem)
            if name.stem != wildcards.stem:
                raise TrajcacheError(f"no cache is named {wildcards.stem}. Ask for: {name.cache(self._folder)}")
            work = self._pixel_work(name.build)
            if self._is_undecided(work):
                target = (pixel_target if name.budget else dataset_target)(self._config, name, self._versions)
                if self._planner.request(target, work.plan):
                    self._expect_pixels(name)
                self._say_if_settings_differ(name)
                if name.budget:
                    self._say_if_collected()
        return str(work.manifest)

    def receipts(self, wildcards: Any) -> list[str]:
        parts = estimates.part_count(self._config, PixelName.from_build(wildcards.build))
        return [str(self._pixel_work(wildcards.build).receipt(part, parts)) for part in range(1, parts + 1)]

    def if_gpu(self, wildcards: Any) -> list[str]:
        """An input that only jobs which draw on a GPU have: a profile can read a job's inputs, but not the config.

        Without CUDA the fast renderer draws on the CPU, and gets a card only if it is to match that card's pixels.
        """
        options = self._options
        renders_here = not options.python and not self._planner.uses_conda
        has_cuda = options.require_gpu is None and renders_here and importlib.util.find_spec("numba_cuda")
        uses_gpu = options.renderer == "env" or options.require_gpu or has_cuda
        return [str(self._pixel_work(wildcards.build).plan)] if uses_gpu else []

    def states_minutes(self, wildcards: Any, attempt: int) -> int:
        return attempt * _reading_minutes(self._workload(f"b{wildcards.budget}"))

    def check_minutes(self, wildcards: Any, attempt: int) -> int:
        # A file is read to its end, for its checksums, however few episodes are taken.
        whole = PixelName(PixelName.from_build(wildcards.build).base)
        return attempt * _reading_minutes(self._workload(whole.build))

    def render_minutes(self, wildcards: Any, threads: int, attempt: int) -> int:
        workload, (fixed, by_size) = self._workload(wildcards.build), _FRAME_SECONDS[self._options.renderer]
        episodes = math.ceil(workload.episodes / int(wildcards.parts) / threads)
        seconds = episodes * workload.rows / workload.episodes * (fixed + by_size * workload.pixels / 1e6)
        return attempt * (10 + int(seconds / 60))

    def assemble_minutes(self, wildcards: Any, attempt: int) -> int:
        return attempt * (10 + int(4 * self._workload(wildcards.build).frame_bytes / _SLOW_DISK_BYTES_PER_MINUTE))

    def states_memory(self, wildcards: Any, attempt: int) -> int:
        return attempt * (1000 + int(wildcards.budget) // 1000)

    def check_memory(self, wildcards: Any, attempt: int) -> int:
        return attempt * 500 + self.assemble_memory(wildcards, attempt)

    def assemble_memory(self, wildcards: Any, attempt: int) -> int:
        """Nothing grows but the list of episodes."""
        return attempt * (1000 + self._workload(wildcards.build).episodes // 500)

    def render_memory(self, wildcards: Any, threads: int, attempt: int) -> int:
        workload = self._workload(wildcards.build)
        return attempt * (threads * (1500 + workload.pixels // 2500) + workload.episodes // 1000)

    def _workload_of(self, build: str) -> Workload:
        return estimates.pixel_workload(self._config, self._release, PixelName.from_build(build))

    def _expect_states(self, budget: int) -> None:
        self._planner.expect(self._folder, self._workload(f"b{budget:04d}").rows * ROW_BYTES // 2, 3)
        self._expect_collection(budget)

    def _expect_pixels(self, name: PixelName) -> None:
        workload = self._workload(name.build)
        copies = 1 if name.is_dataset_file else 2
        self._planner.expect(self._folder, copies * workload.frame_bytes + workload.rows * ROW_BYTES, 5)
        self._planner.expect(self._config.pieces_dir, workload.frame_bytes, workload.episodes)
        self._planner.expect(
            self._work, 2 * workload.rows * ROW_BYTES, 6 + 2 * estimates.part_count(self._config, name)
        )
        if name.budget:
            self._expect_collection(name.budget)
            return
        for file in dataset_files(self._config, name):
            if file.url and not file.path.exists() and self._is_undecided(file.path):
                self._planner.expect(
                    file.path.parent, estimates.download_bytes(name, published_episodes(name, file)), 1
                )

    def _expect_collection(self, budget: int) -> None:
        subset = subset_path(self._collected_root, budget)
        if self._is_collected and not subset.exists() and self._is_undecided(subset):
            self._planner.expect(self._collected_root, budget * estimates.EPISODE_ROWS * ROW_BYTES, budget + 1)

    def _say_if_collected(self) -> None:
        if self._is_collected:
            self._planner.say(self._release.notice)

    def _say_if_settings_differ(self, name: PixelName) -> None:
        options, variant = self._options, name.variant
        pairs: list[tuple[object, object]] = [(options.size, variant.size), (options.camera, variant.camera)]
        pairs += [] if name.budget else [(options.first_episodes, variant.first_episodes)]
        if any(setting not in (None, named) for setting, named in pairs):
            self._planner.say(
                f"{name.cache(self._folder).files[0]} is built as its path says. ogbench.size, camera and "
                "first_episodes choose the paths of the targets ogbench and ogbench_datasets."
            )

    def _collected(self, budget: int) -> list[str]:
        return [str(subset_path(self._collected_root, budget))] if self._is_collected else []

    def _state_work(self, budget: str) -> Work:
        return Work(self._work / f"cube_state_b{budget}")

    def _pixel_work(self, build: str) -> PixelWork:
        return PixelWork(self._work / f"pix_{build}")


def _reading_minutes(workload: Workload) -> int:
    return 15 + workload.rows // _ROWS_READ_PER_MINUTE


def _pinned_versions(conda_environment: Path) -> Versions:
    pins = dict(re.findall(r"^\s*- ([\w-]+)==([\w.]+)", conda_environment.read_text(), re.MULTILINE))
    return {name: pins[name] for name in SIMULATOR_PACKAGES}
