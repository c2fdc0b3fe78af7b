"""Scene extraction: the model and the `mjvScene` that the environment draws, as arrays for the stages."""

from typing import Any

import mujoco
import numpy as np

from trajcache.render.environment import is_transparent
from trajcache.render.fast import probe, unmodelled
from trajcache.render.fast.layout import (
    BACKDROP,
    BODY,
    GEOM,
    JOINT,
    LIGHT,
    NODE,
    NONE,
    PATCH,
    PATCH_TRIANGLES,
    VIEW,
    Array,
    Record,
    Scene,
)
from trajcache.render.fast.meshes import geom_mesh
from trajcache.render.fast.tree import build_tree
from trajcache.render.fast.vectors import ROUNDER

_SHADOW_DEPTH_STEPS = 2**24
_FAINTEST_GLINT = 1e-4


def extract_scene(env: Any) -> Scene:
    """Describe what `env` shows in a pixel observation, or refuse it. Its GL context is current afterwards."""
    unmodelled.refuse(unmodelled.environment_features(env))
    # Only the environment knows its camera and its options: let it draw, and read what it drew.
    height, width, _ = env.get_pixel_observation().shape
    model, drawn = env.model, env._renderer.scene
    unmodelled.refuse(unmodelled.scene_features(model, env.data, drawn))

    everything = drawn.geoms[: drawn.ngeom]
    floor = next((geom for geom in everything if geom.type == mujoco.mjtGeom.mjGEOM_PLANE), None)
    solids = [geom for geom in everything if geom.type != mujoco.mjtGeom.mjGEOM_PLANE]
    alphas = sorted({float(geom.rgba[3]) for geom in solids if is_transparent(geom)})
    conventions = probe.measure_conventions(alphas)
    casting = unmodelled.shadow_lights(model, drawn)
    lights = [drawn.lights[index] for index in sorted(range(drawn.nlight), key=lambda index: index in casting)]
    shadow_light = lights[-1] if casting else None

    view = np.zeros(1, VIEW)
    _set_camera(view[0], drawn, width, height, conventions)
    _set_shadow_map(view[0], model, drawn, shadow_light, conventions)
    _set_floor(view[0], floor)
    geoms = _geoms(model, solids, alphas)
    triangles = _triangles(model, solids, geoms)
    light_records = _lights(lights)
    backdrop = _backdrop_geometry(view[0], floor, drawn.camera[0].frustum_far)
    _draw_backdrop(backdrop, env._renderer, solids, shadow_light)
    return Scene(
        views=view,
        bodies=_bodies(model),
        joints=_joints(model),
        geoms=geoms,
        lights=light_records,
        backdrop=backdrop,
        blend_tables=conventions.blend_tables,
        resolve_table=conventions.resolve_table,
        **triangles,
    )


def _records(dtype: np.dtype[Any], count: int, **columns: Any) -> Array:
    records = np.zeros(count, dtype)
    for name, values in columns.items():
        records[name] = np.reshape(values, records[name].shape)
    return records


def _bodies(model: Any) -> Array:
    return _records(
        BODY,
        model.nbody,
        parent=model.body_parentid,
        first_joint=model.body_jntadr,
        end_joint=model.body_jntadr + model.body_jntnum,
        position=model.body_pos,
        rotation=model.body_quat,
    )


def _joints(model: Any) -> Array:
    return _records(
        JOINT,
        model.njnt,
        kind=model.jnt_type,
        address=model.jnt_qposadr,
        reference=model.qpos0[model.jnt_qposadr],
        anchor=model.jnt_pos,
        axis=model.jnt_axis,
    )


def _geoms(model: Any, solids: list[Any], alphas: list[float]) -> Array:
    ids = [geom.objid for geom in solids]
    shininess = np.array([128 * geom.shininess for geom in solids])
    return _records(
        GEOM,
        len(solids),
        body=model.geom_bodyid[ids],
        position=model.geom_pos[ids],
        rotation=model.geom_quat[ids],
        radius=model.geom_rbound[ids],
        colour=[geom.rgba[:3] for geom in solids],
        emission=[geom.emission for geom in solids],
        specular=[geom.specular for geom in solids],
        shininess=shininess,
        squared_glint_limit=_FAINTEST_GLINT ** (2 / np.maximum(shininess, 1e-6)),
        blend_table=[alphas.index(geom.rgba[3]) if is_transparent(geom) else NONE for geom in solids],
    )


