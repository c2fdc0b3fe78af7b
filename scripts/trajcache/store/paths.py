"""Paths as users type them."""

import os
from pathlib import Path


def user_path(typed: str | os.PathLike[str]) -> Path:
    # Path.expanduser raises for an unknown user; a shell leaves such a name as it is.
    return Path(os.path.expanduser(typed))  # noqa: PTH111
