"""The paths, input functions and resources of rules/robotwin.smk."""

from typing import Any

from trajcache.config.robotwin import TASK_PATTERN
from trajcache.errors import TrajcacheError
from trajcache.robotwin.layouts import Layout
from trajcache.robotwin.targets import MAX_THREADS, Target, store_cache, store_path
from trajcache.workflow.planner import Planner, stopping_on_errors
from trajcache.workflow.source_plan import SourcePlan

# Planning opens no episode, so memory is that for RoboTwin's largest cameras, and disk space that for its usual ones.
_LARGEST_PIXELS = 640 * 480
_STORED_IMAGE, _STORED_DEPTH, _STORED_POINTS = 130_000, 300_000, 25_000
_HDF5_BYTES_A_FRAME = 50_000
_SLOW_DISK_BYTES_A_MINUTE = 500_000_000


class RobotwinPlan(SourcePlan):
    def __init__(self, planner: Planner) -> None:
        super().__init__(planner, "robotwin", planner.config.robotwin_dir, planning_only={"tasks"})
        self._input_bytes: dict[str, int] = {}
        self.wildcards = {"task": TASK_PATTERN, "episodes": "[0-9]{1,9}"}
        self.store = str(store_path(self._config.robotwin_dir, "{task}", "{episodes}"))
        self.manifest = str(self._work / "robotwin" / "{task}_{episodes}" / "manifest.json")
        self.threads = min(planner.all_cores(), MAX_THREADS)

    def stores(self, wildcards: Any) -> list[str]:
        tasks = self._config.robotwin.tasks
        if not tasks:
            self._planner.say("No RoboTwin task is configured: set robotwin.tasks, such as {beat_block_hammer: 50}.")
        return [str(store_path(self._config.robotwin_dir, task, episodes)) for task, episodes in tasks.items()]

    def wanted(self, wildcards: Any) -> str:
        """Snakemake asks for the last job's input only if its store is wanted, so the store is planned then."""
        manifest = self._work / "robotwin" / _name(wildcards) / "manifest.json"
        if self._is_undecided(manifest):
            with stopping_on_errors():
                target = self._target(wildcards.task, wildcards.episodes)
                if self._planner.request(target, manifest):
                    self._planner.expect(self._config.robotwin_dir, *_estimate(target))
                self._input_bytes[_name(wildcards)] = sum(recording.size for recording in target.recordings)
        return str(manifest)

    def memory_mb(self, wildcards: Any, threads: int, attempt: int) -> int:
        """Each thread holds a chunk of one stream, and up to as much again twice while it is compressed."""
        settings = self._config.robotwin
        chunk = settings.chunk_length * _LARGEST_PIXELS * (8 if settings.depth else 3)
        return attempt * (300 + threads * (30 + 3 * chunk // 10**6))

    def minutes(self, wildcards: Any, attempt: int) -> int:
        return attempt * (10 + self._input_bytes.get(_name(wildcards), 0) // _SLOW_DISK_BYTES_A_MINUTE)

    def _target(self, task: str, episodes: str) -> Target:
        path = store_path(self._config.robotwin_dir, task, episodes)
        if episodes.startswith("0"):
            raise TrajcacheError(f"{path}: the number of episodes must be 1 or more, with no zeros in front.")
        return Target(store_cache(path), self._config.robotwin, task, int(episodes))


def _name(wildcards: Any) -> str:
    return f"{wildcards.task}_{wildcards.episodes}"


def _estimate(target: Target) -> tuple[int, int]:
    """The store's bytes and files."""
    settings, cameras = target.settings, len(target.dataset.cameras(target.settings))
    depths = cameras * settings.depth
    if target.dataset.layout is Layout.PICKLES:
        frames = sum(len(recording.files) for recording in target.recordings)
    else:  # A file's size tells little if it also holds depth. Episodes are rarely longer than this.
        frames = sum(min(recording.size // _HDF5_BYTES_A_FRAME + 1, 1000) for recording in target.recordings)
    size = frames * (cameras * _STORED_IMAGE + depths * _STORED_DEPTH + settings.point_cloud * _STORED_POINTS)
    return size, (frames // settings.chunk_length + 3) * (cameras + depths + settings.point_cloud + 3)