def _triangles(model: Any, solids: list[Any], geoms: Array) -> dict[str, Array]:
    """Join all meshes and their trees into the fields of a `Scene`, and note in `geoms` where each one lies."""
    no_triangles = np.empty((0, 3, 3), np.float32)
    corners, normals, orders, nodes = [no_triangles], [no_triangles], [np.empty(0, int)], [np.empty(0, NODE)]
    patch_count = node_count = 0
    for solid, geom in zip(solids, geoms, strict=True):
        mesh = geom_mesh(model, solid)
        tree, order = build_tree(mesh.corners)
        tree["first_triangle"][tree["first_triangle"] != NONE] += patch_count * PATCH_TRIANGLES
        filled = np.pad(order, (0, -len(order) % PATCH_TRIANGLES), mode="edge")
        corners.append(mesh.corners[filled])
        corners[-1][len(order) :] = corners[-1][-1, 0]  # the last patch is filled up with points
        normals.append(mesh.normals[filled])
        orders.append(filled)
        nodes.append(tree)
        geom.first_patch, geom.first_node = patch_count, node_count
        patch_count, node_count = patch_count + len(filled) // PATCH_TRIANGLES, node_count + len(tree)
        geom.end_patch = patch_count
    by_patch = np.concatenate(corners).reshape(patch_count, PATCH_TRIANGLES, 9).transpose(0, 2, 1)
    patches = _records(PATCH, patch_count, corners=by_patch)
    points = patches["corners"].reshape(patch_count, 3, 3, PATCH_TRIANGLES)
    low, high = points.min(axis=(1, 3)).T, points.max(axis=(1, 3)).T
    return {
        "patches": patches,
        "patch_boxes": np.ascontiguousarray(np.concatenate([high + low, high - low]) / 2),
        "draw_order": np.concatenate(orders).astype(np.int32),
        "normals": np.concatenate(normals),
        "nodes": np.concatenate(nodes, dtype=NODE),
    }


def _lights(lights: list[Any]) -> Array:
    return _records(
        LIGHT,
        len(lights),
        is_directional=[unmodelled.is_directional(light) for light in lights],
        position=[light.pos for light in lights],
        backwards=[-_unit(light.dir) for light in lights],
        # OpenGL rejects a wider cone, and the light then shines all round.
        has_cone=[light.cutoff <= 90 for light in lights],
        cone_cosine=[np.cos(np.radians(light.cutoff)) for light in lights],
        cone_exponent=[light.exponent for light in lights],
        attenuation=[light.attenuation for light in lights],
        ambient=[light.ambient for light in lights],
        diffuse=[light.diffuse for light in lights],
        specular=[light.specular for light in lights],
        has_specular=[light.specular.any() for light in lights],
    )


def _unit(direction: Array) -> Array:
    unit: Array = direction / np.linalg.norm(direction.astype(np.float64))
    return unit


def _look_at(position: Array, forward: Array, up: Array) -> Array:
    """The 3×4 map from the world to (right, up, forward)."""
    right = _unit(np.cross(_unit(forward), up))
    axes = np.stack([right, np.cross(right, _unit(forward)), _unit(forward)])
    return np.column_stack([axes, -axes @ position])


def _set_camera(view: Record, drawn: Any, width: int, height: int, conventions: probe.Conventions) -> None:
    camera = mujoco.mjv_averageCamera(drawn.camera[0], drawn.camera[1])
    near, bottom, tall = camera.frustum_near, camera.frustum_bottom, camera.frustum_top - camera.frustum_bottom
    wide = 2 * camera.frustum_width or tall * width / height
    left = camera.frustum_center - wide / 2
    lens = np.array([[near, 0, -left], [0, near, -bottom], [0, 0, 1]]) * [[width / wide], [height / tall], [1]]
    view.world_to_screen = lens @ _look_at(camera.pos, camera.forward, camera.up)
    view.eye, view.width, view.height, view.clip_nearness = camera.pos, width, height, 1 / near
    view.sample_x, view.sample_y = conventions.sample_positions.T
    view.snapper = ROUNDER / 2**conventions.subpixel_bits
    view.interpolates_snapped = conventions.interpolates_snapped
    view.shading_point, view.shades_at_centre = conventions.shading_points, np.all(conventions.shading_points == 0.5)


