"""The jobs of rules/robotwin.smk."""

import argparse

from trajcache.config import Config
from trajcache.robotwin.targets import Target, store_cache, store_path
from trajcache.workflow.jobs import run_job


def _target(config: Config, job: argparse.Namespace) -> Target:
    cache = store_cache(store_path(config.robotwin_dir, job.task, job.episodes))
    return Target(cache, config.robotwin, job.task, int(job.episodes))


def _build(config: Config, job: argparse.Namespace) -> None:
    from trajcache.robotwin.build import write_store

    write_store(_target(config, job), job.threads, job.manifest)


def _publish(config: Config, job: argparse.Namespace) -> None:
    _target(config, job).cache.commit(job.manifest)


if __name__ == "__main__":
    run_job({"build": _build, "publish": _publish})
