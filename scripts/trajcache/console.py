"""How a command talks to its user: messages on stderr and in a log, and errors without a traceback."""

import contextlib
import logging
import os
import signal
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

from trajcache.errors import TrajcacheError

logger = logging.getLogger("trajcache")

#: Names a folder in which a job leaves its error, for the workflow to print when it ends.
ERRORS_VARIABLE = "TRAJCACHE_ERRORS"


@contextlib.contextmanager
def reporting(log: Path | None = None) -> Iterator[None]:
    terminal = logging.StreamHandler()
    terminal.addFilter(lambda record: not getattr(record, "log_only", False))
    logger.addHandler(terminal)
    if log is not None:
        logger.addHandler(logging.FileHandler(log, encoding="utf-8"))
    logger.setLevel(logging.INFO)
    logger.propagate = False
    # A scheduler cancels with SIGTERM: unwind, so that workers stop and partial files go.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    except (TrajcacheError, OSError) as error:
        logger.error("error: %s", error, extra={"log_only": _hand_over(f"error: {error}")})
        sys.exit(1)
    except KeyboardInterrupt:
        logger.error("Interrupted. Finished work is kept: run again to resume.")
        sys.exit(128 + signal.SIGINT)


def _hand_over(message: str) -> bool:
    try:
        Path(os.environ[ERRORS_VARIABLE], uuid.uuid4().hex).write_text(message, "utf-8", "replace")
    except (KeyError, OSError):
        return False
    return True
