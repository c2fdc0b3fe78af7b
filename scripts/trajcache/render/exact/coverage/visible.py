"""The transparent triangles that may cover one of the frame's samples."""

import numpy as np

from trajcache.render.exact.coverage.compiling import compiled, inlined
from trajcache.render.exact.coverage.triangles import (
    BLOCK_TRIANGLES,
    PIXEL_SLACK,
    Flags,
    Floats,
    Geometry,
    Indices,
    Integers,
    Raster,
    append_triangle,
    bounds,
    corner_values,
    covered_pixels,
    doubled_area,
    edge_values,
    faces_away,
    leaves_depth_range,
    leaves_frame,
    list_flagged,
    project,
)

#: In place of a span's start: draw all of the geom, as MuJoCo does.
WHOLE = -1

_SUBPIXELS = 256
#: Bounds single precision's error in a corner's place, as a fraction of the frame, at a distance of 1.
_ARITHMETIC_ERROR = 4e-6


@compiled
def select_visible(geometry: Geometry, geoms: Integers, matrices: Floats, raster: Raster, chosen: Indices) -> Integers:
    """Write to `chosen` the corners of the triangles that may cover a sample. Return each geom's span there.

    A span that starts at WHOLE asks for MuJoCo's own drawing of the geom. llvmpipe tells front from back before
    rounding in a run of triangles that needs clipping, and after it otherwise. So whether a triangle seen edge-on
    appears depends on those sent with it, unless none of them needs clipping.
    """
    spans = np.zeros((len(matrices), 2), np.int64)
    window = np.empty((3, 3, BLOCK_TRIANGLES), np.float32)
    flags, candidates = np.empty(BLOCK_TRIANGLES, np.int32), np.empty(BLOCK_TRIANGLES, np.int64)
    pixels, rounded = np.empty((1, 2), np.int64), np.empty((3, 3, 1), np.float32)
    count = 0
    for geom in geoms:
        spans[geom, 0] = count
        has_edge_on = False
        for first in range(geometry.spans[geom, 0], geometry.spans[geom, 1], BLOCK_TRIANGLES):
            size = min(BLOCK_TRIANGLES, geometry.spans[geom, 1] - first)
            project(geometry.corners, first, size, matrices[geom], window)
            _flag_near_samples(window, size, raster, flags)
            for index in candidates[: list_flagged(flags, size, candidates)]:
                if leaves_depth_range(window, index, raster) or covered_pixels(
                    window, index, raster, PIXEL_SLACK, pixels
                ):
                    count = append_triangle(chosen, count, first + index)
                    has_edge_on = has_edge_on or _shows_only_if_rounded(window, index, raster, rounded, pixels)
        spans[geom, 1] = count
        if has_edge_on and _needs_clipping(geometry, geom, matrices[geom], raster, window):
            spans[geom, 0] = WHOLE
    return spans


@inlined
def _flag_near_samples(window: Floats, size: int, raster: Raster, flags: Flags) -> None:
    """Flag the triangles that face the camera and whose bounds hold a sample. Without branches, this vectorises."""
    per_pixel, slack = len(raster.sample_x), np.float32(PIXEL_SLACK)
    width, height = np.float32(raster.width), np.float32(raster.height)
    flags[:] = 0
    for line in range(per_pixel):
        offset_x, offset_y = np.float32(raster.sample_x[line]), np.float32((line + 0.5) / per_pixel)
        for index in range(size):
            left, bottom, right, top = bounds(window, index)
            x = max(np.ceil(left - slack - offset_x), np.float32(0)) + offset_x
            y = max(np.ceil(bottom - slack - offset_y), np.float32(0)) + offset_y
            flags[index] |= (x <= min(right + slack, width)) & (y <= min(top + slack, height))
    for index in range(size):
        is_kept = (flags[index] != 0) & (not faces_away(window, index, raster))
        flags[index] = is_kept | leaves_depth_range(window, index, raster)


@inlined
def _shows_only_if_rounded(window: Floats, index: int, raster: Raster, rounded: Floats, pixels: Integers) -> bool:
    """Tell whether a triangle may face away as it is, yet face the camera and cover a sample once rounded."""
    aw, bw, cw = corner_values(window, 2, index)
    error = _ARITHMETIC_ERROR * max(raster.width, raster.height) / min(aw, bw, cw, 1.0)
    area, doubt = doubled_area(window, index, error)
    if area > doubt or leaves_depth_range(window, index, raster):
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
            a, b, c = edge_values(rounded, 0, 0.0, 0.0)
            if a + b + c > 0 and covered_pixels(rounded, 0, raster, 0.0, pixels):
                return True
    return False


@inlined
def _needs_clipping(geometry: Geometry, geom: int, matrix: Floats, raster: Raster, window: Floats) -> bool:
    for first in range(geometry.spans[geom, 0], geometry.spans[geom, 1], BLOCK_TRIANGLES):
        size = min(BLOCK_TRIANGLES, geometry.spans[geom, 1] - first)
        project(geometry.corners, first, size, matrix, window)
        for index in range(size):
            if leaves_depth_range(window, index, raster) or leaves_frame(window, index, raster):
                return True
    return False
