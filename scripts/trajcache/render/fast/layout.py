"""The arrays that the stages read and write, on either device.

Three spaces besides the world's recur:

- screen: x and y in pixels from the bottom left corner, as in OpenGL, and *nearness*, one over the depth;
- light: metres across the shadow map in x and y, and *height* towards the light that casts shadows;
- local: a geom's own frame, in which its triangles are stored.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SAMPLES = 4
#: Neighbouring triangles that are set up together, or skipped together: four vectors of a CPU, one warp of a GPU.
PATCH_TRIANGLES = 32
LEAF_TRIANGLES = 4
#: Ends a list of fragments, and stands for "no such index".
NONE = -1

#: One element of an array with a dtype below.
Record = Any
Array = NDArray[Any]


def _record(**fields: Any) -> np.dtype[Any]:
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


VIEW = _record(
    world_to_screen=("f8", (3, 4)),  # before the division by depth
    world_to_light=("f8", (3, 4)),
    light_to_floor_pixel=("f4", (3, 4)),  # where a point's shadow appears, before the division by depth
    floor_height=("f4", (3,)),  # its height is this times (x, y, 1), in light space
    eye=("f4", (3,)),
    width="i4",
    height="i4",
    clip_nearness="f4",
    sample_x=("f4", (SAMPLES,)),
    sample_y=("f4", (SAMPLES,)),
    snapper="f4",  # adding and subtracting it rounds to the driver's subpixel grid
    interpolates_snapped="?",
    shades_at_centre="?",
    shading_point=("f4", (2**SAMPLES, 2)),  # otherwise here, given a bit for each sample that the triangle covers
    shadow_light="i4",  # the last light, or NONE
    shadow_texels="f4",
    shadow_reach="f4",  # half the side of the shadow map
    shadow_ceiling="f4",  # nothing higher casts a shadow
    shadow_slope_bias="f4",
    shadow_bias="f4",
)
BODY = _record(parent="i4", first_joint="i4", end_joint="i4", position=("f8", (3,)), rotation=("f8", (4,)))
JOINT = _record(kind="i4", address="i4", reference="f8", anchor=("f8", (3,)), axis=("f8", (3,)))
GEOM = _record(
    body="i4",
    position=("f8", (3,)),
    rotation=("f8", (4,)),
    radius="f4",
    first_patch="i4",
    end_patch="i4",
    first_node="i4",
    colour=("f4", (3,)),
    emission="f4",
    specular="f4",
    shininess="f4",
    squared_glint_limit="f4",  # of the cosine between normal and halfway vector, below which no highlight shows
    blend_table="i4",  # NONE if opaque
)
LIGHT = _record(
    is_directional="?",
    position=("f4", (3,)),
    backwards=("f4", (3,)),  # against the direction in which it shines
    has_cone="?",
    cone_cosine="f4",
    cone_exponent="f4",
    attenuation=("f4", (3,)),
    ambient=("f4", (3,)),
    diffuse=("f4", (3,)),
    specular=("f4", (3,)),
    has_specular="?",
)
#: A box around some triangles. Nodes lie in depth-first order, so a subtree is the `span` nodes from its root on.
NODE = _record(low=("f4", (3,)), high=("f4", (3,)), span="i4", first_triangle="i4")  # NONE unless a leaf
#: x, y and z of three corners. This way round, the same coordinate of neighbouring triangles loads at once.
PATCH = _record(corners=("f4", (9, PATCH_TRIANGLES)))
#: A pixel of the floor and the sky.
BACKDROP = _record(
    resolved=("u1", (2, 3)),  # lit, then in shadow
    colour=("u1", (2, SAMPLES, 3)),
    nearness=("f4", (SAMPLES,)),
    floor_point=("f4", (3,)),  # at the pixel's centre, in light space
)

POSE = _record(position=("f8", (3,)), rotation=("f8", (4,)))
#: A geom in one frame.
PLACEMENT = _record(
    geom="i4",
    to_screen=("f4", (3, 4)),
    to_world=("f4", (3, 4)),
    to_light=("f4", (3, 4)),
    light_box=("f4", (4,)),  # left, bottom, right and top, in light space
    shadow_low=("i4", (2,)),  # the pixels on whose floor its shadow may fall
    shadow_end=("i4", (2,)),
)
#: One triangle on one sample.
FRAGMENT = _record(
    placement="i4",
    triangle="i4",
    column="i2",
    row="i2",
    sample="u1",
    colour=("u1", (3,)),
    nearness="f4",
    next="i4",
)


class Scene(NamedTuple):
    """All that is the same in every frame."""

    views: Array  # just one
    bodies: Array
    joints: Array
    geoms: Array
    lights: Array
    patches: Array
    patch_boxes: Array  # (6, patches): the centre, then half the size
    draw_order: Array  # each triangle's place in its mesh
    normals: Array  # (triangles, 3, 3)
    nodes: Array
    backdrop: Array  # (height, width)
    blend_tables: Array  # (alphas, source, destination) -> byte
    resolve_table: Array  # the sum of a pixel's samples -> byte


class Workspace(NamedTuple):
    """The intermediate results of several frames. The first axis of each array is the frame's slot."""

    poses: Array
    sort_keys: Array
    ranks: Array  # each geom's place in the drawing order
    placements: Array  # in drawing order
    fragments: Array
    fragment_counts: Array  # may exceed the room in `fragments`: the frame is then drawn again with more
    heads: Array  # (slots, height, width, SAMPLES): each sample's list of fragments
    in_shadow: Array  # (slots, height, width), of the floor


def workspace_layout(scene: Scene, fragment_room: int) -> list[tuple[tuple[int, ...], np.dtype[Any]]]:
    """The shape of one slot and the dtype, for each field of `Workspace`."""
    return [
        (scene.bodies.shape, POSE),
        (scene.geoms.shape, np.dtype(np.float32)),
        (scene.geoms.shape, np.dtype(np.int32)),
        (scene.geoms.shape, PLACEMENT),
        ((fragment_room,), FRAGMENT),
        ((), np.dtype(np.int32)),
        ((*scene.backdrop.shape, SAMPLES), np.dtype(np.int32)),
        (scene.backdrop.shape, np.dtype(np.uint8)),
    ]
