"""Sorts a mesh's triangles so that neighbours lie together, and builds a tree of boxes over them."""

import numpy as np

from trajcache.render.fast.layout import LEAF_TRIANGLES, NODE, NONE, Array

#: Metres around each box, for the rounding of a ray.
_PADDING = 1e-6


def build_tree(corners: Array) -> tuple[Array, Array]:
    """Return the nodes, and the order of the triangles in which their leaves count them.

    Each node but the last of its level holds a power of two triangles, so a whole level is split at once: along the
    axis on which the triangles' boxes differ most. Both ends of a box count as axes, which sets long triangles apart.
    """
    count = len(corners)
    a, b, c = corners.transpose(1, 2, 0)
    boxes = np.concatenate([np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)])
    order = np.arange(count)
    leaves = 1 << ((count - 1) // LEAF_TRIANGLES).bit_length()
    nodes = np.zeros(2 * leaves - 1, NODE)
    level = np.array([0])
    while True:
        starts = np.arange(0, count, leaves * LEAF_TRIANGLES)
        level = level[: len(starts)]
        least, most = np.minimum.reduceat(boxes, starts, axis=1), np.maximum.reduceat(boxes, starts, axis=1)
        nodes["low"][level], nodes["high"][level] = least[:3].T - _PADDING, most[3:].T + _PADDING
        nodes["span"][level] = 2 * leaves - 1
        nodes["first_triangle"][level] = starts if leaves == 1 else NONE
        if leaves == 1:
            break
        owner = np.arange(count) // (leaves * LEAF_TRIANGLES)
        position = boxes[(most - least).argmax(axis=0)[owner], np.arange(count)]
        split = np.argsort(owner * (1.0 + np.ptp(position)) + position)
        order, boxes = order[split], boxes.take(split, axis=1)
        level = np.stack([level + 1, level + leaves], axis=1).ravel()
        leaves //= 2
    nodes = nodes[: level[-1] + 1]
    nodes["span"] = np.minimum(nodes["span"], np.arange(len(nodes), 0, -1))
    return nodes, order
