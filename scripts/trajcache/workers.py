"""A pool of worker processes that notices when one dies or stalls.

`multiprocessing` cannot start workers under another Python version or with their own environment variables, and has
no watchdog. These workers are plain subprocesses that exchange one JSON object a line with the parent:

    parent: setup                 task                          task ...
    worker:       {"result": ..}       {"progress": n} ... {"result": ..}       or {"error": message} at any time
"""

import contextlib
import json
import os
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from trajcache import launch
from trajcache.errors import TrajcacheError

Message = dict[str, Any]
OnProgress = Callable[[int], None]

_POLL_SECONDS = 0.5
_WORKER_BYTES = 1_500_000_000
# A worker has one core. Libraries that start a thread for each core of the machine would only compete.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def usable_cores() -> int:
    """The cores that this process may run on (a cluster job's allocation, not its node)."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # Not every site binds a job to its cores.
    return min(cores, int(os.environ.get("SLURM_CPUS_PER_TASK") or cores))


def worker_count(tasks: int, limit: int | None) -> int:
    """One a core, as far as there is work and memory for them. A laptop can have more cores than gigabytes."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return max(1, min(usable_cores(), memory // _WORKER_BYTES, tasks, limit or tasks))


@dataclass(eq=False)
class _Worker:
    process: "subprocess.Popen[bytes]"
    setup: Message
    task: Message
    unread: bytes = b""
    silent_seconds: float = 0.0
    #: Whether it has taken another's place, and has yet to greet.
    is_starting: bool = False


@dataclass(frozen=True)
class Lost:
    """In place of the result of a task whose worker died or stalled."""

    pid: int
    #: Such as "died (SIGSEGV)".
    fate: str
    has_stalled: bool = False


