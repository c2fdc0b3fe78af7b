"""Joint positions to body poses, in float64. MuJoCo's own function cannot run on a GPU."""

import math

import mujoco

from trajcache.render.fast.compiling import shared
from trajcache.render.fast.layout import Array, Record
from trajcache.render.fast.vectors import Real, Vector, add, cross, dot, scale, subtract, vector

Quaternion = tuple[Real, Real, Real, Real]

_FREE = int(mujoco.mjtJoint.mjJNT_FREE)
_BALL = int(mujoco.mjtJoint.mjJNT_BALL)
_SLIDE = int(mujoco.mjtJoint.mjJNT_SLIDE)


@shared
def pose_bodies(bodies: Array, joints: Array, qpos: Array, poses: Array) -> None:
    for index in range(len(bodies)):
        body = bodies[index]
        if index == 0:
            position, rotation = (0.0, 0.0, 0.0), (1.0, 0.0, 0.0, 0.0)
        else:
            position, rotation = attach(poses[body.parent], body)
        for joint in range(body.first_joint, body.end_joint):
            position, rotation = _move(joints[joint], qpos, position, rotation)
        for axis in range(3):
            poses[index].position[axis] = position[axis]
        for axis in range(4):
            poses[index].rotation[axis] = rotation[axis]


@shared
def attach(parent: Record, child: Record) -> tuple[Vector, Quaternion]:
    """The world pose of a body or geom, from its parent's."""
    rotation = _quaternion(parent.rotation, 0)
    position = add(vector(parent.position), rotate(rotation, vector(child.position)))
    return position, _compose(rotation, _quaternion(child.rotation, 0))


@shared
def rotate(rotation: Quaternion, point: Vector) -> Vector:
    axis = rotation[1], rotation[2], rotation[3]
    twice = scale(cross(axis, point), 2.0)
    return add(add(point, scale(twice, rotation[0])), cross(axis, twice))


@shared
def _move(joint: Record, qpos: Array, position: Vector, rotation: Quaternion) -> tuple[Vector, Quaternion]:
    at = joint.address
    if joint.kind == _FREE:
        return (qpos[at], qpos[at + 1], qpos[at + 2]), _normalised(_quaternion(qpos, at + 3))
    travel = qpos[at] - joint.reference
    if joint.kind == _SLIDE:
        return add(position, scale(rotate(rotation, vector(joint.axis)), travel)), rotation
    if joint.kind == _BALL:
        turned = _compose(rotation, _normalised(_quaternion(qpos, at)))
    else:
        x, y, z = scale(vector(joint.axis), math.sin(travel / 2))
        turned = _compose(rotation, (math.cos(travel / 2), x, y, z))
    anchor = vector(joint.anchor)
    return add(position, subtract(rotate(rotation, anchor), rotate(turned, anchor))), turned


@shared
def _quaternion(values: Array, at: int) -> Quaternion:
    return values[at], values[at + 1], values[at + 2], values[at + 3]


@shared
def _normalised(q: Quaternion) -> Quaternion:
    norm = math.sqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3])
    if norm < 1e-15:  # MuJoCo reads this as no rotation
        return 1.0, 0.0, 0.0, 0.0
    return q[0] / norm, q[1] / norm, q[2] / norm, q[3] / norm


@shared
def _compose(a: Quaternion, b: Quaternion) -> Quaternion:
    u, v = (a[1], a[2], a[3]), (b[1], b[2], b[3])
    x, y, z = add(add(scale(v, a[0]), scale(u, b[0])), cross(u, v))
    return a[0] * b[0] - dot(u, v), x, y, z
