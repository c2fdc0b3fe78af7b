"""Runs the stages on one core, a frame at a time."""

import numpy as np

from trajcache.render.fast.compiling import cpu_entry, shared
from trajcache.render.fast.coverage import coverage_stage
from trajcache.render.fast.layout import NONE, Array, Scene, Workspace, workspace_layout
from trajcache.render.fast.placement import place_geoms
from trajcache.render.fast.resolve import resolve_pixel
from trajcache.render.fast.shading import shade
from trajcache.render.fast.shadows import cast_on_floor
from trajcache.render.fast.triangles import candidate_samples, load_triangle, offsets, project, snap
from trajcache.render.fast.vectors import affine
from trajcache.render.renderer import Frames, Positions

#: Triangles that pass through set-up, coverage and shading together, while they are in the processor's cache.
_TILE = 512


class CpuDriver:
    def __init__(self, scene: Scene) -> None:
        self.name = "cpu"
        self.batch_frames = max(1, 2**20 // scene.backdrop.size)
        self._scene = scene
        self._samples, self._candidates = np.empty((2, _TILE), np.int32)
        self._allocate(fragment_room=scene.backdrop.size)

    def draw(self, qpos: Positions, frames: Frames) -> None:
        done = 0
        while done < len(qpos):
            done += _draw(self._scene, self._work, self._samples, self._candidates, qpos[done:], frames[done:])
            if done < len(qpos):
                self._allocate(fragment_room=2 * int(self._work.fragment_counts[0]))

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
def _draw(scene: Scene, work: Workspace, samples: Array, candidates: Array, qpos: Positions, frames: Frames) -> int:
    """Return how many frames were drawn before one had more fragments than there is room for."""
    view, slot = scene.views[0], np.int64(0)
    sample_x, sample_y, snapper = offsets(view.sample_x), offsets(view.sample_y), view.snapper
    width, height = np.float32(view.width), np.float32(view.height)
    for frame in range(len(qpos)):
        work.fragment_counts[slot] = 0
        place_geoms(scene, work, slot, qpos[frame])
        for rank in range(len(scene.geoms)):
            cast_on_floor(scene, work, slot, rank, 0, 1)
            placement = work.placements[slot, rank]
            if not placement.is_in_view:
                continue
            geom, to_screen = scene.geoms[placement.geom], affine(placement.to_screen)
            for first in range(geom.first_triangle, geom.end_triangle, _TILE):
                count = min(_TILE, geom.end_triangle - first)
                for index in range(count):
                    snapped = snap(project(to_screen, load_triangle(scene.corners, first + index)), snapper)
                    samples[index] = candidate_samples(snapped, sample_x, sample_y, width, height)
                found = 0
                for index in range(count):  # without a branch, which could not be predicted
                    candidates[found] = index
                    found += samples[index] != 0
                shaded = work.fragment_counts[slot]
                for index in candidates[:found]:
                    _cover(scene, work, slot, rank, first + index, np.int64(samples[index]))
                if work.fragment_counts[slot] > work.fragments.shape[1]:
                    return frame
                shade(scene, work, slot, shaded, work.fragment_counts[slot])
        for row in range(view.height):
            for column in range(view.width):
                resolve_pixel(scene, work, slot, row, column, frames[frame])
    return len(qpos)
