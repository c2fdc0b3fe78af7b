"""Say how this machine would render, how fast, and how to get what is missing."""

import importlib.util
import os
import shutil
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from trajcache import __version__
from trajcache.config import load_config
from trajcache.render import gl
from trajcache.versions import simulator_versions
from trajcache.workers import Message, WorkerPool, usable_cores

_NEEDED = ("snakemake", "numpy", "numba", "h5py", "zarr", "pyarrow", "av")
_PROGRAMS = {
    "sbatch": "--profile slurm needs it: run Snakemake on the cluster's login node",
    "conda": "only --sdm conda needs it, at 24.7.1 or later",
}
_EXTRAS = ("torch", "tianshou", "tensorflow", "lerobot")


def examine(python: str | os.PathLike[str] | None = None, renderer: str | None = None) -> Iterator[str]:
    """Yield the report's lines. Raise, with the fix, if nothing can render. The arguments are `ogbench` keys."""
    settings = load_config({"ogbench": {"python": python, "renderer": renderer}}).ogbench
    yield _line("trajcache", f"{__version__}, with {usable_cores()} usable cores")
    for package in _NEEDED:
        try:
            yield _line(package, metadata.version(package))
        except metadata.PackageNotFoundError:
            yield _line(package, f"missing. Fix: pip install {package}")
    for extra in _EXTRAS:
        absent = f"optional. To add it, in the clone: pip install '.[{extra}]'"
        yield _line(extra, "installed" if importlib.util.find_spec(extra) else absent)
    for program, use in _PROGRAMS.items():
        yield _line(program, shutil.which(program) or f"not on PATH; {use}")

    simulator_versions(settings.interpreter)  # Explains an interpreter that cannot start a worker.
    with WorkerPool(
        "trajcache.doctor.worker",
        [{"env": settings.env}],
        stall_seconds=settings.stall_seconds,
        python=settings.interpreter,
        environment=gl.driver_environment(),
    ) as pool:
        (found,) = pool.greetings
        yield _line("renders under", ", ".join(f"{name} {version}" for name, version in found["versions"].items()))
        yield _line("back end", found["backend"])
        yield _line("device", f"{found['gl_renderer']}, OpenGL {found['gl_version']}")
        if advice := _advice(found):
            yield _line("to go faster", advice)
        for name, label in (("plain", "plain replay"), (settings.renderer, f"renderer: {settings.renderer}")):
            yield _line(label, f"{pool.run([{'renderer': name}])[0]:,.1f} frames/s in one worker")


def _advice(found: Message) -> str | None:
    if not gl.is_software(found):
        return None if found["on_cuda"] else "on an NVIDIA card, renderer: fast uses CUDA after pip install '.[cuda]'"
    if Path("/dev/nvidiactl").exists():
        return (
            "there is an NVIDIA card, but OpenGL is software. Install the card's EGL driver (libnvidia-gl; in a "
            "container, NVIDIA_DRIVER_CAPABILITIES=all), and check CUDA_VISIBLE_DEVICES"
        )
    return "this is software OpenGL. Use a GPU (on a cluster: srun --gpus 1 trajcache doctor), or renderer: fast"


def _line(subject: str, finding: str) -> str:
    return f"{subject + ':':<17} {finding}"
