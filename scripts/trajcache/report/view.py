"""What the page shows of one cache, and how much."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from trajcache.lerobot.audit.report import Audit
from trajcache.report.charts import ActionRange, Histogram, Lines
from trajcache.report.pictures import Strip

STRIPS = 4
STEPS = 8
CAMERAS = 4
ROWS = 50_000


@dataclass
class View:
    facts: dict[str, object] = field(default_factory=dict)
    #: Sentences that say what is a sample, and of what.
    sampled: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    strips: list[Strip] = field(default_factory=list)
    histograms: list[Histogram] = field(default_factory=list)
    lines: Lines | None = None
    actions: list[ActionRange] = field(default_factory=list)
    audit: Audit | None = None
    #: For each of the audit's first findings, the frames around it.
    faults: list[list[Strip]] = field(default_factory=list)
    text: str = ""

    def choose(self, wanted: int, total: int, sentence: str) -> list[int]:
        """`spread`, which the page owns up to unless it is all. `sentence` has {} in place of the numbers."""
        if wanted < total:
            self.sampled.append(sentence.format(f"{wanted:,} of {total:,}") + ", evenly spread.")
        return spread(wanted, total)

    def choose_rows(self, total: int) -> NDArray[np.int64]:
        """At random, because a stride could keep step with the episodes."""
        if total <= ROWS:
            return np.arange(total)
        self.sampled.append(f"Actions are from {ROWS:,} of {total:,} rows, drawn at random.")
        return np.unique(np.random.default_rng(0).choice(total, ROWS, replace=False))


def spread(wanted: int, total: int) -> list[int]:
    """Up to `wanted` of the numbers below `total`, evenly from the first to the last."""
    count = min(wanted, total)
    return [number * (total - 1) // max(count - 1, 1) for number in range(count)]


def episodes_for(cameras: int) -> int:
    """How many episodes get strips, if each has so many."""
    return max(2, STRIPS // max(cameras, 1))
