"""Triangles in a window: the geometry that all the tests share."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trajcache.render.exact.coverage.compiling import compiled, inlined

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Integers = NDArray[np.int64]
Indices = NDArray[np.uint32]
Flags = NDArray[np.int32]

#: Drivers round corners to 1/256 pixel. That uses half of this slack; rounding in their arithmetic uses far less.
PIXEL_SLACK = 1 / 256
#: The same in the shadow map, where larger coordinates round more coarsely.
TEXEL_SLACK = 1 / 32
#: Triangles are projected this many at a time, to stay in the processor's nearest cache.
BLOCK_TRIANGLES = 512


class Geometry(NamedTuple):
    #: Indexed by axis, corner and triangle, so that loops over triangles vectorise.
    corners: Floats
    #: For each geom, its first triangle and the one after its last.
    spans: Integers


class Raster(NamedTuple):
    """The frame's samples. With n a pixel, they lie on n evenly spaced lines through each row of pixels."""

    width: int
    height: int
    #: For each of those lines, where in a pixel its sample lies.
    sample_x: Doubles
    near: float
    far: float


@compiled
def place(view: Doubles, positions: Floats, rotations: Floats, scales: Floats) -> Floats:
    """Return for each geom the matrix from its own coordinates to (x·w, y·w, w) in the view's window."""
    matrices = np.empty((len(positions), 3, 4), np.float32)
    for geom in range(len(positions)):
        for row in range(3):
            x, y, z, offset = view[row]
            for column in range(3):
                axis = rotations[geom, :, column]
                matrices[geom, row, column] = (x * axis[0] + y * axis[1] + z * axis[2]) * scales[geom, column]
            matrices[geom, row, 3] = x * positions[geom, 0] + y * positions[geom, 1] + z * positions[geom, 2] + offset
    return matrices


@inlined
def project(corners: Floats, first: int, size: int, matrix: Floats, window: Floats) -> None:
    """Fill `window` with x, y and w for the corners of `size` triangles. Loops with one output each vectorise."""
    for corner in range(3):
        x, y, z = corners[0, corner, first:], corners[1, corner, first:], corners[2, corner, first:]
        for row in range(3):
            a, b, c, d = matrix[row, 0], matrix[row, 1], matrix[row, 2], matrix[row, 3]
            for index in range(size):
                window[row, corner, index] = a * x[index] + b * y[index] + c * z[index] + d
        for row in range(2):
            for index in range(size):
                window[row, corner, index] /= window[2, corner, index]


@inlined
def append_triangle(chosen: Indices, count: int, triangle: int) -> int:
    for corner in range(3):
        chosen[count + corner] = 3 * triangle + corner
    return count + 3


@inlined
def list_flagged(flags: Flags, size: int, indices: Integers) -> int:
    """List and count the flagged triangles. Which they are is unpredictable, so branching on each would be slow."""
    count = 0
    for index in range(size):
        indices[count] = index
        count += flags[index] != 0
    return count


@inlined
def corner_values(window: Floats, row: int, index: int) -> tuple[float, float, float]:
    return window[row, 0, index], window[row, 1, index], window[row, 2, index]


@inlined
def bounds(window: Floats, index: int) -> tuple[float, float, float, float]:
    ax, bx, cx = corner_values(window, 0, index)
    ay, by, cy = corner_values(window, 1, index)
    return min(ax, bx, cx), min(ay, by, cy), max(ax, bx, cx), max(ay, by, cy)


@inlined
def leaves_depth_range(window: Floats, index: int, raster: Raster) -> bool:
    aw, bw, cw = corner_values(window, 2, index)
    return (min(aw, bw, cw) < 1.01 * raster.near) | (max(aw, bw, cw) > 0.99 * raster.far)


@inlined
def leaves_frame(window: Floats, index: int, raster: Raster) -> bool:
    left, bottom, right, top = bounds(window, index)
    return min(left, bottom, raster.width - right, raster.height - top) < PIXEL_SLACK


@inlined
def doubled_area(window: Floats, index: int, slack: float) -> tuple[float, float]:
    """Return twice the signed area, positive for a front face, and how much corners off by `slack` change it."""
    ax, bx, cx = corner_values(window, 0, index)
    ay, by, cy = corner_values(window, 1, index)
    left, bottom, right, top = bounds(window, index)
    doubt = slack * (2 * (right - left + top - bottom) + 8 * slack)
    return (bx - ax) * (cy - ay) - (cx - ax) * (by - ay), doubt


@inlined
def faces_away(window: Floats, index: int, raster: Raster) -> bool:
    # A sliver that the driver cuts from a triangle at the frame's edge can turn over when its corners are rounded.
    area, doubt = doubled_area(window, index, PIXEL_SLACK)
    return (area < -doubt) & (not leaves_frame(window, index, raster))


@inlined
def edge_values(window: Floats, index: int, x: float, y: float) -> tuple[float, float, float]:
    """Return the point's barycentric weights, each times the triangle's doubled area."""
    ax, bx, cx = corner_values(window, 0, index)
    ay, by, cy = corner_values(window, 1, index)
    return (
        (bx - x) * (cy - y) - (cx - x) * (by - y),
        (cx - x) * (ay - y) - (ax - x) * (cy - y),
        (ax - x) * (by - y) - (bx - x) * (ay - y),
    )


@inlined
def edges_admit(window: Floats, index: int, x: float, y: float, reach_x: float, reach_y: float) -> bool:
    """Tell whether no edge of a triangle, of either winding, separates it from the box around a point."""
    ax, bx, cx = corner_values(window, 0, index)
    ay, by, cy = corner_values(window, 1, index)
    a, b, c = edge_values(window, index, x, y)
    reach_a = abs(cy - by) * reach_x + abs(cx - bx) * reach_y
    reach_b = abs(ay - cy) * reach_x + abs(ax - cx) * reach_y
    reach_c = abs(by - ay) * reach_x + abs(bx - ax) * reach_y
    return (min(a + reach_a, b + reach_b, c + reach_c) >= 0) | (max(a - reach_a, b - reach_b, c - reach_c) <= 0)


@inlined
def covered_pixels(window: Floats, index: int, raster: Raster, slack: float, pixels: Integers) -> int:
    """List the pixel of each sample that a triangle may cover, until `pixels` is full. Return how many."""
    left, bottom, right, top = bounds(window, index)
    first, last = _sample_lines(bottom - slack, top + slack, raster)
    per_pixel, count = len(raster.sample_x), 0
    for line in range(int(first), int(last) + 1):
        offset, y = raster.sample_x[line % per_pixel], (line + 0.5) / per_pixel
        x0 = max(math.ceil(left - slack - offset), 0)
        for x in range(x0, min(math.floor(right + slack - offset) + 1, raster.width)):
            if edges_admit(window, index, x + offset, y, slack, slack):
                pixels[count, 0], pixels[count, 1] = x, line // per_pixel
                count += 1
                if count == len(pixels):
                    return count
    return count


@inlined
def _sample_lines(bottom: float, top: float, raster: Raster) -> tuple[float, float]:
    """Return the first and last line of samples between two heights."""
    per_pixel = len(raster.sample_x)
    first = max(np.ceil(bottom * per_pixel - 0.5), 0.0)
    return first, min(np.floor(top * per_pixel - 0.5), raster.height * per_pixel - 1.0)
