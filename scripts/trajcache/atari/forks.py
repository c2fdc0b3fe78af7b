"""An ordered map over forked processes.

Threads would queue for the GIL between calls of a few microseconds, and new interpreters would each spend longer on
imports than a small shard takes. `multiprocessing`'s pools cannot start in a DataLoader's or a Pool's worker, and their
processes outlive a parent that is killed.
"""

import collections
import contextlib
import gc
import os
import signal
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn, TypeVar

from trajcache.errors import TrajcacheError

Task = TypeVar("Task")
Result = TypeVar("Result")


@contextlib.contextmanager
def forked_map(function: Callable[[Task], Result], tasks: Iterable[Task], workers: int) -> Iterator[Iterator[Result]]:
    """Yield the results as an iterator. `function`'s exceptions are raised in their turn."""
    children: dict[Connection, int] = {}
    try:
        yield _results(function, tasks, workers, children) if workers > 1 else map(function, tasks)
    finally:
        for pipe, pid in children.items():
            pipe.close()
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


def _results(
    function: Callable[[Task], Result], tasks: Iterable[Task], workers: int, children: dict[Connection, int]
) -> Iterator[Result]:
    # A child gets a task only once its last result is taken, so neither side can block on a pipe that the other fills.
    busy: collections.deque[Connection] = collections.deque()
    try:
        for task in tasks:
            if len(children) < workers:
                pipe, results = _fork(function, children), []
            else:
                pipe = busy.popleft()
                results = [_receive(pipe)]
            pipe.send(task)
            busy.append(pipe)
            yield from results
        yield from map(_receive, busy)
    except (EOFError, ConnectionError):
        raise TrajcacheError("a worker process died. If memory ran out, ask for more, or use fewer cores.") from None


def _receive(pipe: Connection) -> Any:
    result = pipe.recv()
    if isinstance(result, Exception):
        raise result
    return result


def _fork(function: Callable[[Any], Any], children: dict[Connection, int]) -> Connection:
    ours, theirs = Pipe()
    with theirs:
        if not (pid := os.fork()):
            _serve(function, theirs, [ours, *children])
        children[ours] = pid
    return ours


def _serve(function: Callable[[Any], Any], pipe: Connection, parents_pipes: list[Connection]) -> NoReturn:
    try:
        gc.freeze()  # The parent's garbage is not ours to finalise.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        for other in parents_pipes:  # So that we see the end of our pipe when the parent is gone.
            other.close()
        while True:
            task = pipe.recv()
            try:
                result = function(task)
            except Exception as error:
                result = error
            pipe.send(result)
    finally:
        os._exit(0)
