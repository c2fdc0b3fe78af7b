"""The texels of the shadow map that shading an opaque geom may read."""

import numpy as np

from trajcache.render.exact.coverage.compiling import compiled, inlined
from trajcache.render.exact.coverage.triangles import (
    PIXEL_SLACK,
    TEXEL_SLACK,
    Floats,
    Geometry,
    Integers,
    Raster,
    bounds,
    corner_values,
    covered_pixels,
    doubled_area,
    edge_values,
    faces_away,
    leaves_depth_range,
    leaves_frame,
    project,
)

#: MuJoCo draws nothing into the outermost texels of the shadow map.
MAP_BORDER = 1


@compiled
def find_reads(
    geometry: Geometry, geom: int, to_camera: Floats, to_light: Floats, raster: Raster, map_size: int
) -> tuple[Integers, bool]:
    """Return the shadow-map boxes that shading an opaque geom may read, and whether they are certain to be all.

    A row holds the pixel's number and the box's first and last texel: x0, y0, x1, y1. Uncertain are triangles seen
    edge-on, and those that the driver cuts into new ones at the edge of the view.
    """
    first, size = geometry.spans[geom, 0], geometry.spans[geom, 1] - geometry.spans[geom, 0]
    window, shadow = np.empty((3, 3, size), np.float32), np.empty((3, 3, size), np.float32)
    project(geometry.corners, first, size, to_camera, window)
    project(geometry.corners, first, size, to_light, shadow)
    pixels = np.empty((raster.width * raster.height * len(raster.sample_x), 2), np.int64)
    reads = []
    is_certain = True
    for index in range(size):
        if leaves_depth_range(window, index, raster):
            is_certain = False
            continue
        if faces_away(window, index, raster):
            continue
        for x, y in pixels[: covered_pixels(window, index, raster, PIXEL_SLACK, pixels)]:
            is_bounded, x0, y0, x1, y1 = _read_box(window, shadow, index, x + 0.5, y + 0.5, map_size)
            is_certain = is_certain and is_bounded and not leaves_frame(window, index, raster)
            if is_bounded:
                reads.append((y * raster.width + x, x0, y0, x1, y1))
    table = np.empty((len(reads), 5), np.int64)
    for row, read in enumerate(reads):
        for column in range(5):
            table[row, column] = read[column]
    return table, is_certain


@inlined
def _read_box(
    window: Floats, shadow: Floats, index: int, x: float, y: float, map_size: int
) -> tuple[bool, int, int, int, int]:
    """Bound the texel read by shading a triangle at a pixel's centre, which may lie outside the triangle.

    Moving each corner by up to the slack reads what the unmoved triangle reads at a point that is at most
    slack × Σ|weight| away, so the images of the four extreme points bound the read.
    """
    area, doubt = doubled_area(window, index, PIXEL_SLACK)
    if abs(area) <= 1.25 * doubt:
        return False, 0, 0, 0, 0
    a, b, c = edge_values(window, index, x, y)
    left, bottom, right, top = bounds(window, index)
    farthest = max(x - left, right - x) + max(y - bottom, top - y) + PIXEL_SLACK
    weights = (abs(a) + abs(b) + abs(c) + 6 * PIXEL_SLACK * farthest) / (abs(area) - doubt)
    aw, bw, cw = corner_values(window, 2, index)
    au, bu, cu = corner_values(shadow, 0, index)
    av, bv, cv = corner_values(shadow, 1, index)
    u0, v0, u1, v1 = np.inf, np.inf, -np.inf, -np.inf
    for step_x in (-PIXEL_SLACK, PIXEL_SLACK):
        for step_y in (-PIXEL_SLACK, PIXEL_SLACK):
            a, b, c = edge_values(window, index, x + step_x * weights, y + step_y * weights)
            a, b, c = a / aw, b / bw, c / cw
            if (a + b + c) * area <= 0:  # Beyond the triangle's horizon.
                return False, 0, 0, 0, 0
            u, v = (a * au + b * bu + c * cu) / (a + b + c), (a * av + b * bv + c * cv) / (a + b + c)
            u0, v0, u1, v1 = min(u0, u), min(v0, v), max(u1, u), max(v1, v)
    x0, x1 = _texels_read(u0 - TEXEL_SLACK * weights, u1 + TEXEL_SLACK * weights, map_size)
    y0, y1 = _texels_read(v0 - TEXEL_SLACK * weights, v1 + TEXEL_SLACK * weights, map_size)
    return True, x0, y0, x1, y1


@inlined
def _texels_read(low: float, high: float, map_size: int) -> tuple[int, int]:
    """Return the first and last texel read for a range of the light's window. Look-ups beyond the map get its edge."""
    # Casters are drawn inside the border, but look-ups span the whole map.
    stretch = map_size / (map_size - 2 * MAP_BORDER)
    return _texel((low - MAP_BORDER) * stretch, map_size), _texel((high - MAP_BORDER) * stretch, map_size)


@inlined
def _texel(coordinate: float, map_size: int) -> int:
    return int(min(max(coordinate, 0.0), map_size - 1.0))
