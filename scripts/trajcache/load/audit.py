"""The rows of a LeRobot dataset that its audit found nothing wrong with."""

import logging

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
    report = read_audit(existing(audit))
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
