"""The jobs of rules/lerobot.smk. Each imports only what it needs."""

import argparse

from trajcache.config import Config
from trajcache.console import logger
from trajcache.lerobot.audit.build import open_gate, write_audit
from trajcache.lerobot.audit.report import read_audit
from trajcache.lerobot.returns import built_returns
from trajcache.lerobot.targets import audit_target, probe_target, returns_target
from trajcache.workflow.jobs import run_job


def _audit(config: Config, job: argparse.Namespace) -> None:
    write_audit(audit_target(config, job.lerobot_dataset), config, workers=job.threads, manifest=job.manifest)


def _publish_audit(config: Config, job: argparse.Namespace) -> None:
    target = audit_target(config, job.lerobot_dataset)
    target.close_gate()
    target.cache.commit(job.manifest)
    logger.info(read_audit(target.cache.files[0]).summary())


def _gate(config: Config, job: argparse.Namespace) -> None:
    open_gate(audit_target(config, job.lerobot_dataset))


def _returns(config: Config, job: argparse.Namespace) -> None:
    from trajcache.lerobot.returns_table import write_returns

    write_returns(returns_target(config, job.lerobot_dataset), job.manifest)


def _publish_returns(config: Config, job: argparse.Namespace) -> None:
    target = returns_target(config, job.lerobot_dataset)
    target.cache.commit(job.manifest)
    logger.info(built_returns(target).summary())


def _probe(config: Config, job: argparse.Namespace) -> None:
    from trajcache.lerobot.probe import write_probe

    target, audit = probe_target(config, job.lerobot_dataset), audit_target(config, job.lerobot_dataset)
    write_probe(target, audit.cache.files[0] if target.dataset.probe.rows == "audit" else None)


_JOBS = {
    "audit": _audit,
    "publish-audit": _publish_audit,
    "gate": _gate,
    "returns": _returns,
    "publish-returns": _publish_returns,
    "probe": _probe,
}


if __name__ == "__main__":
    run_job(_JOBS)
