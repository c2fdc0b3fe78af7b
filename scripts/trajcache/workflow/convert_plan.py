"""The paths, input functions and resources of rules/convert.smk."""

import contextlib
import functools
import json
import math
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from snakemake.io import ancient

from trajcache.convert.conversion import MAX_THREADS
from trajcache.convert.names import NAME_PATTERN, conversion_named, split_name
from trajcache.errors import TrajcacheError
from trajcache.lerobot.info import read_info
from trajcache.lerobot.targets import audit_cache, dataset_named
from trajcache.ogbench.estimates import pixel_workload
from trajcache.ogbench.names import PixelName, array_cache
from trajcache.ogbench.targets import find_source
from trajcache.workflow.ogbench_plan import OgbenchPlan
from trajcache.workflow.planner import Planner, stopping_on_errors
from trajcache.workflow.source_plan import SourcePlan

_NAME = "{conversion}"
# Planning opens no episode, so these are for each source's usual data. A zarr store is far larger than a video.
_OUTPUT_FOR_AN_INPUT_BYTE = {"robotwin": 0.5, "ogbench": 0.4, "lerobot": 50}
_BYTES_A_FILE = 40_000_000
# With room to spare, on one core.
_INPUT_BYTES_A_MINUTE = {"robotwin": 40_000_000, "ogbench": 200_000_000, "lerobot": 5_000_000}
_ENCODER_MEGABYTES = 400


class ConvertPlan(SourcePlan):
    def __init__(self, planner: Planner, workflow: Any, ogbench: OgbenchPlan) -> None:
        super().__init__(planner, "convert", planner.config.convert_dir)
        self._workflow, self._ogbench = workflow, ogbench
        # Jobs also need to know where the sources are.
        sections: Any = dict.fromkeys(("cache_dir", "convert", "robotwin", "lerobot"), True) | {"ogbench": {"out_dir"}}
        self._settings = json.dumps(self._config.model_dump(mode="json", include=sections, exclude_defaults=True))
        self._conversion = functools.cache(functools.partial(conversion_named, self._config))
        self._outdated: set[str] = set()
        self.wildcards = {"conversion": NAME_PATTERN}
        self.output = str(self._config.convert_dir / _NAME)
        self.manifest = str(self._manifest(_NAME))
        self.threads = min(planner.all_cores(), MAX_THREADS)

    def wanted(self, wildcards: Any) -> str:
        """Snakemake asks for the last job's input only if its output is wanted, so the output is planned then."""
        name = wildcards.conversion
        if self._is_undecided(name):
            with stopping_on_errors():
                if self._planner.request(self._conversion(name), self._manifest(name)):
                    self._outdated.add(name)
                    size = int(self._input_bytes(name) * _OUTPUT_FOR_AN_INPUT_BYTE[split_name(name)[0]])
                    self._planner.expect(self._config.convert_dir, size, 10 + size // _BYTES_A_FILE)
        return str(self._manifest(name))

    def sources(self, wildcards: Any) -> list[Any]:
        """What other rules make. A user's own data is no input: the sidecar, not a date, tells if it has changed."""
        source, stem = split_name(wildcards.conversion)
        if source == "robotwin":
            return []
        is_pixels = source == "ogbench"
        cache = (
            array_cache(self._config.ogbench_dir, stem) if is_pixels else audit_cache(self._config.lerobot_dir, stem)
        )
        # Snakemake skips even a forced job whose inputs are ancient.
        may_be_forced = self._planner.decides and self._planner.may_be_forced
        if may_be_forced or wildcards.conversion in self._outdated or (is_pixels and self._will_render(stem)):
            return list(map(str, cache.files))
        # Neither a newer copy of the same data nor the loss of its audit changes the output.
        return [ancient(str(path)) for path in cache.files if path.exists()]

    def memory_mb(self, wildcards: Any, threads: int, attempt: int) -> int:
        """Each thread holds an encoder, or else a chunk and up to as much again while it is compressed."""
        source, stem = split_name(wildcards.conversion)
        if source != "lerobot":
            return attempt * (1000 + threads * _ENCODER_MEGABYTES)
        largest = 0
        with contextlib.suppress(TrajcacheError):  # The audit will say what is wrong.
            features = read_info(dataset_named(self._config, stem).path).features.values()
            largest = max((math.prod(feature.shape) for feature in features), default=0)
        return attempt * (1000 + threads * (150 + 2 * self._config.convert.lerobot.chunk_length * largest // 10**6))

    def minutes(self, wildcards: Any, threads: int, attempt: int) -> int:
        rate = _INPUT_BYTES_A_MINUTE[split_name(wildcards.conversion)[0]] * min(threads, 4)
        with stopping_on_errors():
            return attempt * (10 + self._input_bytes(wildcards.conversion) // rate)

    def _input_bytes(self, name: str) -> int:
        source, stem = split_name(name)
        if (size := self._conversion(name).input_bytes()) or source != "ogbench":
            return size
        return 2 * pixel_workload(self._config, find_source(self._config), PixelName.from_stem(stem)).frame_bytes

    def _will_render(self, stem: str) -> bool:
        self._ogbench.wanted_pixels(SimpleNamespace(stem=stem))
        return self._ogbench.pack["plan"].format(build=PixelName.from_stem(stem).build) in self._workflow.dag.forcefiles

    def _manifest(self, name: str) -> Path:
        return self._work / "convert" / name / "manifest.json"
