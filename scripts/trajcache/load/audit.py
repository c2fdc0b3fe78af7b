"""The rows of a LeRobot dataset that its audit found nothing wrong with."""

import contextlib
import logging
import os
from pathlib import Path

import numpy as np

from trajcache.errors import TrajcacheError
from trajcache.lerobot.audit.report import read_audit
from trajcache.load.epoch import Rows, require_whole
from trajcache.load.reader import PathLike, existing

logger = logging.getLogger(__name__)


def healthy_rows(audit: PathLike, length: int, *, before: int = 0, after: int = 0) -> Rows:
    """The indices to use of a dataset that has `length` rows, which must be all that were audited.

    If a sample also reads rows `before` or `after` its own, such as a chunk of actions, those must be healthy too.
    """
    require_whole(0, before=before, after=after)
    report = read_audit(path := existing(audit))
    _require_current(path, Path(report.dataset["path"]))
    if length != report.dataset["rows"]:
        raise TrajcacheError(
            f"{audit}: describes {report.dataset['rows']} rows, but the dataset has {length}, so its row numbers do "
            "not apply. Open the whole dataset, without episodes=, episode_percentage or max_samples, or audit again."
        )
    for finding in report.findings:
        if finding.severity == "error" and not finding.rows:
            logger.warning(f"{audit}: skipping rows does not mend the error {finding.code!r} in {finding.file!r}.")
    is_healthy = np.ones(length, bool)
    for start, stop in report.bad_rows:
        is_healthy[max(start - after, 0) : stop + before] = False
    return np.flatnonzero(is_healthy)


def _require_current(audit: Path, root: Path) -> None:
    if not root.is_dir():
        logger.warning(f"{audit}: its dataset is not at {root}, so changes since the audit cannot be noticed.")
    audited = audit.stat().st_mtime_ns
    for top in ("meta", "data", "videos"):
        for file in (Path(folder, name) for folder, _, names in os.walk(root / top) for name in names):
            # No tool can set ctime back, as `cp -p` and `rsync` do with mtime.
            with contextlib.suppress(OSError):
                if file.stat().st_ctime_ns > audited:
                    raise TrajcacheError(f"{audit}: {file} has changed since, so other rows may be bad. Audit again.")
