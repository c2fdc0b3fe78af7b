"""The jobs of rules/atari.smk. Each imports only what it needs."""

import argparse
import json
import shutil
from pathlib import Path
from typing import Any

from trajcache.atari import steps
from trajcache.atari.shards import game_named, parse_shard, sample_shard
from trajcache.atari.targets import Target, target_of
from trajcache.config import Config
from trajcache.store.atomic import atomic_write
from trajcache.workflow.jobs import run_job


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
    built = json.loads(target.cache.sidecar.read_bytes())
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


def _left_to_do(config: Config, job: argparse.Namespace, batch: dict[str, Any]) -> list[Target]:
    """An earlier attempt, or another run, may have built some of the batch since it was planned."""
    first = parse_shard(job.shard)
    targets = (target_of(config, first._replace(number=number)) for number in batch["shards"])
    return [target for target in targets if not target.is_current() or batch["force"]]


def _download_batch(config: Config, job: argparse.Namespace) -> None:
    steps.download(_left_to_do(config, job, job.batch))
    with atomic_write(job.list) as file:
        file.write(json.dumps(job.batch).encode())


def _convert_batch(config: Config, job: argparse.Namespace) -> None:
    for target in _left_to_do(config, job, json.loads(job.list.read_bytes())):
        steps.convert_and_finish(target, config.atari, job.threads)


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
