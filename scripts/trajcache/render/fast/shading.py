"""Shading as OpenGL's fixed pipeline does it: light the corners, and interpolate to one point of the pixel."""

import math

import numpy as np

from trajcache.render.fast.compiling import shared
from trajcache.render.fast.layout import NONE, SAMPLES, Record, Scene, Workspace
from trajcache.render.fast.shadows import is_in_shadow
from trajcache.render.fast.triangles import Triangle, contains, corner_areas, load_triangle, project, snap, twice_area
from trajcache.render.fast.vectors import (
    HALF,
    ONE,
    ZERO,
    Affine,
    Real,
    Vector,
    add,
    affine,
    clamp,
    dot,
    greater,
    int64,
    length,
    mix,
    multiply,
    scale,
    subtract,
    transform,
    turn,
    vector,
)

_BYTE = np.float32(255)


@shared
def shade(scene: Scene, work: Workspace, slot: int, first: int, end: int) -> None:
    """Give a run of fragments their colour and nearness. Neighbours from one triangle share its lighting."""
    view, fragments = scene.views[0], work.fragments[slot]
    index = int64(first)
    while index < end:
        rank, triangle = fragments[index].placement, fragments[index].triangle
        placement = work.placements[slot, rank]
        geom = scene.geoms[placement.geom]
        local = load_triangle(scene.patches, triangle)
        screen = project(affine(placement.to_screen), local)
        snapped = snap(screen, view.snapper)
        if view.interpolates_snapped:
            screen = snapped
        # An opaque geom gets the light that casts shadows in a pass of its own, which is rounded by itself.
        has_shadow_pass = geom.blend_table == NONE and view.shadow_light != NONE
        lights = len(scene.lights) - has_shadow_pass
        colours = _light_triangle(scene, placement, triangle, local, 0, lights, geom.emission)
        extra = colours
        if has_shadow_pass:
            extra = _light_triangle(scene, placement, triangle, local, lights, lights + 1, ZERO)
        while index < end and fragments[index].triangle == triangle and fragments[index].placement == rank:
            fragment = fragments[index]
            x, y = np.float32(fragment.column), np.float32(fragment.row)
            at_sample = _weights(screen, x + view.sample_x[fragment.sample], y + view.sample_y[fragment.sample])
            fragment.nearness = _total(at_sample) / twice_area(screen)
            # The centre often lies outside a small triangle. Mesa extrapolates colours to it, and NVIDIA shades inside.
            at_centre = shares = _shares(screen, x + HALF, y + HALF)
            if not view.shades_at_centre:
                covered = _covered_samples(view, snapped, x, y) | 1 << int64(fragment.sample)
                shares = _shares(screen, x + view.shading_point[covered, 0], y + view.shading_point[covered, 1])
            colour = _to_bytes(mix(colours[0], colours[1], colours[2], shares))
            if has_shadow_pass:
                gain = _to_bytes(mix(extra[0], extra[1], extra[2], shares))
                point = transform(affine(placement.to_light), mix(local[0], local[1], local[2], at_centre))
                if _total(gain) > 0 and not is_in_shadow(scene, work.placements[slot], point):
                    colour = add(colour, gain)
            for channel in range(3):
                fragment.colour[channel] = min(colour[channel], 255)
            index += 1


@shared
def _weights(screen: Triangle, x: Real, y: Real) -> Vector:
    """Each corner's share in a point of the screen, corrected for perspective and not normalised."""
    a, b, c = screen
    return multiply(corner_areas(screen, x, y), (a[2], b[2], c[2]))


@shared
def _shares(screen: Triangle, x: Real, y: Real) -> Vector:
    weights = _weights(screen, x, y)
    return scale(weights, ONE / _total(weights))


@shared
def _covered_samples(view: Record, snapped: Triangle, x: Real, y: Real) -> int:
    covered = 0
    for sample in range(SAMPLES):
        covered |= int64(contains(snapped, x + view.sample_x[sample], y + view.sample_y[sample])) << sample
    return covered


@shared
def _total(values: Vector) -> Real:
    return values[0] + values[1] + values[2]


@shared
def _saturate(colour: Vector) -> Vector:
    return clamp(colour[0], ZERO, ONE), clamp(colour[1], ZERO, ONE), clamp(colour[2], ZERO, ONE)


@shared
def _to_bytes(colour: Vector) -> tuple[int, int, int]:
    red, green, blue = scale(_saturate(colour), _BYTE)
    return int(red + HALF), int(green + HALF), int(blue + HALF)


@shared
def _light_triangle(
    scene: Scene, placement: Record, triangle: int, local: Triangle, first_light: int, end_light: int, emission: Real
) -> Triangle:
    """The colours of the three corners. They go through each light together, so that their waits overlap."""
    geom, to_world = scene.geoms[placement.geom], affine(placement.to_world)
    eye, normals = vector(scene.views[0].eye), scene.normals[triangle]
    a = _surface(to_world, eye, local[0], vector(normals[0]))
    b = _surface(to_world, eye, local[1], vector(normals[1]))
    c = _surface(to_world, eye, local[2], vector(normals[2]))
    at_a = at_b = at_c = scale(vector(geom.colour), emission)
    for index in range(first_light, end_light):
        light = scene.lights[index]
        at_a = add(at_a, _reflected(geom, light, a))
        at_b = add(at_b, _reflected(geom, light, b))
        at_c = add(at_c, _reflected(geom, light, c))
    return _saturate(at_a), _saturate(at_b), _saturate(at_c)


@shared
def _surface(to_world: Affine, eye: Vector, corner: Vector, normal: Vector) -> tuple[Vector, Vector, Vector]:
    """A corner's position, its normal and its direction to the eye."""
    point = transform(to_world, corner)
    to_eye = subtract(eye, point)
    return point, turn(to_world, normal), scale(to_eye, ONE / length(to_eye))


@shared
def _reflected(geom: Record, light: Record, surface: tuple[Vector, Vector, Vector]) -> Vector:
    point, normal, to_eye = surface
    to_light, strength = _incidence(light, point)
    facing = dot(normal, to_light)
    matte = add(vector(light.ambient), scale(vector(light.diffuse), greater(facing, ZERO)))
    colour = multiply(matte, vector(geom.colour))
    if light.has_specular:
        halfway = add(to_light, to_eye)
        alignment, squared_length = dot(normal, halfway), dot(halfway, halfway)
        if (facing > ZERO) & (alignment * abs(alignment) > geom.squared_glint_limit * squared_length):
            glint = _power(alignment / math.sqrt(squared_length), geom.shininess)
            colour = add(colour, scale(vector(light.specular), geom.specular * glint))
    return scale(colour, strength)


@shared
def _incidence(light: Record, point: Vector) -> tuple[Vector, Real]:
    """The direction from a point to a light, and the share of the light that arrives."""
    if light.is_directional:
        return vector(light.backwards), ONE
    to_light = subtract(vector(light.position), point)
    distance = length(to_light)
    to_light = scale(to_light, ONE / distance)
    strength = ONE / dot(vector(light.attenuation), (ONE, distance, distance * distance))
    if light.has_cone:
        cosine = dot(to_light, vector(light.backwards))
        strength *= _power(cosine, light.cone_exponent) if cosine >= light.cone_cosine else ZERO
    return to_light, strength


@shared
def _power(base: Real, exponent: Real) -> Real:
    """Exponents are nearly always whole, and squaring is several times faster than the C library."""
    bits = int64(exponent)
    if np.float32(bits) != exponent:
        return base**exponent
    result = ONE
    while bits > 0:
        result *= base if bits & 1 else ONE
        base = base * base
        bits >>= 1
    return result
