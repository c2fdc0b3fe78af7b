"""Lay out a working directory. It gets what users edit; the rules stay in the package, and are upgraded with it."""

import os
from pathlib import Path

from trajcache.errors import TrajcacheError
from trajcache.store.atomic import write_once, writing
from trajcache.store.paths import user_path
from trajcache.workflow.files import ROOT

_COPIED = ("config/config.yaml", "config/README.md", "profiles/default/profile.yaml", "profiles/slurm/profile.yaml")


def init_folder(folder: str | os.PathLike[str]) -> list[Path]:
    """Write the files that `folder` lacks, and return their paths."""
    folder = user_path(folder)
    snakefile = (ROOT / "Snakefile").read_text().replace('"rules/workflow.smk"', "RULES")
    files = {folder / name: (ROOT / name).read_bytes() for name in _COPIED}
    files[folder / "Snakefile"] = f"from trajcache.workflow.files import RULES\n\n\n{snakefile}".encode()
    for other in (folder / top / name for top in ("", "workflow") for name in ("Snakefile", "snakefile")):
        if other.exists() and b"trajcache.workflow.files import RULES" not in other.read_bytes():
            raise TrajcacheError(f"{other}: another workflow is here. Choose a new folder, or use ours as a module.")
    written = [path for path in files if not os.path.lexists(path)]
    for path in written:
        write_once(path, files[path])
    # `--profile slurm` looks in the working directory.
    if not os.path.lexists(link := folder / "slurm"):
        with writing(link):
            link.symlink_to("profiles/slurm")
        written.append(link)
    return written
