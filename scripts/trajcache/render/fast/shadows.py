"""Shadows without a shadow map: a ray to the light finds what the one texel that is read would hold."""

import numpy as np

from trajcache.render.fast.compiling import shared
from trajcache.render.fast.layout import LEAF_TRIANGLES, NONE, Array, Record, Scene, Workspace
from trajcache.render.fast.triangles import Triangle, load_triangle
from trajcache.render.fast.vectors import (
    HALF,
    ONE,
    ZERO,
    Affine,
    Real,
    Vector,
    affine,
    ceiling,
    cross,
    dot,
    greater,
    int64,
    lesser,
    mix,
    multiply,
    subtract,
    transform,
    vector,
)

_TWO = np.float32(2)
_TINY = np.float32(1e-20)


@shared
def cast_on_floor(scene: Scene, work: Workspace, slot: int, rank: int, first: int, step: int) -> None:
    """Mark the pixels whose floor is in one geom's shadow. Several threads may each take every `step`-th."""
    placement = work.placements[slot, rank]
    left, bottom = placement.shadow_low[0], placement.shadow_low[1]
    columns, rows = placement.shadow_end[0] - left, placement.shadow_end[1] - bottom
    for index in range(first, columns * rows, step):
        row, column = bottom + index // columns, left + index % columns
        if not work.in_shadow[slot, row, column]:
            is_mapped, texel = _texel_at(scene.views[0], vector(scene.backdrop[row, column].floor_point))
            if is_mapped and _blocks(scene, placement, texel):
                work.in_shadow[slot, row, column] = 1


@shared
def is_in_shadow(scene: Scene, placements: Array, point: Vector) -> bool:
    """Whether a point of a geom, in light space, is in the shadow of any geom or of the floor."""
    view = scene.views[0]
    is_mapped, texel = _texel_at(view, point)
    if not is_mapped:
        return False
    if texel[2] + view.shadow_bias < dot(vector(view.floor_height), (texel[0], texel[1], ONE)):
        return True
    rank = 0
    while rank < len(placements) and not _blocks(scene, placements[rank], texel):
        rank += 1
    return rank < len(placements)


@shared
def _texel_at(view: Record, point: Vector) -> tuple[bool, Vector]:
    """Whether a point is inside the shadow map, and the point moved to where its texel was drawn."""
    x, y = _texel_centre(view, point[0]), _texel_centre(view, point[1])
    return greater(abs(x), abs(y)) < view.shadow_reach, (x, y, point[2])


@shared
def _texel_centre(view: Record, position: Real) -> Real:
    # MuJoCo reads the map as if the scene filled it, but draws the scene inside a border of one texel.
    texel = ceiling((position / view.shadow_reach + ONE) * HALF * view.shadow_texels) - ONE
    return ((texel - HALF) / (view.shadow_texels - _TWO) * _TWO - ONE) * view.shadow_reach


@shared
def _blocks(scene: Scene, placement: Record, texel: Vector) -> bool:
    """Whether one geom lies between a point and the light."""
    box = placement.light_box
    if not ((box[0] <= texel[0]) & (box[1] <= texel[1]) & (texel[0] <= box[2]) & (texel[1] <= box[3])):
        return False
    to_light = affine(placement.to_light)
    across, along, up = vector(to_light[0]), vector(to_light[1]), vector(to_light[2])
    origin = mix(across, along, up, subtract(texel, (to_light[0][3], to_light[1][3], to_light[2][3])))
    per_metre = _reciprocal(up[0]), _reciprocal(up[1]), _reciprocal(up[2])
    index = int64(scene.geoms[placement.geom].first_node)
    end = index + scene.nodes[index].span
    while index < end:
        node = scene.nodes[index]
        if _meets_box(node, origin, per_metre):
            if node.first_triangle != NONE:
                is_blocked = False
                for triangle in range(node.first_triangle, node.first_triangle + LEAF_TRIANGLES):
                    is_blocked |= _covers_texel(scene.views[0], to_light, load_triangle(scene.patches, triangle), texel)
                if is_blocked:
                    return True
            index += 1
        else:
            index += node.span
    return False


@shared
def _reciprocal(value: Real) -> Real:
    return ONE / (value if abs(value) > _TINY else _TINY)


@shared
def _meets_box(node: Record, origin: Vector, per_metre: Vector) -> Real:
    a = multiply(subtract(vector(node.low), origin), per_metre)
    b = multiply(subtract(vector(node.high), origin), per_metre)
    enters = greater(greater(lesser(a[0], b[0]), lesser(a[1], b[1])), greater(lesser(a[2], b[2]), ZERO))
    leaves = lesser(lesser(greater(a[0], b[0]), greater(a[1], b[1])), greater(a[2], b[2]))
    return enters <= leaves


@shared
def _covers_texel(view: Record, to_light: Affine, triangle: Triangle, texel: Vector) -> Real:
    a = subtract(transform(to_light, triangle[0]), texel)
    b = subtract(transform(to_light, triangle[1]), texel)
    c = subtract(transform(to_light, triangle[2]), texel)
    weights = cross((a[0], b[0], c[0]), (a[1], b[1], c[1]))
    if lesser(weights[0], lesser(weights[1], weights[2])) * greater(weights[0], greater(weights[1], weights[2])) < ZERO:
        return False
    normal = cross(subtract(b, a), subtract(c, a))
    if normal[2] == ZERO:
        return False
    above = dot(weights, (a[2], b[2], c[2])) / normal[2]
    # MuJoCo pushes casters away from the light, steep ones further, so that no surface shades itself.
    bias = view.shadow_slope_bias * greater(abs(normal[0]), abs(normal[1])) / abs(normal[2]) + view.shadow_bias
    return bias < above and texel[2] + above <= view.shadow_ceiling
