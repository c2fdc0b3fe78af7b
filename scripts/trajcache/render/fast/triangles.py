"""Triangle set-up: from a geom's frame to the screen, and the test that discards nearly all of them."""

import numpy as np

from trajcache.render.fast.compiling import shared
from trajcache.render.fast.layout import Array
from trajcache.render.fast.vectors import HALF, ONE, ZERO, Affine, Real, Vector, greater, lesser, transform

Triangle = tuple[Vector, Vector, Vector]
Offsets = tuple[Real, Real, Real, Real]

# float32 has no fraction bits left at this size, so adding and subtracting it rounds to a whole number.
ROUNDER = np.float32(1.5 * 2**23)


@shared
def load_triangle(corners: Array, triangle: int) -> Triangle:
    at = np.uint32(triangle)  # numba checks a signed index for wrap-around, which prevents vector loads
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
def extent(triangle: Triangle, axis: int) -> tuple[Real, Real]:
    a, b, c = triangle[0][axis], triangle[1][axis], triangle[2][axis]
    return lesser(a, lesser(b, c)), greater(a, greater(b, c))


@shared
def candidate_samples(snapped: Triangle, sample_x: Offsets, sample_y: Offsets, width: Real, height: Real) -> int:
    """One bit for each of a pixel's samples that the triangle may cover in some pixel. It has no branch."""
    left, right = extent(snapped, 0)
    bottom, top = extent(snapped, 1)
    is_drawn = (twice_area(snapped) > ZERO) & (extent(snapped, 2)[0] > ZERO)
    across = greater(left, ZERO), lesser(right, width)
    up = greater(bottom, ZERO), lesser(top, height)
    samples = (
        (_holds(across, sample_x[0]) & _holds(up, sample_y[0])) * 1
        | (_holds(across, sample_x[1]) & _holds(up, sample_y[1])) * 2
        | (_holds(across, sample_x[2]) & _holds(up, sample_y[2])) * 4
        | (_holds(across, sample_x[3]) & _holds(up, sample_y[3])) * 8
    )
    return samples if is_drawn else 0


@shared
def offsets(values: Array) -> Offsets:
    return values[0], values[1], values[2], values[3]


@shared
def _holds(interval: tuple[Real, Real], offset: Real) -> Real:
    """Whether a closed interval holds a whole number plus `offset`: if it holds any, it holds the most central."""
    low, high = interval
    from_sample = (low + high) * HALF - offset
    return abs(from_sample - ((from_sample + ROUNDER) - ROUNDER)) <= (high - low) * HALF


@shared
def _project(to_screen: Affine, point: Vector) -> Vector:
    x, y, depth = transform(to_screen, point)
    nearness = ONE / depth
    return x * nearness, y * nearness, nearness


@shared
def _snap(corner: Vector, snapper: Real) -> Vector:
    return (corner[0] + snapper) - snapper, (corner[1] + snapper) - snapper, corner[2]
