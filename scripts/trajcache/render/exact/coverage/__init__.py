"""Which triangles can affect a frame. Every test errs towards keeping a triangle.

A transparent triangle matters if it may cover one of the frame's samples. A shadow caster matters if it may cover a
shadow-map texel that is read, and texels are read only where an opaque triangle is shaded.
"""

from trajcache.render.exact.coverage.casters import select_casters
from trajcache.render.exact.coverage.reads import MAP_BORDER, find_reads
from trajcache.render.exact.coverage.triangles import Doubles, Floats, Geometry, Indices, Integers, Raster, place
from trajcache.render.exact.coverage.visible import WHOLE, select_visible

__all__ = [
    "MAP_BORDER",
    "WHOLE",
    "Doubles",
    "Floats",
    "Geometry",
    "Indices",
    "Integers",
    "Raster",
    "find_reads",
    "place",
    "select_casters",
    "select_visible",
]