class WorkerPool:
    """One process for each of `setups`, running `module`, which calls `serve`."""

    def __init__(
        self,
        module: str,
        setups: Sequence[Message],
        *,
        stall_seconds: float,
        python: str | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._command = launch.command(module, python)
        self._environment = {**os.environ, **_ONE_THREAD, **(environment or {})}
        self._setups = setups
        self._stall_seconds = stall_seconds
        self._workers: list[_Worker] = []
        self._available: list[_Worker] = []
        #: What each worker that can take tasks said of itself when it had started.
        self.greetings: list[Message] = []

    def __enter__(self) -> "WorkerPool":
        try:
            for setup in self._setups:
                self._workers.append(_Worker(self._start_process(), setup, setup))
            for worker, _, greeting in self._exchange(self._workers, iter(self._setups), lambda _: None):
                if _unless_lost(greeting) is not None:
                    self._available.append(worker)
                    self.greetings.append(greeting)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        # Workers publish whole files only, so they have nothing to flush, and a hung driver would not exit by itself.
        for worker in self._workers:
            worker.process.kill()
        for worker in self._workers:
            with contextlib.suppress(BrokenPipeError), worker.process:
                pass

    def run(self, tasks: Iterable[Message], on_progress: OnProgress = lambda _: None) -> list[Any]:
        """Hand each task to the next free worker. Return the results in the order in which they arrive."""
        return [_unless_lost(result) for _, result in self.run_surviving(tasks, on_progress)]

    def run_surviving(self, tasks: Iterable[Message], on_progress: OnProgress) -> Iterator[tuple[Message, Any]]:
        """Yield each task with its result, or with `Lost`. A new worker takes the place of one that is lost."""
        for _, task, result in self._exchange(self._available, iter(tasks), on_progress):
            yield task, result

    def _start_process(self) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self._environment)

    def _exchange(
        self, workers: Sequence[_Worker], tasks: Iterator[Message], on_progress: OnProgress
    ) -> Iterator[tuple[_Worker, Message, Any]]:
        with selectors.DefaultSelector() as busy:

            def assign(worker: _Worker, task: Message) -> None:
                if worker.process.returncode is not None:
                    self._replace(worker)
                assert worker.process.stdout is not None
                worker.task, worker.silent_seconds = task, 0.0
                busy.register(worker.process.stdout, selectors.EVENT_READ, worker)
                self._send(worker, task)

            for worker, task in zip(workers, tasks, strict=False):
                assign(worker, task)
            while busy.get_map():
                for key, messages in self._wait(busy):
                    for message in messages:
                        if "error" in message:
                            raise TrajcacheError(message["error"])
                        if "progress" in message:
                            on_progress(message["progress"])
                            continue
                        busy.unregister(key.fileobj)
                        finished = key.data.task
                        if (following := next(tasks, None)) is not None:
                            assign(key.data, following)
                        yield key.data, finished, message["result"]

    def _replace(self, worker: _Worker) -> None:
        with contextlib.suppress(BrokenPipeError), worker.process:
            pass
        worker.process, worker.unread, worker.is_starting = self._start_process(), b"", True
        self._send(worker, worker.setup)

    def _wait(self, busy: selectors.BaseSelector) -> Iterator[tuple[selectors.SelectorKey, list[Message]]]:
        started = time.monotonic()
        ready = [key for key, _ in busy.select(_POLL_SECONDS)]
        # Time in which the whole job was suspended (Ctrl-Z, or by the scheduler) is not a worker's silence.
        waited = min(time.monotonic() - started, _POLL_SECONDS)
        for key in list(busy.get_map().values()):
            worker: _Worker = key.data
            worker.silent_seconds = 0.0 if key in ready else worker.silent_seconds + waited
            if key in ready:
                yield key, self._receive(worker, key.fd)
            elif worker.silent_seconds > self._stall_seconds:
                worker.process.kill()
                worker.process.wait()
                fate = f"stalled: no progress for {self._stall_seconds:g} s"
                yield key, [{"result": Lost(worker.process.pid, fate, has_stalled=True)}]

    @staticmethod
    def _send(worker: _Worker, message: Message) -> None:
        assert worker.process.stdin is not None
        with contextlib.suppress(BrokenPipeError):  # The next read reports the worker's death.
            worker.process.stdin.write(json.dumps(message).encode() + b"\n")
            worker.process.stdin.flush()

    @staticmethod
    def _receive(worker: _Worker, descriptor: int) -> list[Message]:
        received = os.read(descriptor, 1 << 16)
        if not received:
            return [{"result": Lost(worker.process.pid, f"died ({cause_of_death(worker.process.wait())})")}]
        *lines, worker.unread = (worker.unread + received).split(b"\n")
        messages = [json.loads(line) for line in lines]
        if worker.is_starting and messages and "result" in messages[0]:
            worker.is_starting = False
            return messages[1:]
        return messages


def cause_of_death(status: int) -> str:
    cause = f"exit status {status}" if status >= 0 else signal.Signals(-status).name
    if status == -signal.SIGKILL:
        cause += "; if memory ran out, use fewer cores or ask for more memory"
    return cause


def _unless_lost(result: Any) -> Any:
    if not isinstance(result, Lost):
        return result
    advice = ", with a larger ogbench.stall_seconds if it was only slow" if result.has_stalled else ""
    raise TrajcacheError(f"worker {result.pid} {result.fate}. Finished episodes are kept: run again to resume{advice}.")


class Service(Protocol):
    """The worker's side of a pool."""

    def start(self, setup: Message) -> Message | None:
        """Get ready and return a greeting, or None to be given no tasks."""

    def handle(self, task: Message, progress: OnProgress) -> Any:
        """Do one task. Each call of `progress` also tells the watchdog that the worker is alive."""


def serve(service: Service) -> None:
    """Answer the parent until it goes away."""
    # Keep the pipe to ourselves: whatever libraries print goes to stderr.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.

    def reply(**message: Any) -> None:
        try:
            print(json.dumps(message), file=replies, flush=True)
        except BrokenPipeError:
            os._exit(1)

    try:
        for number, line in enumerate(sys.stdin):
            request = json.loads(line)
            if number > 0:
                reply(result=service.handle(request, lambda count: reply(progress=count)))
                continue
            greeting = service.start(request)
            reply(result=greeting)
            if greeting is None:
                return
    except TrajcacheError as error:
        reply(error=str(error))
