"""The scene features that the fast renderer refuses, because it would draw them wrongly."""

from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

from trajcache.errors import TrajcacheError
from trajcache.render.environment import is_transparent
from trajcache.render.fast.layout import SAMPLES

_FLAGS = mujoco.mjtRndFlag
_SHAPES = mujoco.mjtGeom


def refuse(features: list[str]) -> None:
    if features:
        raise TrajcacheError(
            f"The fast renderer does not model {'; '.join(features)}. "
            "Set ogbench.renderer: env to draw this environment with its own renderer."
        )


def environment_features(env: Any) -> list[str]:
    """What can be told before the environment has drawn anything."""
    if not hasattr(env, "get_pixel_observation"):
        return [f"the camera of {type(env).__name__}, which is no manipulation environment"]
    if hasattr(env, "_cur_button_states"):
        return ["button states, which set colours that qpos does not hold"]
    return []


def scene_features(model: Any, data: Any, drawn: Any) -> list[str]:
    """Each unmodelled feature of an `mjvScene`, with the first place where it occurs."""
    features = [*_view_features(model, data, drawn), *_light_features(model, drawn)]
    places: dict[str, str] = {}
    for geom in drawn.geoms[: drawn.ngeom]:
        name = mujoco.mj_id2name(model, geom.objtype, geom.objid) or geom.objid
        for feature in _geom_features(model, drawn, geom):
            places.setdefault(feature, f"{mujoco.mju_type2Str(geom.objtype) or 'decoration'} {name}")
    return features + [f"{feature} ({place})" for feature, place in places.items()]


def is_directional(light: Any) -> bool:
    if hasattr(light, "directional"):  # before MuJoCo 3.3.3
        return bool(light.directional)
    return bool(light.type == mujoco.mjtLightType.mjLIGHT_DIRECTIONAL)


def shadow_lights(model: Any, drawn: Any) -> list[int]:
    if not (drawn.flags[_FLAGS.mjRND_SHADOW] and model.vis.quality.shadowsize):
        return []
    return [index for index in range(drawn.nlight) if drawn.lights[index].castshadow]


def eye_position(drawn: Any) -> Any:
    return (drawn.camera[0].pos + drawn.camera[1].pos) / 2


def _view_features(model: Any, data: Any, drawn: Any) -> Iterator[str]:
    for camera in np.flatnonzero(np.abs(data.cam_xpos - eye_position(drawn)).max(axis=1) < 1e-5):
        if _moves(model, model.cam_bodyid[camera], model.cam_mode[camera]):
            yield f"a moving camera ({model.camera(camera).name})"
    if getattr(drawn.camera[0], "orthographic", False):
        yield "an orthographic camera"
    if drawn.stereo or drawn.enabletransform:
        yield "stereo or a transformed scene"
    if model.vis.quality.offsamples != SAMPLES:
        yield f"{model.vis.quality.offsamples} samples a pixel"
    for name in ("WIREFRAME", "ADDITIVE", "FOG"):
        if drawn.flags[getattr(_FLAGS, f"mjRND_{name}")]:
            yield f"{name.lower()} rendering"
    if not drawn.flags[_FLAGS.mjRND_CULL_FACE]:
        yield "visible back faces"
    if sum(geom.type == _SHAPES.mjGEOM_PLANE for geom in drawn.geoms[: drawn.ngeom]) > 1:
        yield "several planes"


def _light_features(model: Any, drawn: Any) -> Iterator[str]:
    if not drawn.nlight:
        yield "a scene without lights"
    for light in np.flatnonzero(model.light_active):
        if _moves(model, model.light_bodyid[light], model.light_mode[light]):
            yield f"a moving light ({model.light(light).name or light})"
    for light in drawn.lights[: drawn.nlight]:
        if not is_directional(light) and hasattr(light, "type") and light.type != mujoco.mjtLightType.mjLIGHT_SPOT:
            yield "point or image lights"
    casting = shadow_lights(model, drawn)
    if len(casting) > 1:
        yield "shadows from several lights"
    if not all(is_directional(drawn.lights[index]) for index in casting):
        yield "shadows from a spotlight"


def _geom_features(model: Any, drawn: Any, geom: Any) -> Iterator[str]:
    if geom.objtype != mujoco.mjtObj.mjOBJ_GEOM or geom.category == mujoco.mjtCatBit.mjCAT_DECOR or geom.label:
        yield "sites, tendons, skins, labels and other decorations"
        return
    body, material = model.geom_bodyid[geom.objid], model.geom_matid[geom.objid]
    if model.body_mocapid[model.body_rootid[body]] >= 0:
        yield "visible mocap bodies, whose pose qpos does not hold"
    can_mirror = geom.type in (int(_SHAPES.mjGEOM_PLANE), int(_SHAPES.mjGEOM_BOX)) and not is_transparent(geom)
    if can_mirror and geom.reflectance > 0:
        yield "reflections"
    if geom.type == _SHAPES.mjGEOM_PLANE:
        up = geom.mat.reshape(3, 3)[:, 2]
        if is_transparent(geom) or up @ (eye_position(drawn) - geom.pos) <= 0:
            yield "a plane that is transparent or seen from below"
        if any(up @ drawn.lights[index].dir >= 0 for index in shadow_lights(model, drawn)):
            yield "shadows from a light below the floor"
        return
    if geom.type not in (int(_SHAPES.mjGEOM_BOX), int(_SHAPES.mjGEOM_MESH)):
        yield f"{_SHAPES(geom.type).name.removeprefix('mjGEOM_').lower()} geoms"
    if geom.type == _SHAPES.mjGEOM_MESH and geom.dataid % 2:
        yield "convex hulls"
    if material >= 0 and np.any(model.mat_texid[material] >= 0):
        yield "textures, except on the floor and the sky"


def _moves(model: Any, body: int, mode: int) -> bool:
    is_mocap = model.body_mocapid[model.body_rootid[body]] >= 0
    return bool(model.body_weldid[body] != 0 or is_mocap or mode != int(mujoco.mjtCamLight.mjCAMLIGHT_FIXED))
