"""The statistics by which lerobot normalises, in its shapes. They are exact: of every row and every pixel."""

import os
from typing import BinaryIO

import numpy as np

from trajcache.episode import Rows

Statistics = dict[str, Rows]

_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
_LEVELS = np.arange(256) / 255


def of_rows(rows: Rows) -> Statistics:
    values = rows.reshape(len(rows), -1).astype(np.float64)
    moments = {"min": values.min(0), "max": values.max(0), "mean": values.mean(0), "std": values.std(0)}
    quantiles = np.quantile(values, list(_QUANTILES.values()), axis=0, overwrite_input=True)
    return moments | {"count": np.array([len(rows)])} | dict(zip(_QUANTILES, quantiles, strict=True))


def of_histogram(histogram: Rows, frames: int) -> Statistics:
    """`histogram` counts each channel's 256 levels."""
    below = histogram.cumsum(1)
    pixels = below[:, -1:]

    def level(rank: Rows | int) -> Rows:
        return np.asarray(_LEVELS[(below > rank).argmax(1)])

    shares = histogram / pixels
    mean = (shares * _LEVELS).sum(1)
    deviation = np.sqrt((shares * (_LEVELS - mean[:, None]) ** 2).sum(1))
    values = {"min": level(0), "max": level(pixels - 1), "mean": mean, "std": deviation}
    quantiles = {name: level(share * (pixels - 1)).reshape(-1, 1, 1) for name, share in _QUANTILES.items()}
    return {name: value.reshape(-1, 1, 1) for name, value in values.items()} | {"count": np.array([frames])} | quantiles


class Spool:
    """Keeps all episodes' rows on disk, since a quantile needs them all. Only one dimension is ever in memory."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._lengths: list[int] = []
        self._offsets: dict[str, list[int]] = {}
        self._kinds: dict[str, tuple[np.dtype[np.generic], int]] = {}

    def add(self, columns: dict[str, Rows]) -> None:
        for name, rows in columns.items():
            self._offsets.setdefault(name, []).append(self._file.tell())
            self._kinds[name] = rows.dtype, rows.size // len(rows)
            self._file.write(rows.T.tobytes())
        self._lengths.append(len(rows))

    def statistics(self) -> dict[str, Statistics]:
        self._file.flush()
        return {name: self._of_column(name) for name in self._offsets}

    def _of_column(self, name: str) -> Statistics:
        dtype, width = self._kinds[name]
        places = list(zip(self._offsets[name], (length * dtype.itemsize for length in self._lengths), strict=True))
        dimensions = []
        for dimension in range(width):
            stored = b"".join(os.pread(self._file.fileno(), size, start + dimension * size) for start, size in places)
            dimensions.append(of_rows(np.frombuffer(stored, dtype)))
        joined = {key: np.concatenate([one[key] for one in dimensions]) for key in dimensions[0]}
        return joined | {"count": dimensions[0]["count"]}
