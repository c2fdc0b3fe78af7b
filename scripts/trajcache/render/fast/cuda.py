"""Runs the stages on a CUDA device, one kernel a stage over many frames.

Threads append fragments in any order. The resolve stage sorts them, so the bytes don't depend on it.
"""

import math
import warnings
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda

from trajcache.render.fast.compiling import compile_cached
from trajcache.render.fast.coverage import coverage_stage
from trajcache.render.fast.layout import NONE, PATCH_TRIANGLES, Array, Scene, Workspace, workspace_layout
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
from trajcache.render.fast.vectors import affine, int64
from trajcache.render.renderer import Frames, Positions

# numba-cuda 0.30 cannot compile anything without this alias, which numpy 2.5 removed.
vars(np).setdefault("row_stack", np.vstack)

_WARP = 32
_THREADS = 128
#: A block of threads sets up a tile: a patch for each thread.
_TILE_TRIANGLES = _THREADS * PATCH_TRIANGLES
#: Pixels in one launch: 2,048 frames of 64×64, which fill a large card and need under 1 GB.
_CHUNK_PIXELS = 2**23


class CudaDriver:
    def __init__(self, scene: Scene) -> None:
        name = getattr(cuda.current_context().device, "name", "simulator")
        self.name = f"cuda: {name.decode() if isinstance(name, bytes) else name}"
        self._chunk_frames = min(max(1, _CHUNK_PIXELS // scene.backdrop.size), 2**15)
        self.batch_frames = 8 * self._chunk_frames
        self._host_memory = _HostMemory()
        self._scene = Scene(*(cuda.to_device(array) for array in scene))
        tiles = cuda.to_device(_tiles(scene))
        self._lanes = [_Lane(self._scene, tiles) for _ in range(2)]

    def draw(self, qpos: Positions) -> Frames:
        """While one lane's frames are copied to the host, the other's are drawn."""
        frames = self._host_memory.lend((len(qpos), *self._scene.backdrop.shape, 3))
        busy: deque[tuple[_Lane, slice]] = deque()
        for number, first in enumerate(range(0, len(qpos), self._chunk_frames)):
            if len(busy) == len(self._lanes):
                lane, rows = busy.popleft()
                lane.finish(qpos[rows], frames[rows])
            lane, rows = self._lanes[number % len(self._lanes)], slice(first, first + self._chunk_frames)
            lane.start(qpos[rows])
            busy.append((lane, rows))
        for lane, rows in busy:
            lane.finish(qpos[rows], frames[rows])
        return frames


class _HostMemory:
    """Touching fresh pages costs a tenth of the time, so the memory of a result that was dropped is reused."""

    def __init__(self) -> None:
        self._bytes = np.empty(0, np.uint8)
        self._borrower: Callable[[], Frames | None] = lambda: None

    def lend(self, shape: tuple[int, ...]) -> Frames:
        size = math.prod(shape)
        if self._borrower() is not None or size > len(self._bytes):
            self._bytes = np.empty(size, np.uint8)
        # numpy makes this array the base of all views of it, so it lives for as long as any of them.
        borrower = np.asarray(self._bytes.data[:size])
        self._borrower = weakref.ref(borrower)
        return borrower.reshape(shape)


def _tiles(scene: Scene) -> Array:
    """Rows of a geom and the first patch of one of its tiles."""
    tiles = [
        (index, first)
        for index, geom in enumerate(scene.geoms)
        for first in range(geom.first_patch, geom.end_patch, _THREADS)
    ]
    return np.array(tiles, np.int32).reshape(-1, 2)


class _Lane:
    """A stream, with the memory for the frames that are in flight on it."""

    def __init__(self, scene: Scene, tiles: Any) -> None:
        self._scene, self._tiles = scene, tiles
        self._stream = cuda.stream()
        self._slots = 0
        self._fragment_room = 2 * scene.backdrop.size

    def start(self, qpos: Positions) -> None:
        scene, stream, count = self._scene, self._stream, len(qpos)
        if count > self._slots:
            self._allocate(count, qpos.shape[1])
        work, pixel_blocks = self._work, -(-scene.backdrop.size // _THREADS)
        self._qpos[:count].copy_to_device(qpos, stream=stream)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*Grid size")  # a few frames cannot fill the card
            _place[-(-count // _WARP), _WARP, stream](scene, work, self._qpos, count)
            if len(self._tiles):
                _cast_shadows[(len(scene.geoms), count), _WARP, stream](scene, work)
                _cover_tiles[(len(self._tiles), count), _THREADS, stream](scene, work, self._tiles)
            _shade[(pixel_blocks, count), _THREADS, stream](scene, work)
            _resolve[(pixel_blocks, count), _THREADS, stream](scene, work, self._frames)

    def finish(self, qpos: Positions, frames: Frames) -> None:
        counts = self._work.fragment_counts.copy_to_host(stream=self._stream)
        self._stream.synchronize()
        needed = int(counts[: len(qpos)].max())
        if needed > self._fragment_room:
            self._fragment_room, self._slots = needed + needed // 2, 0
            self.start(qpos)
        self._frames[: len(qpos)].copy_to_host(frames, stream=self._stream)
        self._stream.synchronize()

    def _allocate(self, slots: int, positions: int) -> None:
        layout = workspace_layout(self._scene, self._fragment_room)
        work: Any = Workspace(*(cuda.device_array((slots, *shape), dtype) for shape, dtype in layout))
        work.heads.copy_to_device(np.full(work.heads.shape, NONE, np.int32), stream=self._stream)
        work.in_shadow.copy_to_device(np.zeros(work.in_shadow.shape, np.uint8), stream=self._stream)
        self._qpos = cuda.device_array((slots, positions), np.float64)
        self._frames = cuda.device_array((slots, *self._scene.backdrop.shape, 3), np.uint8)
        self._work, self._slots = work, slots


def _kernel(function: Any) -> Any:
    return compile_cached(cuda.jit, function)


def _device_function(function: Any) -> Any:
    return cuda.jit(device=True)(function)


@_device_function
def _increment(counts: Array, index: int) -> Any:
    return cuda.atomic.add(counts, index, 1)


@_device_function
def _exchange(array: Array, index: tuple[int, int, int, int], value: int) -> Any:
    return cuda.atomic.exch(array, index, value)


_cover = coverage_stage(_increment, _exchange)


@_kernel
def _place(scene: Scene, work: Workspace, qpos: Array, count: int) -> None:
    slot = cuda.grid(1)
    if slot < count:
        work.fragment_counts[slot] = 0
        place_geoms(scene, work, slot, qpos[slot])


@_kernel
def _cast_shadows(scene: Scene, work: Workspace) -> None:
    cast_on_floor(scene, work, cuda.blockIdx.y, cuda.blockIdx.x, cuda.threadIdx.x, _WARP)


@_kernel
def _cover_tiles(scene: Scene, work: Workspace, tiles: Array) -> None:
    """Each test lists its survivors in shared memory, so that no thread idles in the next one."""
    patches = cuda.shared.array(_THREADS, np.int32)
    candidates = cuda.shared.array(_TILE_TRIANGLES, np.uint16)
    counts = cuda.shared.array(2, np.int32)
    slot, thread, view = cuda.blockIdx.y, cuda.threadIdx.x, scene.views[0]
    geom, first = tiles[cuda.blockIdx.x, 0], tiles[cuda.blockIdx.x, 1]
    rank = work.ranks[slot, geom]
    to_screen = affine(work.placements[slot, rank].to_screen)
    sample_x, sample_y, snapper = offsets(view.sample_x), offsets(view.sample_y), view.snapper
    size = np.float32(view.width), np.float32(view.height)
    if thread < 2:
        counts[thread] = 0
    cuda.syncthreads()

    is_in_geom = first + thread < scene.geoms[geom].end_patch
    if is_in_geom and patch_may_cover(to_screen, scene.patch_boxes, first + thread, sample_x, sample_y, size, snapper):
        patches[cuda.atomic.add(counts, 0, 1)] = thread
    cuda.syncthreads()

    lane = thread % PATCH_TRIANGLES
    for index in range(thread // PATCH_TRIANGLES, counts[0], _THREADS // PATCH_TRIANGLES):
        snapped = snap(project(to_screen, load_from_patch(scene.patches[first + patches[index]], lane)), snapper)
        if is_candidate(snapped, sample_x, sample_y):
            candidates[cuda.atomic.add(counts, 1, 1)] = patches[index] * PATCH_TRIANGLES + lane
    cuda.syncthreads()

    for index in range(thread, counts[1], _THREADS):
        triangle = first * PATCH_TRIANGLES + int64(candidates[index])
        snapped = snap(project(to_screen, load_triangle(scene.patches, triangle)), snapper)
        samples = candidate_samples(snapped, sample_x, sample_y, size)
        if samples:
            _cover(scene, work, slot, rank, triangle, samples)


@_kernel
def _shade(scene: Scene, work: Workspace) -> None:
    slot = cuda.blockIdx.y
    count = min(work.fragment_counts[slot], work.fragments.shape[1])
    for index in range(cuda.blockIdx.x * _THREADS + cuda.threadIdx.x, count, cuda.gridDim.x * _THREADS):
        shade(scene, work, slot, index, index + 1)


@_kernel
def _resolve(scene: Scene, work: Workspace, frames: Array) -> None:
    slot, pixel, view = cuda.blockIdx.y, cuda.blockIdx.x * _THREADS + cuda.threadIdx.x, scene.views[0]
    if pixel < view.width * view.height:
        resolve_pixel(scene, work, slot, pixel // view.width, pixel % view.width, frames[slot])
