"""Where each geom is in one frame, and the order in which MuJoCo would draw them."""

import numpy as np

from trajcache.render.fast.compiling import shared
from trajcache.render.fast.kinematics import attach, pose_bodies, rotate
from trajcache.render.fast.layout import NONE, Array, Record, Scene, Workspace
from trajcache.render.fast.vectors import (
    HALF,
    ZERO,
    Affine,
    Real,
    Vector,
    affine,
    first_pixel_from,
    greater,
    length,
    lesser,
    subtract,
    transform,
    vector,
)

#: Left, bottom, right and top.
Rectangle = tuple[Real, Real, Real, Real]

_INFINITY = np.float32(np.inf)


@shared
def place_geoms(scene: Scene, work: Workspace, slot: int, qpos: Array) -> None:
    """Fill the slot's placements: opaque geoms in the model's order, then transparent ones from near to far."""
    view, geoms, poses, keys = scene.views[0], scene.geoms, work.poses[slot], work.sort_keys[slot]
    pose_bodies(scene.bodies, scene.joints, qpos, poses)
    for index in range(len(geoms)):
        geom = geoms[index]
        position, _ = attach(poses[geom.body], geom)
        distance = length(subtract(position, vector(view.eye))) - geom.radius
        keys[index] = -_INFINITY if geom.blend_table == NONE else lesser(np.float32(distance), _INFINITY)
    for index in range(len(geoms)):
        rank = 0
        for other in range(len(geoms)):
            rank += (keys[other] < keys[index]) | ((keys[other] == keys[index]) & (other < index))
        work.ranks[slot, index] = rank
        placement = work.placements[slot, rank]
        placement.geom = index
        _place(view, geoms[index], poses[geoms[index].body], placement)
        _bound_shadow(view, scene.nodes[geoms[index].first_node], placement)


@shared
def _place(view: Record, geom: Record, body_pose: Record, placement: Record) -> None:
    position, rotation = attach(body_pose, geom)
    for column in range(4):
        is_translation = column == 3
        axis = 1.0 * (column == 0), 1.0 * (column == 1), 1.0 * (column == 2)
        x, y, z = position if is_translation else rotate(rotation, axis)
        for row in range(3):
            screen, light = view.world_to_screen, view.world_to_light
            placement.to_world[row, column] = (x, y, z)[row]
            placement.to_screen[row, column] = _row_times(screen, row, (x, y, z), is_translation)
            placement.to_light[row, column] = _row_times(light, row, (x, y, z), is_translation)


@shared
def _row_times(matrix: Array, row: int, column: Vector, is_point: bool) -> Real:
    x, y, z = column
    return matrix[row, 0] * x + matrix[row, 1] * y + matrix[row, 2] * z + matrix[row, 3] * is_point


@shared
def _bound_shadow(view: Record, box: Record, placement: Record) -> None:
    to_light, to_floor_pixel = affine(placement.to_light), affine(view.light_to_floor_pixel)
    # A shadow is looked up at the centre of a texel of a map with a border, up to two texels from the point itself.
    slack = np.float32(4) * view.shadow_reach / view.shadow_texels
    shadow = lit = (_INFINITY, _INFINITY, -_INFINITY, -_INFINITY)
    for corner in range(8):
        point = (
            box.high[0] if corner & 1 else box.low[0],
            box.high[1] if corner & 2 else box.low[1],
            box.high[2] if corner & 4 else box.low[2],
        )
        x, y, height = transform(to_light, point)
        for side in range(4):
            nudged = x + (slack if side & 1 else -slack), y + (slack if side & 2 else -slack), height
            shadow = _extend_on_screen(shadow, to_floor_pixel, nudged)
        lit = _extend(lit, x, y)
    for side in range(4):
        placement.light_box[side] = lit[side]
    for axis in range(2):
        size = view.height if axis else view.width
        placement.shadow_low[axis] = first_pixel_from(shadow[axis] - HALF, size)
        placement.shadow_end[axis] = first_pixel_from(shadow[axis + 2] - HALF, size)


@shared
def _extend_on_screen(bounds: Rectangle, to_screen: Affine, point: Vector) -> Rectangle:
    """A point behind the camera may land anywhere."""
    x, y, depth = transform(to_screen, point)
    if not depth > ZERO:
        return -_INFINITY, -_INFINITY, _INFINITY, _INFINITY
    return _extend(bounds, x / depth, y / depth)


@shared
def _extend(bounds: Rectangle, x: Real, y: Real) -> Rectangle:
    return lesser(x, bounds[0]), lesser(y, bounds[1]), greater(x, bounds[2]), greater(y, bounds[3])
