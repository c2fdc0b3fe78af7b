"""Read chosen arrays from pickles that are alike, and nothing else of them.

    file:     ##..#[ rgb          ]#..#[ depth                    ]#..#..#       # opcodes   . small arrays
    checked:  ------               ----                            -------

A recording's frames differ only in their arrays' bytes. So one is parsed, and in the next it is enough to compare the
opcodes: if they are the same, so is the place of every array.
"""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from trajcache.episode import Rows
from trajcache.robotwin.pickle_parser import Array, PickleError, Span, parse

Key = tuple[str, ...]

# Reading through less than a page is cheaper than another request.
_WORTH_SKIPPING = 4096


class MissingKeyError(PickleError):
    pass


@dataclass(frozen=True)
class _Opcodes:
    """A stretch of the file, as one number, and the mask of the bits that are not small arrays."""

    start: int
    size: int
    mask: int
    expected: int


class PickleMap:
    def __init__(self, descriptor: int) -> None:
        self._content, spans, end = parse(descriptor)
        self._stretches: list[_Opcodes] = []
        start, mask = 0, bytearray()
        for span in [*spans, Span(end, _WORTH_SKIPPING)]:
            mask += b"\xff" * (span.start - start - len(mask))
            if span.size < _WORTH_SKIPPING:
                mask += bytes(span.size)
                continue
            bits = int.from_bytes(mask, "big")
            found = int.from_bytes(os.pread(descriptor, len(mask), start), "big")
            self._stretches.append(_Opcodes(start, len(mask), bits, found & bits))
            start, mask = span.start + span.size, bytearray()

    def fits(self, descriptor: int) -> bool:
        for stretch in self._stretches:
            found = os.pread(descriptor, stretch.size, stretch.start)
            if len(found) < stretch.size or int.from_bytes(found, "big") & stretch.mask != stretch.expected:
                return False
        return True

    def ranges(self, keys: Iterable[Key]) -> list[tuple[int, int]]:
        """The starts and sizes of what `fits` and `read` would read."""
        data = [value.data for value in map(self._find, keys) if isinstance(value, Array)]
        parts: list[_Opcodes | Span] = [*self._stretches, *(span for span in data if isinstance(span, Span))]
        ranges: list[tuple[int, int]] = []
        for start, size in sorted((part.start, part.size) for part in parts):
            if ranges and start <= sum(ranges[-1]):
                ranges[-1] = (ranges[-1][0], max(ranges[-1][1], start + size - ranges[-1][0]))
            else:
                ranges.append((start, size))
        return ranges

    def read(self, descriptor: int, key: Key) -> Rows:
        value = self._find(key)
        if isinstance(value, Array):
            return _read_array(descriptor, value, key)
        if isinstance(value, list) and all(map(_is_number, value)):
            numbers = [_read_array(descriptor, item, key) if isinstance(item, Array) else item for item in value]
            return np.array(numbers, np.float64)
        raise PickleError(f"holds no array of numbers under {'/'.join(key)}")

    def _find(self, key: Key) -> Any:
        value = self._content
        for depth, part in enumerate(key):
            if not isinstance(value, dict) or part not in value:
                present = ", ".join(value) if isinstance(value, dict) and value else "no keys"
                raise MissingKeyError(f"has no {'/'.join(key[: depth + 1])} (there: {present:.300})")
            value = value[part]
        return value


def _is_number(item: Any) -> bool:
    return item.shape == () if isinstance(item, Array) else isinstance(item, int) and abs(item) < 2**63


def _read_array(descriptor: int, array: Array, key: Key) -> Rows:
    if not re.fullmatch(r"[<>=|](b1|[iu][1248]|f[248])", array.dtype):
        raise PickleError(f"holds dtype {array.dtype!r:.50} under {'/'.join(key)}, not numbers")
    data = array.data
    try:
        if isinstance(data, Span):
            stored = os.pread(descriptor, data.size, data.start)
            data = stored.decode().encode("latin-1") if data.is_text else stored
        return np.frombuffer(data, array.dtype).reshape(array.shape).transpose(array.axes)
    except ValueError:
        raise PickleError(f"is damaged: the bytes of {'/'.join(key)} do not fit its shape") from None
