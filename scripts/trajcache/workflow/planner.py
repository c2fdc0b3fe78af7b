"""What every source's rules share: the config, the command that runs a job, and the decision to rebuild."""

import atexit
import contextlib
import gc
import os
import shutil
import sys
import threading
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

from snakemake.logging import logger

from trajcache import launch
from trajcache.config import load_config
from trajcache.console import ERRORS_VARIABLE
from trajcache.errors import TrajcacheError
from trajcache.store.provenance import Cache
from trajcache.workers import usable_cores
from trajcache.workflow.files import WORK_FOLDER
from trajcache.workflow.locks import release_dead_locks
from trajcache.workflow.preview import Preview

_CLUSTER_THREADS = 8
_DOWNLOAD_JOBS = 2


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
        # Collecting among Snakemake's modules, while planning and at exit, costs half a second and frees nothing.
        gc.freeze()
        self._workflow = workflow
        self._requested: list[Requested] = []
        self._said: set[str] = set()
        self._errors = WORK_FOLDER / f"errors-{uuid.uuid4().hex}"
        with stopping_on_errors():
            self.config = load_config(values)
        self.uses_conda = any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method)
        #: False in the copies of Snakemake that run single jobs on a cluster.
        self.decides = bool(workflow.is_main_process)
        self._is_dry_run = bool(workflow.output_settings.dryrun)
        self._has_company = self.decides and not self._is_dry_run and not release_dead_locks(WORK_FOLDER)
        if "downloads" not in workflow.global_resources:
            workflow.register_resource("downloads", _DOWNLOAD_JOBS)
        self._preview = Preview()
        if self._is_dry_run:  # Snakemake calls no handler in a dry run.
            atexit.register(lambda: print(*self._preview.lines(), sep="\n", file=sys.stderr))

    @property
    def may_be_forced(self) -> bool:
        settings = self._workflow.dag_settings
        return bool(settings.forcetargets or settings.forceall or settings.forcerun)

    def command(self, module: str) -> list[str]:
        return launch.command(module, "python" if self.uses_conda else None)

    def all_cores(self) -> int:
        """Threads for a rule that can use any number: the local machine's, or a modest share of a cluster node."""
        settings = self._workflow.resource_settings
        if not self.decides:  # A job's own Snakemake is told to use all of its node.
            return usable_cores()
        # On a cluster, `cores` is the sum over all jobs.
        is_local = settings.nodes is None and settings.cores and settings.cores < sys.maxsize
        return int(settings.cores) if is_local else _CLUSTER_THREADS

    def say(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            logger.info(message)

    def expect(self, folder: Path, size: int, files: int) -> None:
        """Note roughly how many bytes and files a planned job adds under `folder`, for the preview."""
        self._preview.add(folder, size, files)

    def request(self, target: Requested, first_output: Path) -> bool:
        """Note that a cache is wanted. Unless it is current, run its jobs from the one that writes `first_output`.

        The sidecar decides, not Snakemake's own records, which are absent for a cache that was built by a colleague,
        from another directory or on the command line. The cache's intermediates are beside `first_output`.

        Returns whether the cache is missing or out of date.
        """
        self._requested.append(target)
        is_current = target.is_current(read_only=self._is_dry_run)
        if not is_current or self._may_resume_wrongly(target.cache, first_output.parent):
            self._workflow.dag.forcefiles.add(str(first_output))
        elif not self.may_be_forced:
            self.say(f"Up to date: {target.cache}")
        return not is_current

    def _may_resume_wrongly(self, current: Cache, intermediates: Path) -> bool:
        """Snakemake would go on from what an interrupted run left, though that may have had other settings or data."""
        if WORK_FOLDER.resolve() not in intermediates.resolve().parents:
            return False
        if not self._is_dry_run and not self._has_company:
            current.discard(intermediates / "manifest.json")
            shutil.rmtree(intermediates, ignore_errors=True)
        built = min(path.stat().st_mtime for path in current.files)
        return any(self.may_be_forced or path.stat().st_mtime > built for path in intermediates.glob("*"))

    def no_other_run(self, wildcards: Any) -> list[str]:
        """An input function that has no files to give, and stops the plan if anything else may be building here."""
        with stopping_on_errors():
            if self.decides and len(self._workflow.dag_settings.targets) > 1:
                raise TrajcacheError("clean would remove what the other targets are writing. Run it by itself.")
            if self._has_company:
                raise TrajcacheError(f"{WORK_FOLDER.absolute()}: another run is using this folder. Wait for it to end.")
        return []

    def on_start(self) -> None:
        """Have jobs leave their errors for `on_error`, where Snakemake's own report does not bury them."""
        for line in self._preview.lines():
            logger.info(line)
        self._errors.mkdir(parents=True)
        os.environ[ERRORS_VARIABLE] = str(self._errors.absolute())
        atexit.register(shutil.rmtree, self._errors.absolute(), ignore_errors=True)

    def on_error(self) -> None:
        for message in sorted({path.read_text("utf-8") for path in self._errors.glob("*")}):
            logger.error(f"\n{message}\n")

    def on_success(self) -> None:
        """Say where the caches are. Snakemake has touched them, so hash them now, while they are in memory."""
        with stopping_on_errors():
            for target in self._requested:
                state = "Ready" if target.is_current() else "Not up to date (run again to build it)"
                logger.info(f"{state}: {target.cache}")
        # The scheduler leaves a timer for its rate limit, which would hold up the exit for a second.
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer) and "JobScheduler" in repr(thread.function):
                thread.cancel()
