"""Resolve: replay each sample's fragments in MuJoCo's drawing order, and average the samples of a pixel."""

from typing import Any

from trajcache.render.fast.compiling import shared
from trajcache.render.fast.layout import NONE, SAMPLES, Array, Record, Scene, Workspace
from trajcache.render.fast.vectors import Real, int32, int64

Colour = tuple[int, int, int]


@shared
def resolve_pixel(scene: Scene, work: Workspace, slot: int, row: int, column: int, frame: Array) -> None:
    """Write one pixel, and leave its part of the workspace empty for the next frame."""
    backdrop, in_shadow = scene.backdrop[row, column], work.in_shadow[slot, row, column]
    work.in_shadow[slot, row, column] = 0
    heads, from_top = work.heads[slot, row, column], frame.shape[0] - 1 - row
    if heads[0] & heads[1] & heads[2] & heads[3] == NONE:
        for channel in range(3):
            frame[from_top, column, channel] = backdrop.resolved[in_shadow, channel]
        return
    red = green = blue = 0
    for sample in range(SAMPLES):
        colour = _colour(backdrop.colour[in_shadow, sample])
        head = heads[sample]
        if head != NONE:
            heads[sample] = NONE
            fragments, nearness = work.fragments[slot], backdrop.nearness[sample]
            head = _sort(scene.draw_order, fragments, head)
            colour = _draw(scene, work.placements[slot], fragments, head, colour, nearness)
        red, green, blue = red + colour[0], green + colour[1], blue + colour[2]
    frame[from_top, column, 0] = scene.resolve_table[red]
    frame[from_top, column, 1] = scene.resolve_table[green]
    frame[from_top, column, 2] = scene.resolve_table[blue]


@shared
def _sort(draw_order: Array, fragments: Array, head: int) -> int:
    """Put a list in drawing order, whichever thread came first."""
    ordered = int32(NONE)
    while head != NONE:
        fragment = fragments[head]
        rest = fragment.next
        before, after = int32(NONE), ordered
        while after != NONE and _precedes(draw_order, fragments[after], fragment):
            before, after = after, fragments[after].next
        fragment.next = after
        if before == NONE:
            ordered = head
        else:
            fragments[before].next = head
        head = rest
    return ordered


@shared
def _precedes(draw_order: Array, a: Record, b: Record) -> Any:
    if a.placement != b.placement:
        return a.placement < b.placement
    return draw_order[a.triangle] < draw_order[b.triangle]


@shared
def _draw(scene: Scene, placements: Array, fragments: Array, head: int, colour: Colour, nearness: Real) -> Colour:
    """Opaque geoms come first. Transparent ones are blended from near to far, and once more from far to near."""
    second_pass = previous = int32(NONE)
    while head != NONE:
        fragment = fragments[head]
        rest = fragment.next
        if nearness <= fragment.nearness <= scene.views[0].clip_nearness:
            table = scene.geoms[placements[fragment.placement].geom].blend_table
            if table == NONE:
                nearness, colour = fragment.nearness, _colour(fragment.colour)
            else:
                colour = _blend(scene.blend_tables[table], _colour(fragment.colour), colour)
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
        colour = _blend(scene.blend_tables[table], _colour(fragment.colour), colour)
        second_pass = fragment.next
    return colour


@shared
def _blend(table: Array, source: Colour, below: Colour) -> Colour:
    return _colour((table[source[0], below[0]], table[source[1], below[1]], table[source[2], below[2]]))


@shared
def _colour(channels: Any) -> Colour:
    return int64(channels[0]), int64(channels[1]), int64(channels[2])
