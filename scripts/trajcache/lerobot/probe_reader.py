"""The probe's other end. It runs in the training environment, so it keeps to Python 3.10, torch and lerobot."""

import importlib
import itertools
import json
import os
import pkgutil
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from trajcache.errors import TrajcacheError

Say = Callable[..., None]

_PACKAGES = ("lerobot.datasets", "lerobot.common.datasets")
_STALL_SECONDS = 600


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _lerobot_package() -> str:
    causes = []
    for package in _PACKAGES:
        try:
            importlib.import_module(f"{package}.lerobot_dataset")
        except Exception as error:
            causes.append(error)
        else:
            return package
    # The layout that is installed fails for a reason of its own. The other is merely absent.
    cause = min(causes, key=lambda error: str(getattr(error, "name", "")).startswith("lerobot"))
    raise TrajcacheError(
        f"{sys.executable} cannot import lerobot ({_described(cause)}). Name your training environment's Python "
        "(--python, or probe.python), pip install '.[lerobot]' in the clone, or run Snakemake with --sdm conda."
    )


class _Attempts:
    """A dataset whose item is the row's number and what went wrong. So nothing large crosses between processes."""

    def __init__(self, package: str) -> None:
        self.dataset: Any = None
        self._videos = importlib.import_module(f"{package}.video_utils")
        self._failures: list[tuple[str, str]] = []
        decode = self._videos.decode_video_frames

        def traced(video_path: Any, *arguments: Any, **options: Any) -> Any:
            try:
                return decode(video_path, *arguments, **options)
            except Exception as error:
                self._failures.append((str(video_path), _described(error)))
                raise

        # Which modules hold the function under its name differs between releases.
        for name, module in list(sys.modules.items()):
            if name.startswith(package) and vars(module).get("decode_video_frames") is decode:
                vars(module)["decode_video_frames"] = traced

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, row: int) -> tuple[int, str | None, list[tuple[str, str]]]:
        self._failures = []
        try:
            self.dataset[row]
        except Exception as error:
            self.forget_decoders()  # One that has failed can go on to fail on sound frames.
            return row, _described(error), self._failures
        return row, None, []

    def forget_decoders(self) -> None:
        if (cache := getattr(self._videos, "_default_decoder_cache", None)) is not None:
            cache.clear()


def _opener(package: str, request: dict[str, Any]) -> Callable[[], Any]:
    path, name, arguments = request["path"], request["dataset_class"], request["arguments"]
    if name is None:
        standard = importlib.import_module(f"{package}.lerobot_dataset").LeRobotDataset
        return lambda: standard(**{"repo_id": f"local/{Path(path).name}", "root": Path(path), **arguments})
    sys.path.append(str(Path.cwd()))
    try:
        named = pkgutil.resolve_name(name)
    except Exception as error:
        raise TrajcacheError(
            f"the dataset class {name} cannot be imported by {sys.executable} ({_described(error)}). Write it as "
            "package.module:Class, and work from the folder that holds the package, or install it."
        ) from None
    positional = [] if "{path}" in arguments.values() else [path]
    keywords = {key: path if value == "{path}" else value for key, value in arguments.items()}
    tag = {} if request["tag"] is None else {"tag": request["tag"]}
    return lambda: named(*positional, **{**tag, **keywords})


class _Probe:
    def __init__(self, attempts: _Attempts, workers: int, say: Say) -> None:
        self._attempts, self._workers, self._say = attempts, workers, say
        self._failed: set[int] = set()

    def _read(self, **order: Any) -> Iterator[str | None]:
        """Yields each row's error."""
        from torch.utils.data import DataLoader

        forked = {"multiprocessing_context": "fork", "timeout": _STALL_SECONDS} if self._workers else {}
        loader = DataLoader(self._attempts, batch_size=1, num_workers=self._workers, collate_fn=list, **order, **forked)
        for ((row, error, videos),) in loader:
            for video in videos:
                self._say("DECODE_FAILURE", *video)
            if error:
                self._failed.add(row)
                self._say("ROW_FAILURE", row, error)
            yield error

    def shuffle(self, seed: int, samples: int) -> None:
        import torch

        last_read, error = -1, None
        try:
            for error in itertools.islice(
                self._read(shuffle=True, generator=torch.Generator().manual_seed(seed)), samples
            ):
                if error:
                    break
                last_read += 1
        except Exception as raised:  # A worker has died or stalled.
            error = _described(raised)
        self._say(*(("SEED_STOP", seed, last_read, error) if error else ("SEED_PASS", seed, samples)))

    def listed(self, ranges: list[list[int]]) -> None:
        rows = [row for start, stop in ranges for row in range(start, stop)]
        try:
            failures = sum(error is not None for error in self._read(sampler=rows))
        except Exception as error:
            self._say("CRASH", _described(error))
        else:
            self._say("ROWS_READ", len(rows), failures)

    def blame(self) -> None:
        """A row that fails in a forked worker, and not here with a decoder of its own, is not at fault."""
        for row in sorted(self._failed) if self._workers else ():
            self._attempts.forget_decoders()
            if self._attempts[row][1] is None:
                self._say("SETUP_FAILURE", row, "it reads without workers: read no video before the DataLoader forks")


def _probe(request: dict[str, Any], say: Say) -> None:
    package = _lerobot_package()
    open_dataset, attempts = _opener(package, request), _Attempts(package)
    try:
        attempts.dataset = open_dataset()
        say("DATASET_LENGTH", len(attempts))
    except Exception as error:
        say("OPEN_FAILURE", request["path"], _described(error.__cause__ or error))
        return
    probe = _Probe(attempts, request["workers"], say)
    if request["rows"] is None:
        for seed in request["seeds"]:
            probe.shuffle(seed, request["samples_per_seed"])
    else:
        probe.listed(request["rows"])
    probe.blame()


def _main() -> None:
    # Keep the pipe to ourselves: whatever libraries print goes to stderr.
    lines = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="backslashreplace")
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_DFL)

    def say(*fields: object) -> None:
        print(
            *(" ".join(str(field).replace("\t", " ").splitlines()) for field in fields),
            sep="\t",
            file=lines,
            flush=True,
        )

    try:
        _probe(json.loads(sys.stdin.readline()), say)
    except TrajcacheError as error:
        say("ERROR", error)


if __name__ == "__main__":
    _main()
