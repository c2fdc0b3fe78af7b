"""The jobs of rules/report.smk."""

import argparse

from trajcache.config import Config
from trajcache.report.build import write_report
from trajcache.report.target import Target, page_cache
from trajcache.workflow.jobs import run_job


def _write(config: Config, job: argparse.Namespace) -> None:
    write_report(Target(page_cache(config), config), job.manifest)


def _publish(config: Config, job: argparse.Namespace) -> None:
    page_cache(config).commit(job.manifest)


if __name__ == "__main__":
    run_job({"write": _write, "publish": _publish})
