"""The process that scans files. A decoder that crashes or hangs takes only this down."""

import sys
from pathlib import Path
from typing import Any

from trajcache.lerobot.info import DamagedFileError, reading
from trajcache.workers import Message, OnProgress, serve

_OF_AN_UNSUITABLE_LIBRARY = (ImportError, AttributeError, TypeError)


class Scanner:
    """Imports only what its tasks need: a worker that decodes video does not wait for pyarrow."""

    def start(self, setup: Message) -> Message:
        self._root, self._setup = Path(setup["root"]), setup
        return {}

    def handle(self, task: Message, progress: OnProgress) -> Any:
        scan: Any
        if task["kind"] == "video":
            from trajcache.lerobot.audit.scan_video import scan_video as scan

            arguments = [task["start"], task["stop"]]
        elif task["kind"] == "table":
            from trajcache.lerobot.audit.scan_table import scan_table as scan

            arguments = [self._setup]
        else:
            from trajcache.lerobot.audit.scan_images import scan_images as scan

            arguments = [self._setup["images"], task["part"], task["parts"]]
        try:
            with reading(self._root, task["file"]) as path:
                return scan(path, *arguments, progress)
        except DamagedFileError as error:
            is_passing = error.is_passing or isinstance(error.__cause__, _OF_AN_UNSUITABLE_LIBRARY)
            return {"failure": error.cause, "fix": error.fix, "is_passing": is_passing}


if __name__ == "__main__":
    sys.modules["pandas"] = None  # type: ignore[assignment]  # pyarrow would spend half a second on importing it.
    serve(Scanner())
