"""Resolve: replay each sample's fragments in MuJoCo's drawing order, and average the samples of a pixel."""

import numpy as np

from trajcache.render.fast.compiling import shared
from trajcache.render.fast.layout import NONE, SAMPLES, Array, Record, Scene, Workspace
from trajcache.render.fast.vectors import Real

Colour = tuple[int, int, int]


@shared
def resolve_pixel(scene: Scene, work: Workspace, slot: int, row: int, column: int, frame: Array) -> None:
    """Write one pixel, and leave its part of the workspace empty for the next frame."""
    backdrop, in_shadow = scene.backdrop[row, column], work.in_shadow[slot, row, column]
    work.in_shadow[slot, row, column] = 0
    red = green = blue = 0
    for sample in range(SAMPLES):
        colour = (
            np.int64(backdrop.colour[in_shadow, sample, 0]),
            np.int64(backdrop.colour[in_shadow, sample, 1]),
            np.int64(backdrop.colour[in_shadow, sample, 2]),
        )
        head = work.heads[slot, row, column, sample]
        if head != NONE:
            work.heads[slot, row, column, sample] = NONE
            fragments, nearness = work.fragments[slot], backdrop.nearness[sample]
            colour = _draw(scene, work.placements[slot], fragments, _sort(fragments, head), colour, nearness)
        red, green, blue = red + colour[0], green + colour[1], blue + colour[2]
    from_top = frame.shape[0] - 1 - row
    frame[from_top, column, 0] = scene.resolve_table[red]
    frame[from_top, column, 1] = scene.resolve_table[green]
    frame[from_top, column, 2] = scene.resolve_table[blue]


@shared
def _sort(fragments: Array, head: int) -> int:
    """Put a list in drawing order, whichever thread came first. It takes linear time for one in reverse order."""
    ordered = np.int32(NONE)
    while head != NONE:
        fragment = fragments[head]
        rest = fragment.next
        before, after = np.int32(NONE), ordered
        while after != NONE and _order(fragments[after]) < _order(fragment):
            before, after = after, fragments[after].next
        fragment.next = after
        if before == NONE:
            ordered = head
        else:
            fragments[before].next = head
        head = rest
    return ordered


@shared
def _order(fragment: Record) -> int:
    return np.int64(fragment.placement) << 32 | fragment.triangle


@shared
def _draw(scene: Scene, placements: Array, fragments: Array, head: int, colour: Colour, nearness: Real) -> Colour:
    """Opaque geoms come first. Transparent ones are blended from near to far, and once more from far to near."""
    second_pass = previous = np.int32(NONE)
    while head != NONE:
        fragment = fragments[head]
        rest = fragment.next
        if nearness <= fragment.nearness <= scene.views[0].clip_nearness:
            table = scene.geoms[placements[fragment.placement].geom].blend_table
            if table == NONE:
                nearness = fragment.nearness
                colour = np.int64(fragment.colour[0]), np.int64(fragment.colour[1]), np.int64(fragment.colour[2])
            else:
                colour = _blend(scene.blend_tables, table, fragment, colour)
                # The second pass reverses the geoms, but not the triangles of one geom.
                if previous != NONE and fragments[previous].placement == fragment.placement:
                    fragment.next, fragments[previous].next = fragments[previous].next, head
                else:
                    fragment.next, second_pass = second_pass, head
                previous = head
        head = rest
    while second_pass != NONE:
        fragment = fragments[second_pass]
        table = scene.geoms[placements[fragment.placement].geom].blend_table
        colour = _blend(scene.blend_tables, table, fragment, colour)
        second_pass = fragment.next
    return colour


@shared
def _blend(tables: Array, table: int, fragment: Record, colour: Colour) -> Colour:
    return (
        np.int64(tables[table, fragment.colour[0], colour[0]]),
        np.int64(tables[table, fragment.colour[1], colour[1]]),
        np.int64(tables[table, fragment.colour[2], colour[2]]),
    )
