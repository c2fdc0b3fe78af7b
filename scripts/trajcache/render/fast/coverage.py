"""Coverage: the samples inside a triangle become fragments."""

from collections.abc import Callable

import numpy as np

from trajcache.render.fast.compiling import shared
from trajcache.render.fast.layout import SAMPLES, Array, Scene, Workspace
from trajcache.render.fast.triangles import Pair, Triangle, load_triangle, project, snap
from trajcache.render.fast.vectors import Real, affine, choose, first_pixel_from, greater, lesser


def coverage_stage(
    increment: Callable[[Array, int], int], exchange: Callable[[Array, tuple[int, int, int, int], int], int]
) -> Callable[[Scene, Workspace, int, int, int, int], None]:
    """Build the stage from a device's two ways to update an array element, which return its old value."""

    @shared
    def cover(scene: Scene, work: Workspace, slot: int, placement: int, triangle: int, samples: int) -> None:
        view = scene.views[0]
        to_screen = affine(work.placements[slot, placement].to_screen)
        low, middle, high = _upwards(snap(project(to_screen, load_triangle(scene.patches, triangle)), view.snapper))
        while samples:
            sample = _lowest_bit(samples)
            samples &= samples - 1
            x, y = view.sample_x[sample], view.sample_y[sample]
            for row in _pixels_between(low[1] - y, high[1] - y, view.height):
                left, right = _span(low, middle, high, np.float32(row) + y)
                for column in _pixels_between(left - x, right - x, view.width):
                    index = increment(work.fragment_counts, slot)
                    if index < work.fragments.shape[1]:
                        fragment = work.fragments[slot, index]
                        fragment.placement, fragment.triangle = placement, triangle
                        fragment.column, fragment.row, fragment.sample = column, row, sample
                        fragment.next = exchange(work.heads, (slot, row, column, sample), index)

    return cover


@shared
def _lowest_bit(samples: int) -> int:
    bit = samples & -samples
    return (bit >> 1) - (bit >> (SAMPLES - 1))


@shared
def _pixels_between(low: Real, high: Real, size: int) -> range:
    """With `low` and without `high`, so that a sample on an edge belongs to one of the two triangles there."""
    return range(first_pixel_from(low, size), first_pixel_from(high, size))


@shared
def _upwards(triangle: Triangle) -> tuple[Pair, Pair, Pair]:
    a, b = _lower_first((triangle[0][0], triangle[0][1]), (triangle[1][0], triangle[1][1]))
    b, c = _lower_first(b, (triangle[2][0], triangle[2][1]))
    a, b = _lower_first(a, b)
    return a, b, c


@shared
def _lower_first(a: Pair, b: Pair) -> tuple[Pair, Pair]:
    is_lower = a[1] < b[1]
    return _either(is_lower, a, b), _either(is_lower, b, a)


@shared
def _either(condition: bool, a: Pair, b: Pair) -> Pair:
    return choose(condition, a[0], b[0]), choose(condition, a[1], b[1])


@shared
def _span(low: Pair, middle: Pair, high: Pair, y: Real) -> tuple[Real, Real]:
    is_below = y < middle[1]
    start, end = _either(is_below, low, middle), _either(is_below, middle, high)
    one, other = _crossing(low, high, y), _crossing(start, end, y)
    return lesser(one, other), greater(one, other)


@shared
def _crossing(start: Pair, end: Pair, y: Real) -> Real:
    """Always from the lower end, so that the triangles on both sides of an edge round alike."""
    return start[0] + (y - start[1]) * (end[0] - start[0]) / (end[1] - start[1])
