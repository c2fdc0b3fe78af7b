"""The paths and input functions of rules/report.smk, and the page's way into Snakemake's own report."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trajcache.errors import TrajcacheError
from trajcache.report.build import write_report
from trajcache.report.target import LARGEST_EMBEDDED, Target, output_folders, page_cache
from trajcache.workflow.files import WORK_FOLDER
from trajcache.workflow.planner import Planner, stopping_on_errors
from trajcache.workflow.source_plan import SourcePlan


class ReportPlan(SourcePlan):
    def __init__(self, planner: Planner, workflow: Any) -> None:
        config = planner.config
        super().__init__(planner, "report", config.cache_dir)
        folders: Any = {name: {"out_dir"} for name in type(config).model_fields} | {"cache_dir": True}
        self._settings = json.dumps(config.model_dump(mode="json", include=folders, exclude_defaults=True))
        self._workflow, self._target = workflow, Target(page_cache(config), config)
        self.page = str(self._target.cache.files[0])
        self.manifest = str(self._work / "report" / "manifest.json")
        # `--report` runs no job and calls no handler, and carries only files that exist.
        self._create_report, workflow.create_report = workflow.create_report, self._create_report_with_page

    def wanted(self, wildcards: Any) -> str:
        """Snakemake asks for the last job's input only if the page is wanted, so the page is planned then."""
        if self._is_undecided(self.manifest):
            with stopping_on_errors():
                self._planner.request(self._target, Path(self.manifest))
        return self.manifest

    def other_targets(self, wildcards: Any) -> list[str]:
        """The caches that the same command asks for, so that the page waits for them."""
        folders = [folder.resolve() for folder in (*output_folders(self._config), WORK_FOLDER)]
        # A page is most wanted when a gate stays shut, so it waits only for the audit.
        files = [re.sub(r"\.ok$", ".audit.json", file) for file in self._asked_for()]
        own = {Path(self.page).resolve(), Path(self.manifest).resolve()}
        real = {file: Path(file).resolve() for file in files}
        return [file for file, path in real.items() if path not in own and any(map(path.is_relative_to, folders))]

    def _asked_for(self) -> Iterator[str]:
        workflow = self._workflow
        for target in sorted(map(str, workflow.dag_settings.targets or [workflow.default_target])):
            if not workflow.is_rule(target):
                yield target if os.path.isabs(target) else os.path.relpath(target)  # noqa: PTH117
            elif not (rule := workflow.get_rule(target)).has_wildcards() and self.manifest not in rule.output:
                yield from map(str, rule.expand_input({})[0])

    def _create_report_with_page(self, *arguments: Any, **options: Any) -> None:
        workflow = self._workflow
        # Another workflow may have taken only some of our rules.
        if any(self.page in rule.output for rule in workflow.rules):
            with stopping_on_errors():
                self._refresh()
            if Path(self.page).stat().st_size > LARGEST_EMBEDDED:
                self._planner.say(f"{self.page} is too large for Chrome to show in an .html report: ask for a .zip.")
            settings = workflow.dag_settings
            settings.targets = {*(settings.targets or [workflow.default_target]), self.page}
        self._create_report(*arguments, **options)

    def _refresh(self) -> None:
        try:
            if not self._target.is_current():
                write_report(self._target)
        except ImportError as error:
            raise TrajcacheError(f"{self.page}: {error}. Run `snakemake report --sdm conda` first.") from None
