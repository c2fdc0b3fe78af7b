"""Run a trajcache module under any interpreter: `python launch.py MODULE [ARGUMENTS]`.

Jobs and workers may run in an environment where trajcache is not installed. PYTHONPATH would hand them the caller's
MuJoCo along with trajcache, so this script loads the one package by its path.
"""

import importlib.util
import runpy
import sys
from pathlib import Path


def command(module: str, python: str | None = None) -> list[str]:
    """The command line that runs `module` of this very copy of trajcache under `python`."""
    return [python or sys.executable, str(Path(__file__).resolve()), module]


def _main() -> None:
    package = Path(__file__).resolve().parent
    # Python puts a script's folder on the path, where our ogbench/ would shadow the real one.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != package]
    spec = importlib.util.spec_from_file_location("trajcache", package / "__init__.py")
    assert spec is not None and spec.loader is not None
    sys.modules["trajcache"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["trajcache"])
    runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _main()
