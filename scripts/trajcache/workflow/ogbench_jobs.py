"""The jobs of rules/ogbench.smk. Each imports only what it needs."""

import argparse
import json
from pathlib import Path

from trajcache.config import Config, load_config
from trajcache.console import reporting
from trajcache.ogbench.targets import find_source, pixel_cache, pixel_target, state_cache, state_target
from trajcache.ogbench.work import PixelWork, part_count


def _collect(config: Config, job: argparse.Namespace) -> None:
    from trajcache.ogbench.collected_release import collect_release

    collect_release(find_source(config), job.budget, workers=job.threads, stall_seconds=config.ogbench.stall_seconds)


def _build_states(config: Config, job: argparse.Namespace) -> None:
    from trajcache.ogbench.state import write_states

    write_states(state_target(config, job.budget), job.manifest)


def _publish_states(config: Config, job: argparse.Namespace) -> None:
    state_cache(config.ogbench_dir, f"{job.budget:04d}").commit(job.manifest)


def _pack(config: Config, job: argparse.Namespace) -> None:
    from trajcache.ogbench.pack import pack_episodes

    pack_episodes(pixel_target(config, job.budget), config, PixelWork(job.plan.parent))


def _render(config: Config, job: argparse.Namespace) -> None:
    from trajcache.ogbench.parts import render_part

    part, parts = job.part
    render_part(config, PixelWork(job.plan.parent), part, parts, workers=job.threads)


def _assemble(config: Config, job: argparse.Namespace) -> None:
    from trajcache.ogbench.assemble import assemble

    cache = pixel_cache(config.ogbench_dir, f"{job.budget:04d}")
    assemble(cache, config, PixelWork(job.plan.parent), part_count(config, job.budget), job.manifest)


def _publish_pixels(config: Config, job: argparse.Namespace) -> None:
    pixel_cache(config.ogbench_dir, f"{job.budget:04d}").commit(job.manifest)


_JOBS = {
    "collect": _collect,
    "build-states": _build_states,
    "publish-states": _publish_states,
    "pack": _pack,
    "render": _render,
    "assemble": _assemble,
    "publish-pixels": _publish_pixels,
}


def _main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("settings", type=json.loads)
    parser.add_argument("budget", type=int)
    parser.add_argument("name", choices=_JOBS)
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--plan", type=Path)
    parser.add_argument("--manifest", type=Path)
    parser.add_argument("--part", type=int, nargs=2)
    parser.add_argument("--threads", type=int)
    job = parser.parse_args()
    with reporting(job.log):
        _JOBS[job.name](load_config(job.settings), job)


if __name__ == "__main__":
    _main()
