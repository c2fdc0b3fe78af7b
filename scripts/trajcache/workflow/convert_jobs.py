"""The jobs of rules/convert.smk."""

import argparse

from trajcache.config import Config
from trajcache.convert.conversion import folder_cache
from trajcache.convert.names import conversion_named
from trajcache.workflow.jobs import run_job


def _convert(config: Config, job: argparse.Namespace) -> None:
    conversion_named(config, job.conversion).write(job.threads, job.manifest)


def _publish(config: Config, job: argparse.Namespace) -> None:
    folder_cache(config.convert_dir / job.conversion).commit(job.manifest)


if __name__ == "__main__":
    run_job({"convert": _convert, "publish": _publish})
