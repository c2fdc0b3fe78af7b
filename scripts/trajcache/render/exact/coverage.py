"""Which triangles can affect a frame. Every test errs towards keeping a triangle.

A transparent triangle matters if it may cover one of the frame's samples. A shadow caster matters if it may cover a
shadow-map texel that is read, and texels are read only where an opaque triangle is shaded.
"""

import math
from typing import Any, NamedTuple, cast

import numba
import numpy as np
from numpy.typing import NDArray

from trajcache.render.fast.compiling import Function, compile_cached

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Integers = NDArray[np.int64]
Indices = NDArray[np.uint32]
Flags = NDArray[np.int32]

#: Drivers round corners to 1/256 pixel. That uses half of this slack; rounding in their arithmetic uses far less.
PIXEL_SLACK = 1 / 256
#: The same in the shadow map, where larger coordinates round more coarsely.
TEXEL_SLACK = 1 / 32
#: MuJoCo draws nothing into the outermost texels of the shadow map.
MAP_BORDER = 1
#: Changes to the shadow map are tracked in bands of this many rows.
BAND_ROWS = 256
#: In place of a span's start: draw all of the geom, as MuJoCo does.
WHOLE = -1

_SUBPIXELS = 256
#: Bounds single precision's error in a corner's place, as a fraction of the frame, at a distance of 1.
_ARITHMETIC_ERROR = 4e-6
#: Fine tiles of the shadow map rule most casters out at once; coarse cells list the reads for the rest.
_TILE_SHIFT, _CELL_SHIFT = 3, 5
_BLOCK_TRIANGLES = 512


def _compiled(function: Function) -> Function:
    return cast(Function, compile_cached(numba.njit, function, error_model="numpy"))


