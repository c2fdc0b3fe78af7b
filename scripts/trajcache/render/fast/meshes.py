"""The triangles that MuJoCo sends to OpenGL for a geom, in its order."""

import itertools
from typing import Any, NamedTuple

import mujoco
import numpy as np

from trajcache.render.fast.layout import Array


class Mesh(NamedTuple):
    corners: Array  # (triangles, 3, 3), in the geom's frame
    normals: Array  # of unit length, one for each corner


def geom_mesh(model: Any, geom: Any) -> Mesh:
    """The triangles of an `mjvGeom` that is a mesh or a box."""
    if geom.type == mujoco.mjtGeom.mjGEOM_BOX:
        return _box(geom.size, model.vis.quality.numquads)
    return _model_mesh(model, geom.dataid // 2)


def _model_mesh(model: Any, mesh: int) -> Mesh:
    faces = slice(model.mesh_faceadr[mesh], model.mesh_faceadr[mesh] + model.mesh_facenum[mesh])
    corners = model.mesh_vert[model.mesh_vertadr[mesh] + model.mesh_face[faces]]
    normals = model.mesh_normal[model.mesh_normaladr[mesh] + model.mesh_facenormal[faces]]
    if model.mesh_texcoordadr[mesh] < 0:
        # MuJoCo keeps creases sharp: a corner whose normal strays from the face's takes the face's.
        flat = _unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))[:, None]
        normals = np.where((normals * flat).sum(axis=-1, keepdims=True) < 0.8, flat, normals)
    return Mesh(corners, _unit(normals))


def _box(half_sizes: Array, divisions: int) -> Mesh:
    """Each side is a grid of quads, so that a highlight can fall inside it."""
    ticks = np.linspace(-1, 1, divisions + 1)
    corners, normals = [], []
    for axis, sign, i, j in itertools.product(range(3), (1, -1), range(divisions), range(divisions)):
        quad = np.insert(ticks[[[i, j], [i + 1, j], [i + 1, j + 1], [i, j + 1]]], axis, sign, axis=1)
        normal = sign * np.eye(3)[axis]
        if np.cross(quad[1] - quad[0], quad[2] - quad[0]) @ normal < 0:
            quad = quad[::-1]
        corners += [quad[[0, 1, 3]], quad[[1, 2, 3]]]
        normals += [[normal] * 3] * 2
    return Mesh((np.array(corners) * half_sizes).astype(np.float32), np.array(normals, np.float32))


def _unit(vectors: Array) -> Array:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    unit: Array = vectors / np.maximum(lengths, np.float32(1e-30))
    return unit
