import functools
import itertools
import json

import pytest

from support.lerobot_datasets import copy_dataset, write_dataset
from trajcache.lerobot.audit import scans
from trajcache.lerobot.audit.build import audit_dataset
from trajcache.lerobot.audit.worker import Scanner


@pytest.fixture(scope="session")
def healthy(tmp_path_factory):
    """Takes the arguments of write_dataset. Each dataset is written once: do not change it."""
    return functools.cache(
        lambda *args, **options: write_dataset(tmp_path_factory.mktemp("healthy") / "robot", *args, **options)
    )


@pytest.fixture
def dataset(healthy, workdir):
    """The same, as a copy that may be damaged."""
    numbers = itertools.count()
    return lambda *args, **options: copy_dataset(healthy(*args, **options), workdir / f"robot {next(numbers)}")


class _NoPool:
    """The real worker's code, in this process: starting workers would be most of these tests' time."""

    tasks = None

    def __init__(self, module, setups, **_):
        self._scanner = Scanner()
        self._scanner.start(_as_json(setups[0]))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def run_surviving(self, tasks, on_progress):
        for task in tasks:
            self.tasks.append(task)
            yield task, _as_json(self._scanner.handle(task, on_progress))


def _as_json(message):
    return json.loads(json.dumps(message))


@pytest.fixture
def audit(workdir, monkeypatch):
    """audit_dataset. `audit.tasks` has what its last call scanned."""

    def run(root, **options):
        run.tasks = []
        with monkeypatch.context() as patch:
            patch.setattr(scans, "WorkerPool", _NoPool)
            patch.setattr(_NoPool, "tasks", run.tasks)
            return audit_dataset(root, **options)

    return run
