"""Undo the row filters of 84×84 grey PNGs.

Sub, Average and Paeth go a pixel at a time. But a frame is nearly the one before it, and where a pixel's filter, stored
byte and three neighbours are all as they were in that frame, so is the pixel: those stretches are copied.
"""

from trajcache.atari.kernels.memory import Pointer, add_vectors, copy_vector, inlined, match_length
from trajcache.atari.kernels.sizes import FILTERED_BYTES, FRAME_BYTES, SIDE, VECTOR

_NONE, _SUB, _UP, _AVERAGE, _PAETH = range(5)
#: Three overlapping vectors cover a row.
_COLUMNS = (0, VECTOR, SIDE - VECTOR)


@inlined
def _predict(kind: int, left: int, above: int, corner: int) -> int:
    if kind == _SUB:
        return left
    if kind == _AVERAGE:
        return (left + above) >> 1
    to_left, to_above, to_corner = abs(above - corner), abs(left - corner), abs(left + above - 2 * corner)
    other = above if to_above <= to_corner else corner
    return left if to_left <= min(to_above, to_corner) else other


@inlined
def _first_row(kind: int, stored: Pointer, source: int, pixels: Pointer, row: int) -> None:
    left = 0
    for x in range(SIDE):
        left = (stored[source + x] + (0 if kind in (_NONE, _UP) else _predict(kind, left, 0, 0))) & 255
        pixels[row + x] = left


@inlined
def _whole_row(kind: int, stored: Pointer, source: int, pixels: Pointer, row: int) -> None:
    left = corner = 0
    for x in range(SIDE):
        above = pixels[row + x - SIDE] + 0
        left, corner = (stored[source + x] + _predict(kind, left, above, corner)) & 255, above
        pixels[row + x] = left


@inlined
def _changes_in_row(kind: int, stored: Pointer, source: int, pixels: Pointer, row: int) -> None:
    for column in _COLUMNS:
        copy_vector(pixels, row + column, pixels, row + column - FRAME_BYTES)
    x = 0
    while x < SIDE:
        same = match_length(stored, source + x, source + x - FILTERED_BYTES, SIDE - x)
        if kind != _SUB:
            same = match_length(pixels, row + x - SIDE, row + x - SIDE - FRAME_BYTES, same)
        x += same
        left, corner = (pixels[row + x - 1] + 0, pixels[row + x - 1 - SIDE] + 0) if x else (0, 0)
        while x < SIDE:
            at = row + x
            above = pixels[at - SIDE] + 0
            left, corner = (stored[source + x] + _predict(kind, left, above, corner)) & 255, above
            pixels[at] = left
            x += 1
            if left == pixels[at - FRAME_BYTES] and (kind == _SUB or above == pixels[at - SIDE - FRAME_BYTES]):
                break


@inlined
def _serial_row(kind: int, stored: Pointer, source: int, pixels: Pointer, row: int) -> None:
    if row >= FRAME_BYTES and kind == stored[source - 1 - FILTERED_BYTES]:
        _changes_in_row(kind, stored, source, pixels, row)
    else:
        _whole_row(kind, stored, source, pixels, row)


def unfilter(stored: Pointer, pixels: Pointer, frames: int) -> int:
    """Return how many frames were decoded: fewer than `frames` if the next one names no valid filter."""
    for frame in range(frames):
        for y in range(SIDE):
            source, row = frame * FILTERED_BYTES + y * (SIDE + 1) + 1, frame * FRAME_BYTES + y * SIDE
            kind = stored[source - 1] + 0
            if kind > _PAETH:
                return frame
            if y == 0:
                _first_row(kind, stored, source, pixels, row)
            elif kind == _NONE:
                for column in _COLUMNS:
                    copy_vector(pixels, row + column, stored, source + column)
            elif kind == _UP:
                for column in _COLUMNS:
                    add_vectors(pixels, row + column, stored, source + column, row + column - SIDE)
            # A constant kind gives each filter a loop of its own.
            elif kind == _SUB:
                _serial_row(_SUB, stored, source, pixels, row)
            elif kind == _PAETH:
                _serial_row(_PAETH, stored, source, pixels, row)
            else:
                _whole_row(_AVERAGE, stored, source, pixels, row)
    return frames
