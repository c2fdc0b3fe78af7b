"""The jobs of rules/ogbench.smk. Each imports only what it needs."""

import argparse
from pathlib import Path

from trajcache.config import Config
from trajcache.ogbench.targets import find_source, pixel_cache, pixel_target, state_cache, state_target
from trajcache.ogbench.work import PixelWork, part_count
from trajcache.workflow.jobs import run_job


def _collect(config: Config, job: argparse.Namespace) -> None:
    from trajcache.ogbench.collected_release import collect_release

    collect_release(
        find_source(config), int(job.budget), workers=job.threads, stall_seconds=config.ogbench.stall_seconds
    )


def _build_states(config: Config, job: argparse.Namespace) -> None:
    from trajcache.ogbench.state import write_states

    write_states(state_target(config, int(job.budget)), job.manifest)


def _publish_states(config: Config, job: argparse.Namespace) -> None:
    state_cache(config.ogbench_dir, job.budget).commit(job.manifest)


def _pack(config: Config, job: argparse.Namespace) -> None:
    from trajcache.ogbench.pack import pack_episodes

    pack_episodes(pixel_target(config, int(job.budget)), config, PixelWork(job.plan.parent))


def _render(config: Config, job: argparse.Namespace) -> None:
    from trajcache.ogbench.parts import render_part

    part, parts = int(job.part), int(job.parts)
    render_part(config, PixelWork(job.plan.parent), part, parts, workers=job.threads)


def _assemble(config: Config, job: argparse.Namespace) -> None:
    from trajcache.ogbench.assemble import assemble

    cache = pixel_cache(config.ogbench_dir, job.budget)
    assemble(cache, config, PixelWork(job.plan.parent), part_count(config, int(job.budget)), job.manifest)


def _publish_pixels(config: Config, job: argparse.Namespace) -> None:
    pixel_cache(config.ogbench_dir, job.budget).commit(job.manifest)


_JOBS = {
    "collect": _collect,
    "build-states": _build_states,
    "publish-states": _publish_states,
    "pack": _pack,
    "render": _render,
    "assemble": _assemble,
    "publish-pixels": _publish_pixels,
}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--plan", type=Path)
    run_job(_JOBS, parser)
