"""The jobs of rules/ogbench.smk. Each imports only what it needs."""

import argparse
from pathlib import Path

from trajcache.config import Config
from trajcache.errors import TrajcacheError
from trajcache.ogbench.estimates import part_count
from trajcache.ogbench.names import PixelName
from trajcache.ogbench.official import dataset_target, downloads_folder
from trajcache.ogbench.targets import find_source, pixel_target, state_cache, state_target
from trajcache.ogbench.work import PixelWork
from trajcache.store.urls import local_folder, url_of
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


def _download(config: Config, job: argparse.Namespace) -> None:
    from trajcache.store.download import ZIP, download_all

    file = f"{job.file}.npz"
    if local_folder(config.ogbench.url) is not None:
        raise TrajcacheError(f"{file} is not downloaded, because ogbench.url is a folder. Its files are used in place.")
    download_all([(url_of(config.ogbench.url, file), downloads_folder(config) / file)], ZIP)


def _pack(config: Config, job: argparse.Namespace) -> None:
    from trajcache.ogbench.pack import pack_episodes

    name = PixelName.from_build(job.build)
    target = pixel_target(config, name) if name.budget else dataset_target(config, name)
    pack_episodes(target, config, PixelWork(job.plan.parent))


def _render(config: Config, job: argparse.Namespace) -> None:
    from trajcache.ogbench.parts import render_part

    part, parts = int(job.part), int(job.parts)
    render_part(config, PixelWork(job.plan.parent), part, parts, workers=job.threads)


def _assemble(config: Config, job: argparse.Namespace) -> None:
    from trajcache.ogbench.assemble import assemble

    assemble(config, PixelWork(job.plan.parent), part_count(config, PixelName.from_build(job.build)), job.manifest)


def _publish_pixels(config: Config, job: argparse.Namespace) -> None:
    PixelName.from_stem(job.stem).cache(config.ogbench_dir).commit(job.manifest)


_JOBS = {
    "collect": _collect,
    "build-states": _build_states,
    "publish-states": _publish_states,
    "download": _download,
    "pack": _pack,
    "render": _render,
    "assemble": _assemble,
    "publish-pixels": _publish_pixels,
}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--plan", type=Path)
    run_job(_JOBS, parser)
