"""Runs the stages on one core, a frame at a time."""

from typing import NamedTuple

import numpy as np

from trajcache.render.fast.compiling import cpu_entry, shared
from trajcache.render.fast.coverage import coverage_stage
from trajcache.render.fast.layout import NONE, PATCH, PATCH_TRIANGLES, Array, Record, Scene, Workspace, workspace_layout
from trajcache.render.fast.placement import place_geoms
from trajcache.render.fast.resolve import resolve_pixel
from trajcache.render.fast.shading import shade
from trajcache.render.fast.shadows import cast_on_floor
from trajcache.render.fast.triangles import (
    candidate_samples,
    is_candidate,
    load_from_patch,
    load_triangle,
    offsets,
    patch_may_cover,
    project,
    snap,
)
from trajcache.render.fast.vectors import affine, int64, uint32
from trajcache.render.renderer import Frames, Positions

#: Patches that pass through set-up, coverage and shading together, while they are in the processor's cache.
_TILE_PATCHES = 128


class _Tile(NamedTuple):
    results: Array  # of the latest test
    patches: Array
    triangles: Array
    samples: Array
    gathered: Array  # one patch, of candidates from several


class CpuDriver:
    def __init__(self, scene: Scene) -> None:
        self.name = "cpu"
        self.batch_frames = max(1, 2**20 // scene.backdrop.size)
        self._scene = scene
        results, patches, triangles, samples = np.zeros((4, _TILE_PATCHES * PATCH_TRIANGLES), np.int32)
        self._tile = _Tile(results, patches, triangles, samples, np.zeros(1, PATCH))
        self._allocate(fragment_room=scene.backdrop.size)

    def draw(self, qpos: Positions) -> Frames:
        frames = np.empty((len(qpos), *self._scene.backdrop.shape, 3), np.uint8)
        done = 0
        while done < len(qpos):
            done += _draw(self._scene, self._work, self._tile, qpos[done:], frames[done:])
            if done < len(qpos):
                self._allocate(fragment_room=2 * int(self._work.fragment_counts[0]))
        return frames

    def _allocate(self, fragment_room: int) -> None:
        layout = workspace_layout(self._scene, fragment_room)
        self._work = Workspace(*(np.zeros((1, *shape), dtype) for shape, dtype in layout))
        self._work.heads[:] = NONE


@shared
def _increment(counts: Array, index: int) -> int:
    old: int = counts[index]
    counts[index] = old + 1
    return old


@shared
def _exchange(array: Array, index: tuple[int, int, int, int], value: int) -> int:
    old: int = array[index]
    array[index] = value
    return old


_cover = coverage_stage(_increment, _exchange)


@cpu_entry
def _draw(scene: Scene, work: Workspace, tile: _Tile, qpos: Positions, frames: Frames) -> int:
    """Return how many frames were drawn before one had more fragments than there is room for."""
    slot = int64(0)
    for frame in range(len(qpos)):
        work.fragment_counts[slot] = 0
        place_geoms(scene, work, slot, qpos[frame])
        for rank in range(len(scene.geoms)):
            cast_on_floor(scene, work, slot, rank, 0, 1)
            placement = work.placements[slot, rank]
            geom = scene.geoms[placement.geom]
            for first in range(geom.first_patch, geom.end_patch, _TILE_PATCHES):
                found = _set_up(scene, tile, placement, first, min(_TILE_PATCHES, geom.end_patch - first))
                shaded = work.fragment_counts[slot]
                for index in range(found):
                    _cover(scene, work, slot, rank, int64(tile.triangles[index]), int64(tile.samples[index]))
                if work.fragment_counts[slot] > work.fragments.shape[1]:
                    return frame
                shade(scene, work, slot, shaded, work.fragment_counts[slot])
        for row in range(frames.shape[1]):
            for column in range(frames.shape[2]):
                resolve_pixel(scene, work, slot, row, column, frames[frame])
    return len(qpos)


@shared
def _set_up(scene: Scene, tile: _Tile, placement: Record, first: int, count: int) -> int:
    """List the triangles that may cover a sample, and return their number.

    Each test has a loop to itself, which the compiler vectorises. The loops that collect have no branch to mispredict.
    """
    view, to_screen = scene.views[0], affine(placement.to_screen)
    sample_x, sample_y, snapper = offsets(view.sample_x), offsets(view.sample_y), view.snapper
    size = np.float32(view.width), np.float32(view.height)
    for index in range(count):
        tile.results[index] = patch_may_cover(
            to_screen, scene.patch_boxes, first + index, sample_x, sample_y, size, snapper
        )
    patches = candidates = found = 0
    for index in range(count):
        tile.patches[uint32(patches)] = first + index
        patches += tile.results[index]

    for patch in tile.patches[:patches]:
        for index in range(PATCH_TRIANGLES):
            snapped = snap(project(to_screen, load_from_patch(scene.patches[patch], index)), snapper)
            tile.results[index] = is_candidate(snapped, sample_x, sample_y)
        for index in range(PATCH_TRIANGLES):
            tile.triangles[uint32(candidates)] = patch * PATCH_TRIANGLES + index
            candidates += tile.results[index]

    gathered = tile.gathered[0]
    for start in range(0, candidates, PATCH_TRIANGLES):
        batch = tile.triangles[start : min(start + PATCH_TRIANGLES, candidates)]
        for index in range(len(batch)):
            triangle = load_triangle(scene.patches, batch[index])
            for corner in range(3):
                for axis in range(3):
                    gathered.corners[3 * corner + axis, index] = triangle[corner][axis]
        for index in range(PATCH_TRIANGLES):
            snapped = snap(project(to_screen, load_from_patch(gathered, index)), snapper)
            tile.results[index] = candidate_samples(snapped, sample_x, sample_y, size)
        for index in range(len(batch)):
            tile.triangles[uint32(found)], tile.samples[uint32(found)] = batch[index], tile.results[index]
            found += tile.results[index] != 0
    return found
