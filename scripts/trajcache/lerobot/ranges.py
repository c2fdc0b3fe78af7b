"""Sets of whole numbers as sorted, half-open [start, stop] pairs."""

from collections.abc import Iterable, Sequence
from typing import Any

Ranges = list[list[int]]


def merged(ranges: Iterable[Sequence[int]]) -> Ranges:
    result: Ranges = []
    for start, stop in sorted((start, stop) for start, stop in ranges if start < stop):
        if result and start <= result[-1][1]:
            result[-1][1] = max(result[-1][1], stop)
        else:
            result.append([start, stop])
    return result


def where(mask: Any, offset: int = 0) -> Ranges:
    """The positions at which a numpy array of booleans is true."""
    if not mask.any():
        return []
    edges = ((mask[1:] != mask[:-1]).nonzero()[0] + 1).tolist()
    edges = [0] * bool(mask[0]) + edges + [len(mask)] * bool(mask[-1])
    return [[offset + start, offset + stop] for start, stop in zip(edges[::2], edges[1::2], strict=True)]


def shifted(ranges: Ranges, offset: int) -> Ranges:
    return [[start + offset, stop + offset] for start, stop in ranges]


def size(ranges: Ranges) -> int:
    return sum(stop - start for start, stop in ranges)


def in_words(ranges: Ranges, noun: str) -> str:
    """Such as "frames 3, 7 to 9"."""
    parts = [str(start) if stop == start + 1 else f"{start} to {stop - 1}" for start, stop in ranges[:3]]
    rest = f" and {size(ranges[3:])} more" if ranges[3:] else ""
    return f"{noun}{'s' * (size(ranges) != 1)} {', '.join(parts)}{rest}"
