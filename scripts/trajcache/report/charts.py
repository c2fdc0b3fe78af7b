"""The numbers behind the charts. Positions and sizes are in percent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

_BINS = 24
_DIMENSIONS = 64


@dataclass(frozen=True)
class Bar:
    low: float
    high: float
    count: int


@dataclass(frozen=True)
class Histogram:
    title: str
    bars: list[Bar]
    #: Such as the mean.
    figures: dict[str, float]


@dataclass(frozen=True)
class ActionRange:
    name: str
    #: count, mean, std, min, 5%, 50%, 95% and max of the finite values.
    figures: dict[str, float]
    #: The same, on a scale that all dimensions share.
    places: dict[str, float]
    not_finite: int


@dataclass(frozen=True)
class Lines:
    title: str
    #: By name, the points of an SVG polyline.
    points: dict[str, str]
    right: int
    top: float


def histogram(title: str, values: ArrayLike, *, are_labels: bool = False) -> Histogram:
    """Whole numbers get bins of whole numbers. With `are_labels` each gets its own, and they have no mean."""
    series = pd.Series(np.asarray(values, np.float64))
    finite = series[np.isfinite(series)]
    figures = {"not finite": len(series) - len(finite)} if len(finite) < len(series) else {}
    if finite.empty:
        return Histogram(title, [], dict(figures))
    low, high = finite.min(), finite.max()
    is_whole = bool((finite % 1 == 0).all())
    width = np.ceil((high - low + 1) / _BINS) if is_whole else (high - low) / _BINS or 1
    counts = np.bincount(((finite - low) // width).clip(upper=_BINS - 1).astype(int))
    bars = [
        Bar(low + number * width, min(low + (number + 1) * width - is_whole, high), count)
        for number, count in enumerate(counts.tolist())
    ]
    summary = {"in use": finite.nunique()} if are_labels else finite.agg(["min", "median", "mean", "max"]).to_dict()
    return Histogram(title, bars, summary | figures)


def action_ranges(actions: NDArray[Any], names: Sequence[str] = ()) -> list[ActionRange]:
    """Of the first dimensions, if there are very many."""
    if not actions.size:
        return []
    values = actions.reshape(len(actions), -1)
    labels = names if len(names) == values.shape[1] else list(map(str, range(values.shape[1])))
    table = pd.DataFrame(values[:, :_DIMENSIONS].astype(np.float64)).replace([np.inf, -np.inf], np.nan)
    figures = table.describe(percentiles=[0.05, 0.5, 0.95])
    low, high = figures.loc["min"].min(), figures.loc["max"].max()
    places = (100 * (figures - low) / (high - low or 1)).fillna(0).round(1)
    return [
        ActionRange(labels[at], figures[at].to_dict(), places[at].to_dict(), int(table[at].isna().sum()))
        for at in table
    ]


def lines(title: str, series: Mapping[str, tuple[Sequence[int], NDArray[Any]]]) -> Lines:
    """Each series is its steps, and its values, which are not negative."""
    right = max(steps[-1] for steps, _ in series.values())
    top = max(float(values.max()) for _, values in series.values())
    points = {
        name: " ".join(
            f"{100 * x / (right or 1):.1f},{100 - 100 * y / (top or 1):.1f}" for x, y in zip(*xy, strict=True)
        )
        for name, xy in series.items()
    }
    return Lines(title, points, right, top)
