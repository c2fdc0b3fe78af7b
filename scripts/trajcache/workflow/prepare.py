"""Do all that needs the network, so that the rest of a build can run without it."""

import subprocess
import sys
from collections.abc import Sequence

from snakemake.cli import parse_args

from trajcache.errors import TrajcacheError


def prepare(arguments: Sequence[str]) -> str:
    """`arguments` are those that the build will give to Snakemake. Return a line that says what was done."""
    _, options = parse_args(list(arguments))
    if options.use_conda or any(method.name == "CONDA" for method in options.software_deployment_method):
        _snakemake(arguments, "--conda-create-envs-only")
    names = _snakemake(arguments, "--list-rules", stdout=subprocess.PIPE).split()
    if downloads := [name for name in names if "download_" in name]:
        _snakemake(arguments, "--until", *downloads)
    if options.dryrun:
        return "This was a dry run: nothing is prepared."
    return "Prepared: the same arguments now build without the network."


def _snakemake(arguments: Sequence[str], *options: str, stdout: int | None = None) -> str:
    end = [*arguments, "--"].index("--")  # Only targets follow it.
    command = [sys.executable, "-m", "snakemake", *arguments[:end], *options, *arguments[end:]]
    result = subprocess.run(command, stdout=stdout, text=True, check=False)
    if result.returncode:
        raise TrajcacheError("the build is not prepared: Snakemake's message is above.")
    return result.stdout
