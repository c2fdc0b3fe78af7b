"""Do all that needs the network, so that the rest of a build can run without it."""

import subprocess
import sys
from collections.abc import Sequence

from snakemake.cli import parse_args

from trajcache.errors import TrajcacheError


def prepare(arguments: Sequence[str]) -> None:
    """`arguments` are those that the build will give to Snakemake."""
    _, options = parse_args(list(arguments))
    if options.use_conda or any(method.name == "CONDA" for method in options.software_deployment_method):
        _snakemake(*arguments, "--conda-create-envs-only")
    names = _snakemake(*arguments, "--list-rules", stdout=subprocess.PIPE).split()
    _snakemake(*arguments, "--until", *(name for name in names if "download_" in name))


def _snakemake(*arguments: str, stdout: int | None = None) -> str:
    result = subprocess.run([sys.executable, "-m", "snakemake", *arguments], stdout=stdout, text=True, check=False)
    if result.returncode:
        raise TrajcacheError("the build is not prepared: Snakemake's message is above.")
    return result.stdout
