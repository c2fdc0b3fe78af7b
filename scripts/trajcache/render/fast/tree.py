"""A tree of boxes over a mesh, so that a ray to the light meets few of its triangles."""

import numpy as np

from trajcache.render.fast.layout import NODE, Array

_LEAF_TRIANGLES = 4
#: Metres around each box, for the rounding of a ray.
_PADDING = 1e-6


def build_tree(corners: Array) -> tuple[Array, Array]:
    """Return the nodes, and the triangles in the order in which the nodes index them.

    The tree is complete, so a whole level is split at once: each node is halved along the axis on which its triangles'
    boxes differ most. Taking both ends of those boxes as axes sets long triangles apart from their small neighbours.
    """
    count = len(corners)
    depth = (-(-count // _LEAF_TRIANGLES) - 1).bit_length()
    a, b, c = corners.transpose(1, 2, 0)
    boxes = np.concatenate([np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)])
    order = np.arange(count)
    nodes = np.zeros(2 ** (depth + 1) - 1, NODE)
    level_nodes = np.array([0])
    for level in range(depth + 1):
        edges = np.arange(2**level + 1) * count // 2**level
        least, most = np.minimum.reduceat(boxes, edges[:-1], axis=1), np.maximum.reduceat(boxes, edges[:-1], axis=1)
        span = 2 ** (depth + 1 - level) - 1
        nodes["low"][level_nodes] = least[:3].T - _PADDING
        nodes["high"][level_nodes] = most[3:].T + _PADDING
        nodes["span"][level_nodes] = span
        if level < depth:
            owner = np.repeat(np.arange(2**level), np.diff(edges))
            position = boxes[(most - least).argmax(axis=0)[owner], np.arange(count)]
            split = np.argsort(owner * (1.0 + np.ptp(position)) + position)
            order, boxes = order[split], boxes.take(split, axis=1)
            level_nodes = np.stack([level_nodes + 1, level_nodes + 1 + span // 2], axis=1).ravel()
    nodes["first_caster"][level_nodes], nodes["end_caster"][level_nodes] = edges[:-1], edges[1:]
    return nodes, corners[order]