def _set_shadow_map(view: Record, model: Any, drawn: Any, light: Any, conventions: probe.Conventions) -> None:
    if light is None:
        view.shadow_light, view.shadow_texels, view.world_to_light = NONE, 1, np.eye(3, 4)
        return
    # The map's texels are turned about the light's direction as MuJoCo turns them.
    up = np.cross(light.dir, [-1, 0, 0])
    if up @ up <= 0.01:
        up = np.cross(light.dir, [0, 1, 0])
    view.world_to_light = _look_at(light.pos, light.dir, up) * [[1], [1], [-1]]
    near, far = drawn.camera[0].frustum_near, drawn.camera[0].frustum_far
    # Heights count from the world's origin, not from the light, for float32's sake.
    view.shadow_ceiling = -near - view.world_to_light[2, 3]
    view.world_to_light[2, 3] = 0
    view.shadow_light = drawn.nlight - 1
    view.shadow_texels = model.vis.quality.shadowsize
    view.shadow_reach = model.stat.extent * model.vis.map.shadowclip
    view.shadow_slope_bias = conventions.shadow_offset_factor * 2 * view.shadow_reach / (view.shadow_texels - 2)
    # MuJoCo 3.1 has no bias and keeps lit faces out of the map instead, which comes to nearly the same as a small one.
    view.shadow_bias = (conventions.shadow_offset_units or 2) * (far - near) / _SHADOW_DEPTH_STEPS


def _set_floor(view: Record, floor: Any) -> None:
    if floor is None or view.shadow_light == NONE:
        view.floor_height = 0, 0, -np.inf
        view.light_to_floor_pixel[2, 3] = 1  # every shadow lands on one corner, which is no pixel's centre
        return
    axes, offset = view.world_to_light[:, :3], view.world_to_light[:, 3]
    normal = axes @ floor.mat.reshape(3, 3)[:, 2]
    slope_x, slope_y, height = np.array([-normal[0], -normal[1], normal @ (axes @ floor.pos + offset)]) / normal[2]
    view.floor_height = slope_x, slope_y, height
    drop = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [slope_x, slope_y, 0, height], [0, 0, 0, 1]])
    light_to_world = np.linalg.inv(np.vstack([view.world_to_light, [0, 0, 0, 1]]))
    view.light_to_floor_pixel = view.world_to_screen @ light_to_world @ drop


def _backdrop_geometry(view: Record, floor: Any, far: float) -> Array:
    backdrop = np.zeros((view.height, view.width), BACKDROP)
    backdrop["nearness"] = 1 / far
    if floor is None:
        return backdrop
    axes = floor.mat.reshape(3, 3)
    rows, columns = np.indices(backdrop.shape)

    def floor_at(x: float, y: float) -> tuple[Array, Array]:
        """The world point and the nearness of the floor's plane at one position in every pixel."""
        pixels = np.stack([columns + float(x), rows + float(y), np.ones(backdrop.shape)], axis=-1)
        rays = pixels @ np.linalg.inv(view.world_to_screen[:, :3]).T
        nearness = np.maximum(rays @ axes[:, 2] / ((floor.pos - view.eye) @ axes[:, 2]), 1 / far)
        return view.eye + rays / nearness[..., None], nearness

    for sample, position in enumerate(zip(view.sample_x, view.sample_y, strict=True)):
        points, nearness = floor_at(*position)
        is_inside = (np.abs((points - floor.pos) @ axes[:, :2]) <= floor.size[:2]) | (floor.size[:2] <= 0)
        is_drawn = is_inside.all(axis=-1) & (nearness <= view.clip_nearness)
        backdrop["nearness"][..., sample] = np.where(is_drawn, nearness, 1 / far)
    backdrop["floor_point"] = floor_at(0.5, 0.5)[0] @ view.world_to_light[:, :3].T + view.world_to_light[:, 3]
    return backdrop


def _draw_backdrop(backdrop: Array, renderer: Any, solids: list[Any], shadow_light: Any) -> None:
    """Have the driver draw the floor and the sky, lit and in shadow. The environment rebuilds its scene every frame."""
    for geom in solids:
        geom.type = int(mujoco.mjtGeom.mjGEOM_NONE)
    for in_shadow in (0, 1):
        if in_shadow and shadow_light is not None:
            shadow_light.ambient[:] = shadow_light.diffuse[:] = shadow_light.specular[:] = 0
        backdrop["resolved"][:, :, in_shadow] = renderer.render()[::-1]
        backdrop["colour"][:, :, in_shadow] = probe.read_samples(renderer.width, renderer.height)
