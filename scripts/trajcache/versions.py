"""Versions of the packages that decide a simulation's states and pixels, found without importing them."""

import functools
import json
import subprocess
from importlib import metadata

from trajcache import launch
from trajcache.errors import TrajcacheError

SIMULATOR_PACKAGES = ("mujoco", "ogbench")

Versions = dict[str, str]


@functools.cache
def simulator_versions(python: str | None = None) -> Versions:
    """The versions in this interpreter, or in the one at `python`."""
    if python is None:
        try:
            return {name: metadata.version(name) for name in SIMULATOR_PACKAGES}
        except metadata.PackageNotFoundError as error:
            raise TrajcacheError(f"{error.name} is not installed. Install it with: pip install ogbench") from None
    try:
        answer = subprocess.run(
            launch.command("trajcache.versions", python), capture_output=True, text=True, check=True
        )
        return dict(json.loads(answer.stdout))
    except subprocess.CalledProcessError as error:
        cause = (error.stderr.strip().splitlines() or [f"exit status {error.returncode}"])[-1]
    except (OSError, ValueError) as error:
        cause = str(error)
    raise TrajcacheError(f"ogbench.python: {python} must be Python 3.10 or later with OGBench, but: {cause}")


if __name__ == "__main__":
    try:
        print(json.dumps(simulator_versions()))
    except TrajcacheError as missing:
        raise SystemExit(missing) from None
