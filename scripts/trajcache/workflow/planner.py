"""What every source's rules share: the config, the command that runs a job, and the decision to rebuild."""

import contextlib
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

from snakemake.logging import logger

from trajcache import launch
from trajcache.config import load_config
from trajcache.errors import TrajcacheError
from trajcache.store.provenance import Cache
from trajcache.workflow.locks import release_dead_locks

#: Intermediates and logs, in the working directory: runs from different directories share only finished files.
WORK_FOLDER = Path(".trajcache")

_CLUSTER_THREADS = 8


@contextlib.contextmanager
def stopping_on_errors() -> Iterator[None]:
    """Snakemake prints a traceback for any exception in a Snakefile's function, so leave by SystemExit instead."""
    try:
        yield
    except (TrajcacheError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)


class Requested(Protocol):
    @property
    def cache(self) -> Cache: ...

    def is_current(self, *, read_only: bool = False) -> bool: ...


class Planner:
    def __init__(self, workflow: Any, values: Mapping[str, Any]) -> None:
        self._workflow = workflow
        self._requested: list[Requested] = []
        self._said: set[str] = set()
        with stopping_on_errors():
            self.config = load_config(values)
        self.uses_conda = any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method)
        #: False in the copies of Snakemake that run single jobs on a cluster.
        self.decides = bool(workflow.is_main_process)
        self._is_dry_run = bool(workflow.output_settings.dryrun)
        if self.decides and not self._is_dry_run:
            release_dead_locks(WORK_FOLDER)

    def command(self, module: str) -> list[str]:
        return launch.command(module, "python" if self.uses_conda else None)

    def all_cores(self) -> int:
        """Threads for a rule that can use any number: the local machine's, or a modest share of a cluster node."""
        cores = self._workflow.resource_settings.cores
        return int(cores) if cores and cores < sys.maxsize else _CLUSTER_THREADS

    def say(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            logger.info(message)

    def request(self, target: Requested, first_output: Path) -> None:
        """Note that a cache is wanted. Unless it is current, run its jobs from the one that writes `first_output`.

        The sidecar decides, not Snakemake's own records, which are absent for a cache that was built by a colleague,
        from another directory or on the command line.
        """
        self._requested.append(target)
        is_current = target.is_current(read_only=self._is_dry_run)
        if is_current:
            self.say(f"Up to date: {target.cache}")
        # An intermediate that an interrupted run left may describe other episodes.
        if not is_current or first_output.exists():
            self._workflow.dag.forcefiles.add(str(first_output))

    def finish(self) -> None:
        """Say where the caches are. Snakemake has touched them, so hash them now, while they are in memory."""
        with stopping_on_errors():
            built = [target.cache for target in self._requested if target.is_current()]
        if built:
            logger.info("\n  ".join(["The caches are ready:", *(str(path) for cache in built for path in cache.files)]))
