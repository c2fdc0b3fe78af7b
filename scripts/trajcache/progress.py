"""Progress of a long job: a bar on a terminal, and plain lines everywhere else."""

import logging
import sys
import time

from tqdm import tqdm

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 15
_LONG_SECONDS = 300


class Progress:
    """`total` units of work in this job. The bar's time left also counts the `later` units of the jobs after it.

    If all of that will take long, the first line says how long, and adds `advice`.
    """

    def __init__(self, title: str, total: int, unit: str, later: int = 0, advice: str | None = None) -> None:
        self._later, self._advice = later, advice
        self._title, self._total, self._unit = title, total, unit
        self._done = 0
        self._started = self._last_line = time.monotonic()
        self._bar = tqdm(
            desc=title,
            total=total + later,
            unit=f" {unit}",
            bar_format="{l_bar}{bar}| {n_fmt}/{total_fmt}, {rate_noinv_fmt}, {remaining} left",
            smoothing=0,
            leave=False,
            disable=not sys.stderr.isatty(),
        )

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._bar.close()
        if error_type is None and self._done:
            logger.info(self._line())

    def advance(self, count: int) -> None:
        self._done += count
        self._bar.update(count)
        if self._done and time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            expected = (self._total + self._later) / self._rate()
            if self._advice and expected > _LONG_SECONDS:
                self._bar.clear()
                logger.warning(f"Expect about {expected / 60:.0f} minutes. {self._advice}")
            self._advice = None
            logger.info(self._line(), extra={"log_only": not self._bar.disable})

    def _rate(self) -> float:
        return self._done / (time.monotonic() - self._started)

    def _line(self) -> str:
        rate = self._rate()
        left = tqdm.format_interval(max(self._total - self._done, 0) / rate)
        return f"{self._title}: {self._done}/{self._total} {self._unit}, {rate:.1f} {self._unit}/s, {left} left"
