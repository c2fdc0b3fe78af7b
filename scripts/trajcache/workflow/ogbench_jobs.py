"""The jobs of rules/ogbench.smk. Each imports only what it needs."""

import argparse
import json
from pathlib import Path

from trajcache.config import Config, load_config
from trajcache.console import reporting
from trajcache.ogbench.targets import find_source, pixel_target, state_target
from trajcache.ogbench.work import PixelWork, part_count


def _collect(config: Config, job: argparse.Namespace) -> None:
    from trajcache.ogbench.collected_release import collect_release

    collect_release(find_source(config), job.budget, workers=job.threads, stall_seconds=config.ogbench.stall_seconds)


def _check_states(config: Config, job: argparse.Namespace) -> None:
    from trajcache.ogbench.state import check_states

    check_states(state_target(config, job.budget))


def _write_states(config: Config, job: argparse.Namespace) -> None:
    from trajcache.ogbench.state import write_states

    write_states(state_target(config, job.budget))


def _pack(config: Config, job: argparse.Namespace) -> None:
    from trajcache.ogbench.pack import pack_episodes

    pack_episodes(pixel_target(config, job.budget), config, PixelWork(job.plan.parent))


def _render(config: Config, job: argparse.Namespace) -> None:
    from trajcache.ogbench.parts import render_part

    part, parts = job.part
    render_part(config, PixelWork(job.plan.parent), part, parts, workers=job.threads)
    # Snakemake clears the cache's paths before assembly starts, and hours may have passed since they were looked at.
    pixel_target(config, job.budget).cache.inspect()


def _assemble(config: Config, job: argparse.Namespace) -> None:
    from trajcache.ogbench.assemble import assemble

    cache = pixel_target(config, job.budget).cache
    assemble(cache, config, PixelWork(job.plan.parent), part_count(config, job.budget))


_JOBS = {
    "collect": _collect,
    "check-states": _check_states,
    "write-states": _write_states,
    "pack": _pack,
    "render": _render,
    "assemble": _assemble,
}


def _main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("settings", type=json.loads)
    parser.add_argument("budget", type=int)
    parser.add_argument("name", choices=_JOBS)
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--plan", type=Path)
    parser.add_argument("--part", type=int, nargs=2)
    parser.add_argument("--threads", type=int)
    job = parser.parse_args()
    with reporting(job.log):
        _JOBS[job.name](load_config(job.settings), job)


if __name__ == "__main__":
    _main()
