"""Shading as OpenGL's fixed pipeline does it: light the corners, and interpolate to the pixel's centre."""

import numpy as np

from trajcache.render.fast.compiling import shared
from trajcache.render.fast.layout import NONE, Array, Record, Scene, Workspace
from trajcache.render.fast.shadows import is_in_shadow
from trajcache.render.fast.triangles import Triangle, load_triangle, project, snap, twice_area
from trajcache.render.fast.vectors import (
    HALF,
    ONE,
    ZERO,
    Real,
    Vector,
    add,
    affine,
    clamp,
    cross,
    dot,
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
    index = np.int64(first)
    while index < end:
        rank, triangle = fragments[index].placement, fragments[index].triangle
        placement = work.placements[slot, rank]
        geom = scene.geoms[placement.geom]
        local = load_triangle(scene.corners, triangle)
        screen = project(affine(placement.to_screen), local)
        if view.interpolates_snapped:
            screen = snap(screen, view.snapper)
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
            # The centre often lies outside a small triangle, whose colours are then extrapolated.
            at_centre = _weights(screen, x + HALF, y + HALF)
            at_centre = scale(at_centre, ONE / _total(at_centre))
            colour = _to_bytes(mix(colours[0], colours[1], colours[2], at_centre))
            if has_shadow_pass:
                gain = _to_bytes(mix(extra[0], extra[1], extra[2], at_centre))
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
    return multiply(cross((a[0] - x, b[0] - x, c[0] - x), (a[1] - y, b[1] - y, c[1] - y)), (a[2], b[2], c[2]))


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
    view, geom, to_world = scene.views[0], scene.geoms[placement.geom], affine(placement.to_world)
    a = b = c = (ZERO, ZERO, ZERO)
    for corner in range(3):
        point, normal = transform(to_world, local[corner]), turn(to_world, vector(scene.normals[triangle, corner]))
        a, b, c = b, c, _light_corner(view, geom, scene.lights, first_light, end_light, emission, point, normal)
    return a, b, c


@shared
def _light_corner(
    view: Record, geom: Record, lights: Array, first: int, end: int, emission: Real, point: Vector, normal: Vector
) -> Vector:
    to_eye = subtract(vector(view.eye), point)
    to_eye = scale(to_eye, ONE / length(to_eye))
    matte, glossy = (emission, emission, emission), (ZERO, ZERO, ZERO)
    for index in range(first, end):
        light = lights[index]
        to_light, strength = _incidence(light, point)
        facing = dot(normal, to_light)
        matte = add(matte, scale(vector(light.ambient), strength))
        if facing > ZERO:
            matte = add(matte, scale(vector(light.diffuse), strength * facing))
            if light.has_specular:
                halfway = add(to_light, to_eye)
                alignment = clamp(dot(normal, halfway) / length(halfway), ZERO, ONE)
                glossy = add(glossy, scale(vector(light.specular), strength * alignment**geom.shininess))
    return _saturate(add(multiply(matte, vector(geom.colour)), scale(glossy, geom.specular)))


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
        strength *= cosine**light.cone_exponent if cosine >= light.cone_cosine else ZERO
    return to_light, strength
