import json

import numpy as np
import pytest

from trajcache.render.certify import FrameError

GREY = np.full((4, 25, 20, 2), 100, np.uint8)  # 4,000 values


def error_with(count, change):
    frames = GREY.copy()
    frames.flat[:count] = 100 + change
    return FrameError.between(frames, GREY)


@pytest.mark.parametrize(
    ("count", "change", "passes"),
    [(0, 0, True), (200, -1, True), (201, 1, False), (100, 2, True), (4, -3, True), (5, 3, False), (2, 155, False)],
)
def test_the_bounds_are_inclusive(count, change, passes):
    error = error_with(count, change)
    assert error.passes is passes
    assert (error.largest_error, error.mean_error) == (abs(change), count * abs(change) / 4000)


def test_pooled_samples_equal_one_sample():
    a, b = np.random.default_rng(0).integers(256, size=(2, 5, 8, 8, 3), dtype=np.uint8)
    parts = [FrameError.between(a[rows], b[rows]) for rows in (slice(0, 0), slice(0, 2), slice(2, 5))]
    assert sum(parts, FrameError()) == FrameError.between(a, b)


def test_an_empty_sample_certifies_nothing():
    assert not FrameError().passes


def test_it_survives_json():
    error = error_with(7, -5)
    assert FrameError.from_json(json.loads(json.dumps(error.to_json()))) == error


def test_unequal_shapes_are_not_broadcast():
    with pytest.raises(ValueError, match="shapes"):
        FrameError.between(GREY, GREY[:1])