def _inlined(function: Function) -> Function:
    """For helpers that allocate nothing: counting references to their arrays would cost more than their work."""
    options: dict[str, Any] = {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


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


@_compiled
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


@_compiled
def select_visible(geometry: Geometry, geoms: Integers, matrices: Floats, raster: Raster, chosen: Indices) -> Integers:
    """Write to `chosen` the corners of the triangles that may cover a sample. Return each geom's span there.

    A span that starts at WHOLE asks for MuJoCo's own drawing of the geom. llvmpipe tells front from back before
    rounding in a run of triangles that needs clipping, and after it otherwise. So whether a triangle seen edge-on
    appears depends on those sent with it, unless none of them needs clipping.
    """
    spans = np.zeros((len(matrices), 2), np.int64)
    window = np.empty((3, 3, _BLOCK_TRIANGLES), np.float32)
    flags, candidates = np.empty(_BLOCK_TRIANGLES, np.int32), np.empty(_BLOCK_TRIANGLES, np.int64)
    pixels, rounded = np.empty((1, 2), np.int64), np.empty((3, 3, 1), np.float32)
    count = 0
    for geom in geoms:
        spans[geom, 0] = count
        has_edge_on = False
        for first in range(geometry.spans[geom, 0], geometry.spans[geom, 1], _BLOCK_TRIANGLES):
            size = min(_BLOCK_TRIANGLES, geometry.spans[geom, 1] - first)
            _project(geometry.corners, first, size, matrices[geom], window)
            _flag_near_samples(window, size, raster, flags)
            for index in candidates[: _list_flagged(flags, size, candidates)]:
                if _leaves_depth_range(window, index, raster) or _covered_pixels(
                    window, index, raster, PIXEL_SLACK, pixels
                ):
                    count = _append(chosen, count, first + index)
                    has_edge_on = has_edge_on or _shows_only_if_rounded(window, index, raster, rounded, pixels)
        spans[geom, 1] = count
        if has_edge_on and _needs_clipping(geometry, geom, matrices[geom], raster, window):
            spans[geom, 0] = WHOLE
    return spans


@_compiled
def find_reads(
    geometry: Geometry, geom: int, to_camera: Floats, to_light: Floats, raster: Raster, map_size: int
) -> tuple[Integers, bool]:
    """Return the shadow-map boxes that shading an opaque geom may read, and whether they are certain to be all.

    A row holds the pixel's number and the box's first and last texel: x0, y0, x1, y1. Uncertain are triangles seen
    edge-on, and those that the driver cuts into new ones at the edge of the view.
    """
    first, size = geometry.spans[geom, 0], geometry.spans[geom, 1] - geometry.spans[geom, 0]
    window, shadow = np.empty((3, 3, size), np.float32), np.empty((3, 3, size), np.float32)
    _project(geometry.corners, first, size, to_camera, window)
    _project(geometry.corners, first, size, to_light, shadow)
    pixels = np.empty((raster.width * raster.height * len(raster.sample_x), 2), np.int64)
    reads = []
    is_certain = True
    for index in range(size):
        if _leaves_depth_range(window, index, raster):
            is_certain = False
            continue
        if _faces_away(window, index, raster):
            continue
        for x, y in pixels[: _covered_pixels(window, index, raster, PIXEL_SLACK, pixels)]:
            is_bounded, x0, y0, x1, y1 = _read_box(window, shadow, index, x + 0.5, y + 0.5, map_size)
            is_certain = is_certain and is_bounded and not _leaves_frame(window, index, raster)
            if is_bounded:
                reads.append((y * raster.width + x, x0, y0, x1, y1))
    table = np.empty((len(reads), 5), np.int64)
    for row, read in enumerate(reads):
        for column in range(5):
            table[row, column] = read[column]
    return table, is_certain


@_compiled
def select_casters(
    geometry: Geometry, geoms: Integers, matrices: Floats, reads: Integers, map_size: int, chosen: Indices
) -> tuple[Integers, Integers]:
    """Write to `chosen` the corners of the triangles that may cover a texel in one of the boxes `reads`.

    Return each geom's span there, and for each band of the map a box around all that those triangles may write.
    """
    cell_starts, cell_reads = _bin(reads, map_size)
    read_counts = _count_reads(reads, map_size)
    texels = np.empty((4, _BLOCK_TRIANGLES), np.uint32)
    flags, candidates = np.empty(_BLOCK_TRIANGLES, np.int32), np.empty(_BLOCK_TRIANGLES, np.int64)
    spans = np.zeros((len(matrices), 2), np.int64)
    written = np.empty(((map_size + BAND_ROWS - 1) // BAND_ROWS, 4), np.int64)
    written[:, :2], written[:, 2:] = map_size, -1
    window = np.empty((3, 3, _BLOCK_TRIANGLES), np.float32)
    count = 0
    for geom in geoms:
        spans[geom, 0] = count
        for first in range(geometry.spans[geom, 0], geometry.spans[geom, 1], _BLOCK_TRIANGLES):
            size = min(_BLOCK_TRIANGLES, geometry.spans[geom, 1] - first)
            _project(geometry.corners, first, size, matrices[geom], window)
            _bound_texels(window, size, map_size, texels)
            _flag_near_reads(texels, size, read_counts, flags)
            for index in candidates[: _list_flagged(flags, size, candidates)]:
                x0, y0, x1, y1 = texels[0, index], texels[1, index], texels[2, index], texels[3, index]
                if _touches_a_read(window, index, x0, y0, x1, y1, cell_starts, cell_reads, map_size):
                    count = _append(chosen, count, first + index)
                    _note_written(written, x0, y0, x1, y1)
        spans[geom, 1] = count
    return spans, written


@_inlined
def _project(corners: Floats, first: int, size: int, matrix: Floats, window: Floats) -> None:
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


@_inlined
def _append(chosen: Indices, count: int, triangle: int) -> int:
    for corner in range(3):
        chosen[count + corner] = 3 * triangle + corner
    return count + 3


@_inlined
def _corners(window: Floats, row: int, index: int) -> tuple[float, float, float]:
    return window[row, 0, index], window[row, 1, index], window[row, 2, index]


@_inlined
def _bounds(window: Floats, index: int) -> tuple[float, float, float, float]:
    ax, bx, cx = _corners(window, 0, index)
    ay, by, cy = _corners(window, 1, index)
    return min(ax, bx, cx), min(ay, by, cy), max(ax, bx, cx), max(ay, by, cy)


@_inlined
def _leaves_depth_range(window: Floats, index: int, raster: Raster) -> bool:
    aw, bw, cw = _corners(window, 2, index)
    return (min(aw, bw, cw) < 1.01 * raster.near) | (max(aw, bw, cw) > 0.99 * raster.far)


@_inlined
def _leaves_frame(window: Floats, index: int, raster: Raster) -> bool:
    left, bottom, right, top = _bounds(window, index)
    return min(left, bottom, raster.width - right, raster.height - top) < PIXEL_SLACK


@_inlined
def _needs_clipping(geometry: Geometry, geom: int, matrix: Floats, raster: Raster, window: Floats) -> bool:
    for first in range(geometry.spans[geom, 0], geometry.spans[geom, 1], _BLOCK_TRIANGLES):
        size = min(_BLOCK_TRIANGLES, geometry.spans[geom, 1] - first)
        _project(geometry.corners, first, size, matrix, window)
        for index in range(size):
            if _leaves_depth_range(window, index, raster) or _leaves_frame(window, index, raster):
                return True
    return False


@_inlined
def _doubled_area(window: Floats, index: int, slack: float) -> tuple[float, float]:
    """Return twice the signed area, positive for a front face, and how far moving the corners by `slack` can change it."""
    ax, bx, cx = _corners(window, 0, index)
    ay, by, cy = _corners(window, 1, index)
    left, bottom, right, top = _bounds(window, index)
    doubt = slack * (2 * (right - left + top - bottom) + 8 * slack)
    return (bx - ax) * (cy - ay) - (cx - ax) * (by - ay), doubt


@_inlined
def _sample_lines(bottom: float, top: float, raster: Raster) -> tuple[float, float]:
    """Return the first and last line of samples between two heights."""
    per_pixel = len(raster.sample_x)
    first = max(np.ceil(bottom * per_pixel - 0.5), 0.0)
    return first, min(np.floor(top * per_pixel - 0.5), raster.height * per_pixel - 1.0)


@_inlined
def _faces_away(window: Floats, index: int, raster: Raster) -> bool:
    # A sliver that the driver cuts from a triangle at the frame's edge can turn over when its corners are rounded.
    area, doubt = _doubled_area(window, index, PIXEL_SLACK)
    return (area < -doubt) & (not _leaves_frame(window, index, raster))


@_inlined
def _flag_near_samples(window: Floats, size: int, raster: Raster, flags: Flags) -> None:
    """Flag the triangles that face the camera and whose bounds hold a sample. Without branches, this vectorises."""
    per_pixel, slack = len(raster.sample_x), np.float32(PIXEL_SLACK)
    width, height = np.float32(raster.width), np.float32(raster.height)
    flags[:] = 0
    for line in range(per_pixel):
        offset_x, offset_y = np.float32(raster.sample_x[line]), np.float32((line + 0.5) / per_pixel)
        for index in range(size):
            left, bottom, right, top = _bounds(window, index)
            x = max(np.ceil(left - slack - offset_x), np.float32(0)) + offset_x
            y = max(np.ceil(bottom - slack - offset_y), np.float32(0)) + offset_y
            flags[index] |= (x <= min(right + slack, width)) & (y <= min(top + slack, height))
    for index in range(size):
        is_kept = (flags[index] != 0) & (not _faces_away(window, index, raster))
        flags[index] = is_kept | _leaves_depth_range(window, index, raster)


@_inlined
def _list_flagged(flags: Flags, size: int, indices: Integers) -> int:
    """List and count the flagged triangles. Which they are is unpredictable, so branching on each would be slow."""
    count = 0
    for index in range(size):
        indices[count] = index
        count += flags[index] != 0
    return count


@_inlined
def _covered_pixels(window: Floats, index: int, raster: Raster, slack: float, pixels: Integers) -> int:
    """List the pixel of each sample that a triangle may cover, until `pixels` is full. Return how many."""
    left, bottom, right, top = _bounds(window, index)
    first, last = _sample_lines(bottom - slack, top + slack, raster)
    per_pixel, count = len(raster.sample_x), 0
    for line in range(int(first), int(last) + 1):
        offset, y = raster.sample_x[line % per_pixel], (line + 0.5) / per_pixel
        x0 = max(math.ceil(left - slack - offset), 0)
        for x in range(x0, min(math.floor(right + slack - offset) + 1, raster.width)):
            if _edges_admit(window, index, x + offset, y, slack, slack):
                pixels[count, 0], pixels[count, 1] = x, line // per_pixel
                count += 1
                if count == len(pixels):
                    return count
    return count


@_inlined
def _shows_only_if_rounded(window: Floats, index: int, raster: Raster, rounded: Floats, pixels: Integers) -> bool:
    """Tell whether a triangle may face away as it is, yet face the camera and cover a sample once rounded."""
    aw, bw, cw = _corners(window, 2, index)
    error = _ARITHMETIC_ERROR * max(raster.width, raster.height) / min(aw, bw, cw, 1.0)
    area, doubt = _doubled_area(window, index, error)
    if area > doubt or _leaves_depth_range(window, index, raster):
        return False
    # Each of the six coordinates may round either way, if it is close enough to a tie.
    for choice in range(1 << 6):
        is_new = True
        for bit in range(6):
            coordinate = window[bit // 3, bit % 3, index]
            low, high = np.rint((coordinate - error) * _SUBPIXELS), np.rint((coordinate + error) * _SUBPIXELS)
            rounded[bit // 3, bit % 3, 0] = (high if choice >> bit & 1 else low) / _SUBPIXELS
            if choice >> bit & 1 and low == high:
                is_new = False
                break
        if is_new:
            a, b, c = _edge_values(rounded, 0, 0.0, 0.0)
            if a + b + c > 0 and _covered_pixels(rounded, 0, raster, 0.0, pixels):
                return True
    return False


@_inlined
def _edge_values(window: Floats, index: int, x: float, y: float) -> tuple[float, float, float]:
    """Return the point's barycentric weights, each times the triangle's doubled area."""
    ax, bx, cx = _corners(window, 0, index)
    ay, by, cy = _corners(window, 1, index)
    return (
        (bx - x) * (cy - y) - (cx - x) * (by - y),
        (cx - x) * (ay - y) - (ax - x) * (cy - y),
        (ax - x) * (by - y) - (bx - x) * (ay - y),
    )


@_inlined
def _edges_admit(window: Floats, index: int, x: float, y: float, reach_x: float, reach_y: float) -> bool:
    """Tell whether no edge of a triangle, of either winding, separates it from the box around a point."""
    ax, bx, cx = _corners(window, 0, index)
    ay, by, cy = _corners(window, 1, index)
    a, b, c = _edge_values(window, index, x, y)
    reach_a = abs(cy - by) * reach_x + abs(cx - bx) * reach_y
    reach_b = abs(ay - cy) * reach_x + abs(ax - cx) * reach_y
    reach_c = abs(by - ay) * reach_x + abs(bx - ax) * reach_y
    return (min(a + reach_a, b + reach_b, c + reach_c) >= 0) | (max(a - reach_a, b - reach_b, c - reach_c) <= 0)


@_inlined
def _read_box(
    window: Floats, shadow: Floats, index: int, x: float, y: float, map_size: int
) -> tuple[bool, int, int, int, int]:
    """Bound the texel read by shading a triangle at a pixel's centre, which may lie outside the triangle.

    Moving each corner by up to the slack reads what the unmoved triangle reads at a point that is at most
    slack × Σ|weight| away, so the images of the four extreme points bound the read.
    """
    area, doubt = _doubled_area(window, index, PIXEL_SLACK)
    if abs(area) <= 1.25 * doubt:
        return False, 0, 0, 0, 0
    a, b, c = _edge_values(window, index, x, y)
    left, bottom, right, top = _bounds(window, index)
    farthest = max(x - left, right - x) + max(y - bottom, top - y) + PIXEL_SLACK
    weights = (abs(a) + abs(b) + abs(c) + 6 * PIXEL_SLACK * farthest) / (abs(area) - doubt)
    aw, bw, cw = _corners(window, 2, index)
    au, bu, cu = _corners(shadow, 0, index)
    av, bv, cv = _corners(shadow, 1, index)
    u0, v0, u1, v1 = np.inf, np.inf, -np.inf, -np.inf
    for step_x in (-PIXEL_SLACK, PIXEL_SLACK):
        for step_y in (-PIXEL_SLACK, PIXEL_SLACK):
            a, b, c = _edge_values(window, index, x + step_x * weights, y + step_y * weights)
            a, b, c = a / aw, b / bw, c / cw
            if (a + b + c) * area <= 0:  # Beyond the triangle's horizon.
                return False, 0, 0, 0, 0
            u, v = (a * au + b * bu + c * cu) / (a + b + c), (a * av + b * bv + c * cv) / (a + b + c)
            u0, v0, u1, v1 = min(u0, u), min(v0, v), max(u1, u), max(v1, v)
    x0, x1 = _texels_read(u0 - TEXEL_SLACK * weights, u1 + TEXEL_SLACK * weights, map_size)
    y0, y1 = _texels_read(v0 - TEXEL_SLACK * weights, v1 + TEXEL_SLACK * weights, map_size)
    return True, x0, y0, x1, y1


@_inlined
def _texels_read(low: float, high: float, map_size: int) -> tuple[int, int]:
    """Return the first and last texel read for a range of the light's window. Look-ups beyond the map get its edge."""
    # Casters are drawn inside the border, but look-ups span the whole map.
    stretch = map_size / (map_size - 2 * MAP_BORDER)
    return _texel((low - MAP_BORDER) * stretch, map_size), _texel((high - MAP_BORDER) * stretch, map_size)


@_inlined
def _texel(coordinate: float, map_size: int) -> int:
    return int(min(max(coordinate, 0.0), map_size - 1.0))


@_compiled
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


@_compiled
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


@_inlined
def _bound_texels(window: Floats, size: int, map_size: int, texels: Indices) -> None:
    """Fill `texels` with the box that each triangle may write."""
    last, slack = np.float32(map_size - 1), np.float32(TEXEL_SLACK)
    for axis in range(2):
        for index in range(size):
            a, b, c = _corners(window, axis, index)
            texels[axis, index] = np.int32(min(max(min(a, b, c) - slack, np.float32(0)), last))
        for index in range(size):
            a, b, c = _corners(window, axis, index)
            texels[axis + 2, index] = np.int32(min(max(max(a, b, c) + slack, np.float32(0)), last))


@_inlined
def _flag_near_reads(texels: Indices, size: int, read_counts: Flags, flags: Flags) -> None:
    # Unsigned indices spare numba's test for negative ones.
    shift, one = np.uint32(_TILE_SHIFT), np.uint32(1)
    for index in range(size):
        x0, y0 = texels[0, index] >> shift, texels[1, index] >> shift
        x1, y1 = (texels[2, index] >> shift) + one, (texels[3, index] >> shift) + one
        flags[index] = read_counts[y1, x1] - read_counts[y0, x1] - read_counts[y1, x0] + read_counts[y0, x0]


@_inlined
def _cells_per_side(map_size: int) -> int:
    return ((map_size - 1) >> _CELL_SHIFT) + 1


@_inlined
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
                if _edges_admit(
                    window, index, x, y, (right - left) / 2 + TEXEL_SLACK, (top - bottom) / 2 + TEXEL_SLACK
                ):
                    return True
    return False


@_inlined
def _note_written(written: Integers, x0: int, y0: int, x1: int, y1: int) -> None:
    for band in range(y0 // BAND_ROWS, y1 // BAND_ROWS + 1):
        written[band, 0] = min(written[band, 0], x0)
        written[band, 1] = min(written[band, 1], max(y0, band * BAND_ROWS))
        written[band, 2] = max(written[band, 2], x1)
        written[band, 3] = max(written[band, 3], min(y1, (band + 1) * BAND_ROWS - 1))
