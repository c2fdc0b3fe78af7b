"""Triangle set-up: from a geom's frame to the screen, and three tests that discard nearly all of them."""

from typing import Any

from trajcache.render.fast.compiling import shared
from trajcache.render.fast.layout import PATCH_TRIANGLES, Array, Record
from trajcache.render.fast.vectors import (
    HALF,
    ONE,
    ROUNDER,
    ZERO,
    Affine,
    Real,
    Vector,
    cross,
    dot,
    greater,
    lesser,
    nearest_whole,
    scale,
    subtract,
    transform,
    uint32,
    vector,
)

Triangle = tuple[Vector, Vector, Vector]
Pair = tuple[Real, Real]
Offsets = tuple[Real, Real, Real, Real]


@shared
def patch_may_cover(
    to_screen: Affine, boxes: Array, patch: int, sample_x: Offsets, sample_y: Offsets, size: Pair, snapper: Real
) -> Real:
    """Whether the box around a patch may hold a sample of the frame. No test in this file has a branch."""
    at = uint32(patch)  # numba checks a signed index for wrap-around, which prevents vector loads
    half_size = boxes[3, at], boxes[4, at], boxes[5, at]
    x, y, depth = transform(to_screen, (boxes[0, at], boxes[1, at], boxes[2, at]))
    centre, ahead = (x / depth, y / depth), vector(to_screen[2])
    least_depth = depth - _spread(ahead, half_size)
    subpixel = snapper / ROUNDER
    reach = (
        _spread(subtract(vector(to_screen[0]), scale(ahead, centre[0])), half_size) / least_depth + subpixel,
        _spread(subtract(vector(to_screen[1]), scale(ahead, centre[1])), half_size) / least_depth + subpixel,
    )
    is_seen = _meets_frame(centre, reach, size) & _box_holds_any(centre, reach, sample_x, sample_y)
    return is_seen | (least_depth <= ZERO)


@shared
def load_triangle(patches: Array, triangle: int) -> Triangle:
    at = uint32(triangle)
    return load_from_patch(patches[at // uint32(PATCH_TRIANGLES)], at % uint32(PATCH_TRIANGLES))


@shared
def load_from_patch(patch: Record, index: int) -> Triangle:
    corners, at = patch.corners, uint32(index)
    return (
        (corners[0, at], corners[1, at], corners[2, at]),
        (corners[3, at], corners[4, at], corners[5, at]),
        (corners[6, at], corners[7, at], corners[8, at]),
    )


@shared
def project(to_screen: Affine, triangle: Triangle) -> Triangle:
    return _project(to_screen, triangle[0]), _project(to_screen, triangle[1]), _project(to_screen, triangle[2])


@shared
def snap(triangle: Triangle, snapper: Real) -> Triangle:
    """Round a triangle on the screen to the driver's subpixel grid."""
    return _snap(triangle[0], snapper), _snap(triangle[1], snapper), _snap(triangle[2], snapper)


@shared
def twice_area(triangle: Triangle) -> Real:
    """Positive for a triangle that faces the camera."""
    a, b, c = triangle
    return (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1])


@shared
def is_candidate(snapped: Triangle, sample_x: Offsets, sample_y: Offsets) -> Real:
    """Whether the triangle faces the camera and its box holds a sample."""
    centre, reach = _box(snapped)
    return (twice_area(snapped) > ZERO) & _box_holds_any(centre, reach, sample_x, sample_y)


@shared
def candidate_samples(snapped: Triangle, sample_x: Offsets, sample_y: Offsets, size: Pair) -> Any:
    """One bit for each of a pixel's samples that a candidate may cover somewhere in the frame."""
    centre, reach = _box(snapped)
    is_ahead = lesser(snapped[0][2], lesser(snapped[1][2], snapped[2][2])) > ZERO
    samples = (
        _may_cover(snapped, centre, reach, sample_x[0], sample_y[0]) * 1
        | _may_cover(snapped, centre, reach, sample_x[1], sample_y[1]) * 2
        | _may_cover(snapped, centre, reach, sample_x[2], sample_y[2]) * 4
        | _may_cover(snapped, centre, reach, sample_x[3], sample_y[3]) * 8
    )
    return samples * (is_ahead & _meets_frame(centre, reach, size))


@shared
def corner_areas(triangle: Triangle, x: Real, y: Real) -> Vector:
    """Twice the areas that a point spans with the edge opposite each corner. None is negative inside."""
    a, b, c = triangle
    return cross((a[0] - x, b[0] - x, c[0] - x), (a[1] - y, b[1] - y, c[1] - y))


@shared
def contains(triangle: Triangle, x: Real, y: Real) -> Any:
    a, b, c = corner_areas(triangle, x, y)
    return lesser(a, lesser(b, c)) >= ZERO


@shared
def offsets(values: Array) -> Offsets:
    return values[0], values[1], values[2], values[3]


@shared
def _box(triangle: Triangle) -> tuple[Pair, Pair]:
    """The centre of the triangle's bounding box, and half its size."""
    a, b, c = triangle
    left, right = lesser(a[0], lesser(b[0], c[0])), greater(a[0], greater(b[0], c[0]))
    bottom, top = lesser(a[1], lesser(b[1], c[1])), greater(a[1], greater(b[1], c[1]))
    return ((left + right) * HALF, (bottom + top) * HALF), ((right - left) * HALF, (top - bottom) * HALF)


@shared
def _spread(direction: Vector, half_size: Vector) -> Real:
    return dot((abs(direction[0]), abs(direction[1]), abs(direction[2])), half_size)


@shared
def _meets_frame(centre: Pair, reach: Pair, size: Pair) -> Real:
    x, y = size[0] * HALF, size[1] * HALF
    return (abs(centre[0] - x) <= reach[0] + x) & (abs(centre[1] - y) <= reach[1] + y)


@shared
def _box_holds_any(centre: Pair, reach: Pair, sample_x: Offsets, sample_y: Offsets) -> Real:
    return (
        _box_holds(centre, reach, sample_x[0], sample_y[0])
        | _box_holds(centre, reach, sample_x[1], sample_y[1])
        | _box_holds(centre, reach, sample_x[2], sample_y[2])
        | _box_holds(centre, reach, sample_x[3], sample_y[3])
    )


@shared
def _box_holds(centre: Pair, reach: Pair, sample_x: Real, sample_y: Real) -> Real:
    """If a box holds this sample of any pixel, it holds the one nearest its centre."""
    x, y = centre[0] - sample_x, centre[1] - sample_y
    return (abs(x - nearest_whole(x)) <= reach[0]) & (abs(y - nearest_whole(y)) <= reach[1])


@shared
def _may_cover(snapped: Triangle, centre: Pair, reach: Pair, sample_x: Real, sample_y: Real) -> Real:
    """A box smaller than a pixel holds this sample once at most, so one test against the edges decides."""
    x, y = nearest_whole(centre[0] - sample_x) + sample_x, nearest_whole(centre[1] - sample_y) + sample_y
    is_large = greater(reach[0], reach[1]) >= HALF
    return _box_holds(centre, reach, sample_x, sample_y) & (is_large | contains(snapped, x, y))


@shared
def _project(to_screen: Affine, point: Vector) -> Vector:
    x, y, depth = transform(to_screen, point)
    nearness = ONE / depth
    return x * nearness, y * nearness, nearness


@shared
def _snap(corner: Vector, snapper: Real) -> Vector:
    return (corner[0] + snapper) - snapper, (corner[1] + snapper) - snapper, corner[2]
