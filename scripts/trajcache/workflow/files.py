"""Where the workflow's own files are: inside the package when it was installed from a wheel, else in the checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]

ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parents[1]
#: For `module` in a Snakefile of your own.
SNAKEFILE = str(ROOT / "Snakefile")
RULES = str(ROOT / "rules" / "workflow.smk")

#: Intermediates and logs, in the working directory: runs from different directories share only finished files.
WORK_FOLDER = Path(".trajcache")
