"""The triangles that may cast a shadow on a texel that is read."""

import numpy as np
from numpy.typing import NDArray

from trajcache.render.exact.coverage.compiling import compiled, inlined
from trajcache.render.exact.coverage.triangles import (
    BLOCK_TRIANGLES,
    TEXEL_SLACK,
    Flags,
    Floats,
    Geometry,
    Indices,
    Integers,
    append_triangle,
    corner_values,
    edges_admit,
    list_flagged,
    project,
)

#: Changes to the shadow map are tracked in bands of this many rows.
_BAND_ROWS = 256
#: Fine tiles of the shadow map rule most casters out at once; coarse cells list the reads for the rest.
_TILE_SHIFT, _CELL_SHIFT = 3, 5


@compiled
def select_casters(
    geometry: Geometry, geoms: Integers, matrices: Floats, reads: Integers, map_size: int, chosen: Indices
) -> tuple[Integers, Integers]:
    """Write to `chosen` the corners of the triangles that may cover a texel in one of the boxes `reads`.

    Return each geom's span there, and for each band of the map a box around all that those triangles may write.
    """
    cell_starts, cell_reads = _bin(reads, map_size)
    read_counts = _count_reads(reads, map_size)
    texels = np.empty((4, BLOCK_TRIANGLES), np.uint32)
    flags, candidates = np.empty(BLOCK_TRIANGLES, np.int32), np.empty(BLOCK_TRIANGLES, np.int64)
    spans = np.zeros((len(matrices), 2), np.int64)
    written = np.empty(((map_size + _BAND_ROWS - 1) // _BAND_ROWS, 4), np.int64)
    written[:, :2], written[:, 2:] = map_size, -1
    window = np.empty((3, 3, BLOCK_TRIANGLES), np.float32)
    count = 0
    for geom in geoms:
        spans[geom, 0] = count
        for first in range(geometry.spans[geom, 0], geometry.spans[geom, 1], BLOCK_TRIANGLES):
            size = min(BLOCK_TRIANGLES, geometry.spans[geom, 1] - first)
            project(geometry.corners, first, size, matrices[geom], window)
            _bound_texels(window, size, map_size, texels)
            _flag_near_reads(texels, size, read_counts, flags)
            for index in candidates[: list_flagged(flags, size, candidates)]:
                x0, y0, x1, y1 = texels[0, index], texels[1, index], texels[2, index], texels[3, index]
                if _touches_a_read(window, index, x0, y0, x1, y1, cell_starts, cell_reads, map_size):
                    count = append_triangle(chosen, count, first + index)
                    _note_written(written, x0, y0, x1, y1)
        spans[geom, 1] = count
    return spans, written


@inlined
def _bound_texels(window: Floats, size: int, map_size: int, texels: Indices) -> None:
    """Fill `texels` with the box that each triangle may write."""
    last, slack = np.float32(map_size - 1), np.float32(TEXEL_SLACK)
    for axis in range(2):
        for index in range(size):
            a, b, c = corner_values(window, axis, index)
            texels[axis, index] = np.int32(min(max(min(a, b, c) - slack, np.float32(0)), last))
        for index in range(size):
            a, b, c = corner_values(window, axis, index)
            texels[axis + 2, index] = np.int32(min(max(max(a, b, c) + slack, np.float32(0)), last))


@compiled
def _count_reads(reads: Integers, map_size: int) -> Flags:
    """Return a summed-area table of the map's tiles: those that are read count 1."""
    side = ((map_size - 1) >> _TILE_SHIFT) + 2
    counts = np.zeros((side, side), np.int32)
    for read in range(len(reads)):
        for row in range(reads[read, 1] >> _TILE_SHIFT, (reads[read, 3] >> _TILE_SHIFT) + 1):
            for column in range(reads[read, 0] >> _TILE_SHIFT, (reads[read, 2] >> _TILE_SHIFT) + 1):
                counts[row + 1, column + 1] = 1
    for row in range(1, side):
        below, here, in_row = counts[row - 1], counts[row], 0
        for column in range(side):
            in_row += here[column]
            here[column] = below[column] + in_row
    return counts


@inlined
def _flag_near_reads(texels: Indices, size: int, read_counts: Flags, flags: Flags) -> None:
    # Unsigned indices spare numba's test for negative ones.
    shift, one = np.uint32(_TILE_SHIFT), np.uint32(1)
    for index in range(size):
        x0, y0 = texels[0, index] >> shift, texels[1, index] >> shift
        x1, y1 = (texels[2, index] >> shift) + one, (texels[3, index] >> shift) + one
        flags[index] = read_counts[y1, x1] - read_counts[y0, x1] - read_counts[y1, x0] + read_counts[y0, x0]


@compiled
def _bin(reads: Integers, map_size: int) -> tuple[NDArray[np.int32], NDArray[np.int16]]:
    """Sort boxes into a grid of cells. Return where each cell starts, and the boxes, cell after cell."""
    side = _cells_per_side(map_size)
    starts = np.zeros(side * side + 1, np.int32)
    for read in range(len(reads)):
        for row in range(reads[read, 1] >> _CELL_SHIFT, (reads[read, 3] >> _CELL_SHIFT) + 1):
            for column in range(reads[read, 0] >> _CELL_SHIFT, (reads[read, 2] >> _CELL_SHIFT) + 1):
                starts[row * side + column] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    boxes = np.empty((starts[-1], 4), np.int16)
    for read in range(len(reads)):
        for row in range(reads[read, 1] >> _CELL_SHIFT, (reads[read, 3] >> _CELL_SHIFT) + 1):
            for column in range(reads[read, 0] >> _CELL_SHIFT, (reads[read, 2] >> _CELL_SHIFT) + 1):
                starts[row * side + column] -= 1
                for edge in range(4):
                    boxes[starts[row * side + column], edge] = reads[read, edge]
    return starts, boxes


@inlined
def _cells_per_side(map_size: int) -> int:
    return ((map_size - 1) >> _CELL_SHIFT) + 1


@inlined
def _touches_a_read(
    window: Floats,
    index: int,
    x0: int,
    y0: int,
    x1: int,
    y1: int,
    cell_starts: NDArray[np.int32],
    boxes: NDArray[np.int16],
    map_size: int,
) -> bool:
    side = _cells_per_side(map_size)
    for row in range(y0 >> _CELL_SHIFT, (y1 >> _CELL_SHIFT) + 1):
        first, last = row * side + (x0 >> _CELL_SHIFT), row * side + (x1 >> _CELL_SHIFT)
        for box in range(cell_starts[first], cell_starts[last + 1]):
            left, bottom, right, top = boxes[box, 0], boxes[box, 1], boxes[box, 2], boxes[box, 3]
            if (left <= x1) & (x0 <= right) & (bottom <= y1) & (y0 <= top):
                x, y = (left + right + 1) / 2, (bottom + top + 1) / 2
                if edges_admit(window, index, x, y, (right - left) / 2 + TEXEL_SLACK, (top - bottom) / 2 + TEXEL_SLACK):
                    return True
    return False


@inlined
def _note_written(written: Integers, x0: int, y0: int, x1: int, y1: int) -> None:
    for band in range(y0 // _BAND_ROWS, y1 // _BAND_ROWS + 1):
        written[band, 0] = min(written[band, 0], x0)
        written[band, 1] = min(written[band, 1], max(y0, band * _BAND_ROWS))
        written[band, 2] = max(written[band, 2], x1)
        written[band, 3] = max(written[band, 3], min(y1, (band + 1) * _BAND_ROWS - 1))
