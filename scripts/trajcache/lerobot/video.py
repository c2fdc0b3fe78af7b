"""Open a dataset's video."""

from pathlib import Path
from typing import Any

import av

# A playlist under a video's name could otherwise name any other file.
_OPTIONS = {"format_whitelist": "mov,matroska,avi", "protocol_whitelist": "file"}
# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless it is told not to.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}


def open_video(path: Path) -> Any:
    # FFmpeg would take the start of a relative path with a colon for a protocol.
    return av.open(str(path.absolute()), container_options=_OPTIONS, **_ANY_TAGS)
