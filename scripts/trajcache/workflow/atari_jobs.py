"""The jobs of rules/atari.smk. Each imports only what it needs."""

import argparse
import json
import logging
import shutil
from pathlib import Path
from typing import Any

from trajcache.atari import steps
from trajcache.atari.shards import game_named, parse_shard, sample_shard
from trajcache.atari.targets import ShardError, Target, target_of
from trajcache.config import Config
from trajcache.errors import TrajcacheError
from trajcache.store.atomic import atomic_write
from trajcache.workflow.jobs import run_job

logger = logging.getLogger("trajcache")


def _target(config: Config, job: argparse.Namespace) -> Target:
    return target_of(config, parse_shard(job.shard))


def _play(config: Config, job: argparse.Namespace) -> None:
    steps.play(target_of(config, sample_shard(game_named(job.game))), config.atari)


def _download(config: Config, job: argparse.Namespace) -> None:
    steps.download([_target(config, job)])


def _convert(config: Config, job: argparse.Namespace) -> None:
    from trajcache.atari.convert import convert

    target = _target(config, job)
    if target.find_file() or not target.is_current():
        convert(target, job.threads, job.manifest)
        return
    # A batch or another run has just built the file and dropped the download. Publishing will delete that file first.
    built = target.details()
    details = {key: built[key] for key in ("source", "rows", "terminals")}
    with (
        target.cache.files[0].open("rb") as old,
        target.cache.publish(built["recipe"], details, job.manifest) as (new,),
    ):
        shutil.copyfileobj(old, new)


def _publish(config: Config, job: argparse.Namespace) -> None:
    target = _target(config, job)
    target.cache.commit(job.manifest)
    steps.finish(target, config.atari)


def _targets(config: Config, job: argparse.Namespace, batch: dict[str, Any]) -> list[Target]:
    first = parse_shard(job.shard)
    return [target_of(config, first._replace(number=number)) for number in batch["shards"]]


def _download_batch(config: Config, job: argparse.Namespace) -> None:
    # An earlier attempt, or another run, may have built some of the batch since it was planned.
    targets = _targets(config, job, job.batch)
    steps.download(target for target in targets if not target.is_current() or job.batch["force"])
    with atomic_write(job.list) as file:
        file.write(json.dumps(job.batch).encode())


def _convert_batch(config: Config, job: argparse.Namespace) -> None:
    """A bad shard would otherwise keep those after it from being built, in every run."""
    batch, faults = json.loads(job.list.read_bytes()), []
    for target in _targets(config, job, batch):
        try:
            steps.bring_up_to_date(target, config.atari, job.threads, force=batch["force"])
        except ShardError as error:
            logger.warning("Going on with the rest of the batch, after: %s", error)
            faults.append(str(error))
    if faults:
        raise TrajcacheError("\nerror: ".join(faults))


_JOBS = {
    "play": _play,
    "download": _download,
    "convert": _convert,
    "publish": _publish,
    "download-batch": _download_batch,
    "convert-batch": _convert_batch,
}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--batch", type=json.loads)
    parser.add_argument("--list", type=Path)
    run_job(_JOBS, parser)
