"""For a floor with boxes and transparent meshes: cast only the triangles over shadow texels that are read."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from OpenGL import GL

from trajcache.render.exact import coverage
from trajcache.render.exact.coverage import Floats, Integers
from trajcache.render.exact.kept_map import KeptMapPath
from trajcache.render.exact.stage import FLOOR, NoShortcut
from trajcache.render.renderer import Frames


class CulledPath(KeptMapPath):
    def _draw_still_shadows(self) -> None:
        with self._stage.floor_alone():
            self._stage.draw()
            self._floor_frame = self._stage.read()

    def _finish_preparing(self) -> None:
        self._boxes = self._casters[self._stage.is_opaque[self._casters]]
        self._empty_lists = int(GL.glGenLists(self._stage.context.rangeMesh))
        self._floor_reads = _merge_by_pixel(self._reads(FLOOR, self._place(self._camera), self._place(self._light))[0])
        self._prove_floor_reads(self._floor_frame)
        # From the recorded corners, which is what the chosen triangles are drawn from.
        self._prove_first_frame(3 * self._geometry.spans)

    def _draw_chosen(self) -> None:
        geometry, chosen = self._geometry, self._chosen
        to_camera, to_light = self._place(self._camera), self._place(self._light)
        reads = self._frame_reads(to_camera, to_light)
        spans, written = coverage.select_casters(geometry, self._casters, to_light, reads, self._map.size, chosen)
        self._cast_shadows(chosen, spans, written)
        self._draw_opaque()
        self._draw_visible(to_camera)

    def _reads(self, geom: int, to_camera: Floats, to_light: Floats) -> tuple[Integers, bool]:
        return coverage.find_reads(self._geometry, geom, to_camera[geom], to_light[geom], self._raster, self._map.size)

    def _frame_reads(self, to_camera: Floats, to_light: Floats) -> Integers:
        boxes = [self._floor_reads]
        for geom in self._boxes:
            reads, is_certain = self._reads(geom, to_camera, to_light)
            if not is_certain:
                return self._map.everything
            boxes.append(reads[:, 1:])
        return np.concatenate(boxes)

    @contextmanager
    def _transparent_hidden(self) -> Iterator[None]:
        """Every mesh is transparent here, so one assignment hides them all."""
        context, original = self._stage.context, self._stage.context.baseMesh
        context.baseMesh = self._empty_lists
        try:
            yield
        finally:
            context.baseMesh = original

    def _prove_floor_reads(self, floor_frame: Frames) -> None:
        """Put all of the map in shadow but the floor's predicted reads: any other read darkens its pixel."""
        self._map.shade_everything()
        self._map.restore(self._floor_reads)
        with self._stage.floor_alone():
            self._draw_opaque()
        if not np.array_equal(self._stage.read(), floor_frame):
            raise NoShortcut("the floor reads the shadow map in unexpected places")


def _merge_by_pixel(reads: Integers) -> Integers:
    """Return one box a pixel, around all of that pixel's reads."""
    reads = reads[np.argsort(reads[:, 0])]
    starts = np.unique(reads[:, 0], return_index=True)[1]
    return np.hstack([np.minimum.reduceat(reads[:, 1:3], starts), np.maximum.reduceat(reads[:, 3:], starts)])
