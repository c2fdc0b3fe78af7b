"""Read a dataset through the real lerobot, in a process of its own and under any interpreter."""

import json
import logging
import os
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from trajcache import launch
from trajcache.config.lerobot import LerobotDataset
from trajcache.errors import TrajcacheError
from trajcache.lerobot.audit.report import read_audit
from trajcache.lerobot.info import require_dataset
from trajcache.lerobot.targets import PathLike, Target, config_of
from trajcache.workers import cause_of_death

logger = logging.getLogger(__name__)

# lerobot answers a missing file by downloading the dataset over the user's.
_OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}
_FAILURES = ("DECODE_FAILURE", "ROW_FAILURE", "SEED_STOP", "OPEN_FAILURE", "CRASH")
_LINES_IN_AN_ERROR = 20


@dataclass(frozen=True)
class Probed:
    #: Each is a word in capitals and its fields, separated by tabs.
    lines: list[str]

    @property
    def ok(self) -> bool:
        return not any(line.startswith(_FAILURES) for line in self.lines)

    @property
    def failed_rows(self) -> list[int]:
        return sorted({int(line.split("\t")[1]) for line in self.lines if line.startswith("ROW_FAILURE")})


def probe_dataset(
    path: PathLike,
    *,
    audit: PathLike | None = None,
    seeds: Sequence[int] | None = None,
    samples_per_seed: int | None = None,
    workers: int | None = None,
    dataset_class: str | None = None,
    arguments: Mapping[str, Any] | None = None,
    tag: str | None = None,
    python: PathLike | None = None,
    on_line: Callable[[str], None] = lambda _: None,
) -> Probed:
    """Read seeded shuffles of the dataset at `path`, or the `bad_rows` of the file `audit`.

    `tag` is passed to `dataset_class`. The other settings are the keys under a dataset's `probe` in the config.
    """
    sampling = {"seeds": seeds, "samples_per_seed": samples_per_seed, "workers": workers}
    loading = {"dataset_class": dataset_class, "arguments": arguments, "python": python}
    config, name = config_of(path, None, tag=tag, probe={**sampling, **loading})
    if tag is not None and dataset_class is None:
        logger.warning("The tag is not used: LeRobotDataset reads no returns. Name RLinf's class with --dataset-class.")
    return _run(config.lerobot.datasets[name], audit, on_line)


def write_probe(target: Target, audit: PathLike | None) -> None:
    started, recipe = time.monotonic(), target.recipe()
    probed = _run(target.dataset, audit, logger.info)
    if not probed.ok:
        lines = "\n".join(probed.lines[-_LINES_IN_AN_ERROR:])
        raise TrajcacheError(f"{target.dataset.path}: the real loader fails. Its audit says why.\n{lines}")
    with target.cache.publish(recipe, {**target.details(), "seconds": time.monotonic() - started}) as (file,):
        file.write("".join(f"{line}\n" for line in probed.lines).encode())


def _run(dataset: LerobotDataset, audit: PathLike | None, on_line: Callable[[str], None]) -> Probed:
    require_dataset(dataset.path)
    request = dataset.probe.model_dump(mode="json")
    request |= {"path": str(dataset.path.absolute()), "tag": dataset.tag}
    request["rows"] = None if audit is None else read_audit(os.fspath(audit)).bad_rows
    command, pipe = launch.command("trajcache.lerobot.probe_reader", request["python"]), subprocess.PIPE
    try:
        reader = subprocess.Popen(command, stdin=pipe, stdout=pipe, env={**os.environ, **_OFFLINE}, encoding="utf-8")
    except OSError as error:
        raise TrajcacheError(f"{command[0]}: {error.strerror}. Name the Python that has lerobot.") from None
    assert reader.stdin is not None and reader.stdout is not None
    lines = []
    with reader:
        try:
            print(json.dumps(request), file=reader.stdin, flush=True)
            for line in map(str.rstrip, reader.stdout):
                if line.startswith("ERROR\t"):
                    raise TrajcacheError(line.partition("\t")[2])
                lines.append(line)
                on_line(line)
        except BaseException:
            reader.kill()
            raise
    if reader.returncode or not lines:
        lines.append(f"CRASH\tthe loader's process died ({cause_of_death(reader.returncode)})")
        on_line(lines[-1])
    return Probed(lines)
