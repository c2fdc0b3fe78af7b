"""What the plans of all sources share: where intermediates go, and the start of each job's command."""

import hashlib
import json
from collections.abc import Set
from pathlib import Path
from typing import Any

from trajcache.workflow.files import WORK_FOLDER
from trajcache.workflow.jobs import hand_over
from trajcache.workflow.planner import Planner


class SourcePlan:
    def __init__(self, planner: Planner, source: str, out_dir: Path, planning_only: Set[str] = frozenset()) -> None:
        """Jobs are in `workflow/{source}_jobs.py`, and get the source's section without its `planning_only` keys."""
        self._planner, self._config, self._source = planner, planner.config, source
        self._decided: set[object] = set()
        settings = self._config.model_dump(
            mode="json", include={"cache_dir", source}, exclude={source: set(planning_only)}, exclude_defaults=True
        )
        self._settings = json.dumps(settings)
        # Runs that write to different folders do not share intermediates, and can go on side by side.
        self._work = WORK_FOLDER / hashlib.sha256(bytes(out_dir)).hexdigest()[:8]

    def log(self, name: str) -> str:
        return str(self._work / "logs" / f"{name}.log")

    def job(self, wildcards: Any, input: Any) -> list[str]:
        """The start of every job's command line. Taking `input` keeps Snakemake from rebuilding when it changes."""
        command = self._planner.command(f"trajcache.workflow.{self._source}_jobs")
        return [*command, hand_over(self._settings), json.dumps(dict(wildcards.items()))]

    def _is_undecided(self, target: object) -> bool:
        """True once for each target, though Snakemake calls an input function often, and again in each cluster job."""
        if not self._planner.decides or target in self._decided:
            return False
        self._decided.add(target)
        return True
