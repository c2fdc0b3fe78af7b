import os
from pathlib import Path

import pytest

from trajcache.errors import TrajcacheError
from trajcache.workers import Lost, WorkerPool, worker_count


def toy_pool(setups=({}, {}), stall_seconds=60):
    environment = {"PYTHONPATH": str(Path(__file__).parent)}
    return WorkerPool("support.toy_worker", setups, stall_seconds=stall_seconds, environment=environment)


def assert_stopped(pool):
    for greeting in pool.greetings:
        with pytest.raises(ProcessLookupError):
            os.kill(greeting["pid"], 0)


def test_each_task_is_done_once_and_all_workers_help():
    texts = [f"{number}\n" * 20_000 for number in range(9)]  # Longer than a pipe holds.
    beats = []
    with toy_pool() as pool:
        results = pool.run(({"echo": text, "beats": 2} for text in texts), beats.append)
    assert sorted(result["echo"] for result in results) == texts
    assert len({result["pid"] for result in results}) == 2
    assert sum(beats) == 18
    assert_stopped(pool)


def test_a_worker_that_retires_gets_no_tasks():
    with toy_pool([{"retire": True}, {}]) as pool:
        results = pool.run([{}] * 3)
    assert [result["pid"] for result in results] == [pool.greetings[0]["pid"]] * 3


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"signal": "SIGKILL"}, "died .SIGKILL; if memory ran out"),
        ({"exit": 0}, "died .exit status 0"),
        ({"refuse": "some file: some cause"}, "^some file: some cause$"),
    ],
)
def test_a_failed_worker_fails_the_job(task, message):
    with pytest.raises(TrajcacheError, match=message), toy_pool() as pool:
        pool.run([{"beats": 10_000, "pause": 0.1}, task])
    assert_stopped(pool)


def test_a_stalled_worker_fails_the_job_while_another_is_busy():
    with pytest.raises(TrajcacheError, match="stalled"), toy_pool(stall_seconds=3) as pool:
        pool.run([{"beats": 10_000, "pause": 0.01}, {"signal": "SIGSTOP"}])
    assert_stopped(pool)


def test_a_pool_can_outlive_crashes_and_stalls():
    tasks = [{"signal": "SIGKILL"}, {"echo": 1}, {"signal": "SIGSTOP"}, {"echo": 2, "beats": 1}, {"exit": 3}]
    with toy_pool([{}], stall_seconds=2) as pool:
        done = list(pool.run_surviving(tasks, lambda _: None))
        (later,) = pool.run([{"echo": 3}])
    assert [task for task, _ in done] == tasks
    outcomes = [result.fate[:13] if isinstance(result, Lost) else result["echo"] for _, result in done]
    assert outcomes == ["died (SIGKILL", 1, "stalled: no p", 2, "died (exit st"]
    assert later["echo"] == 3
    with pytest.raises(ProcessLookupError):
        os.kill(later["pid"], 0)


def test_a_long_task_that_reports_progress_is_not_a_stall():
    with toy_pool([{}], stall_seconds=3) as pool:
        assert len(pool.run([{"beats": 20, "pause": 0.2}])) == 1


@pytest.mark.parametrize(
    ("gigabytes", "tasks", "limit", "expected"),
    [(128, 99, None, 16), (8, 99, None, 5), (128, 3, None, 3), (128, 99, 2, 2), (1, 0, None, 1)],
)
def test_workers_fit_the_cores_the_memory_and_the_work(gigabytes, tasks, limit, expected, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(os, "sysconf", {"SC_PAGE_SIZE": 1000, "SC_PHYS_PAGES": gigabytes * 10**6}.get)
    assert worker_count(tasks, limit) == expected


def test_a_job_that_is_not_bound_to_its_cores_keeps_to_its_allocation(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(128), raising=False)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    assert worker_count(tasks=100, limit=None) == 3
