"""Three-vectors as tuples, which stay in registers on both devices."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from trajcache.render.fast.compiling import shared

#: A float32 unless a function says otherwise.
Real = Any
Vector = tuple[Real, Real, Real]
#: Three rows of four: a linear map, then a translation.
Affine = Any

# Casts for compiled code, where the result serves as any other integer.
int32: Callable[[Any], int] = np.int32  # type: ignore[assignment]
int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]
uint32: Callable[[Any], int] = np.uint32  # type: ignore[assignment]

# A Python literal would turn float32 arithmetic into float64.
ZERO = np.float32(0)
HALF = np.float32(0.5)
ONE = np.float32(1)
#: float32 has no fraction bits left at this size, so adding and subtracting it rounds to a whole number.
ROUNDER = np.float32(1.5 * 2**23)


@shared
def vector(values: Any) -> Vector:
    return values[0], values[1], values[2]


@shared
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@shared
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@shared
def multiply(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@shared
def scale(a: Vector, factor: Real) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@shared
def dot(a: Vector, b: Vector) -> Real:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@shared
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@shared
def length(a: Vector) -> Real:
    return math.sqrt(dot(a, a))


@shared
def mix(a: Vector, b: Vector, c: Vector, weights: Vector) -> Vector:
    return add(add(scale(a, weights[0]), scale(b, weights[1])), scale(c, weights[2]))


@shared
def choose(condition: bool, a: Real, b: Real) -> Real:
    """Compiles to a select, where a choice between tuples would compile to a branch."""
    return a if condition else b


@shared
def lesser(a: Real, b: Real) -> Real:
    """`min` as one instruction, and alike on both devices: `b` if either is NaN."""
    return a if a < b else b


@shared
def greater(a: Real, b: Real) -> Real:
    return a if a > b else b


@shared
def clamp(value: Real, low: Real, high: Real) -> Real:
    return lesser(greater(value, low), high)


@shared
def nearest_whole(value: Real) -> Real:
    return (value + ROUNDER) - ROUNDER


@shared
def ceiling(value: Real) -> Real:
    """numba's `math.ceil` calls the C library."""
    whole = nearest_whole(value)
    return whole + (ONE if whole < value else ZERO)


@shared
def first_pixel_from(position: Real, size: int) -> int:
    """The first whole number at or after `position`, kept between 0 and `size`."""
    return int32(ceiling(clamp(position, ZERO, np.float32(size))))


@shared
def affine(matrix: Any) -> Affine:
    """Load a 3×4 array."""
    return (
        (matrix[0, 0], matrix[0, 1], matrix[0, 2], matrix[0, 3]),
        (matrix[1, 0], matrix[1, 1], matrix[1, 2], matrix[1, 3]),
        (matrix[2, 0], matrix[2, 1], matrix[2, 2], matrix[2, 3]),
    )


@shared
def turn(matrix: Affine, direction: Vector) -> Vector:
    return dot(vector(matrix[0]), direction), dot(vector(matrix[1]), direction), dot(vector(matrix[2]), direction)


@shared
def transform(matrix: Affine, point: Vector) -> Vector:
    return add(turn(matrix, point), (matrix[0][3], matrix[1][3], matrix[2][3]))
