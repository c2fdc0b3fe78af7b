"""Write a release of the oracle's episodes. Episode i is the same in every budget, so budgets share their archives."""

from pathlib import Path

from trajcache.ogbench.episodes import read_array
from trajcache.ogbench.release import open_archive, subset_path, write_subset
from trajcache.ogbench.targets import Source
from trajcache.progress import Progress
from trajcache.store.atomic import remove_abandoned
from trajcache.workers import WorkerPool, worker_count


def collect_release(source: Source, budget: int, *, workers: int | None, stall_seconds: float) -> None:
    """Collect the archives that `budget` still lacks, and write its subset file."""
    assert source.collection is not None, "a user's release is never written to"
    data = source.root / "data"
    archives = [data / f"episode-{index:06d}.npz" for index in range(budget)]
    tasks = [
        {"seed": source.collection["seed"], "index": index, "path": str(path)}
        for index, path in enumerate(archives)
        if not path.exists()
    ]
    if tasks:
        remove_abandoned(data)
        setups = [{"env": source.collection["env"]}] * worker_count(len(tasks), workers)
        no_gl = {"MUJOCO_GL": "disable"}
        with (
            WorkerPool("trajcache.ogbench.collect", setups, stall_seconds=stall_seconds, environment=no_gl) as pool,
            Progress("collecting", len(tasks), "episodes") as progress,
        ):
            pool.run(tasks, progress.advance)
    if not subset_path(source.root, budget).exists():
        write_subset(source.root, [(path.name, _transitions(path)) for path in archives])


def _transitions(path: Path) -> int:
    with open_archive(path) as archive:
        return len(read_array(archive, "success")) - 1
