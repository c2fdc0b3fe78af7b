"""Keep what an interrupted run left from replacing a cache that is up to date."""

from dataclasses import dataclass
from pathlib import Path

from trajcache.store.provenance import Cache
from trajcache.workflow.planner import Requested


@dataclass(frozen=True)
class WithLeftovers:
    """A target that is also out of date while `folder` holds intermediates that are newer than its cache.

    Snakemake would go on from those, though they may have been made with other settings or from other episodes.
    """

    target: Requested
    folder: Path

    @property
    def cache(self) -> Cache:
        return self.target.cache

    def is_current(self, *, read_only: bool = False) -> bool:
        if not self.target.is_current(read_only=read_only):
            return False
        built = min(path.stat().st_mtime for path in self.cache.files)
        return not any(path.stat().st_mtime > built for path in self.folder.glob("*"))
