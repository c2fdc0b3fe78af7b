import json

import numpy as np
import pytest

from support.caches import pixel_cache
from trajcache.check.domain import check_domain
from trajcache.errors import TrajcacheError

FRAMES, SIDECAR = "pix_b0004_frames.npy", "pix_b0004.provenance.json"


def edit_sidecar(folder, edit):
    record = json.loads((folder / SIDECAR).read_text())
    edit(record)
    (folder / SIDECAR).write_text(json.dumps(record))


def test_it_passes_under_the_caches_own_mujoco(folder, trajcache):
    result = trajcache("domain-check", folder / FRAMES)
    assert (result.returncode, result.stdout) == (
        0,
        f"{folder / FRAMES}: the pixels match, bit for bit, in 7 frames.\n",
    )


def test_other_pixels_fail_and_what_differs_is_named(folder):
    np.load(folder / FRAMES, mmap_mode="r+")[-1, :8] //= 2
    edit_sidecar(folder, lambda record: record["renderer"].update(gl_version="4.6 NVIDIA"))
    report = check_domain(folder / FRAMES)
    assert not report.passes and list(report.differences) == ["gl_version"]
    assert "pixels DIFFER" in str(report) and "was 4.6 NVIDIA for the cache" in str(report)


@pytest.mark.parametrize("mujoco", [{}, {"mujoco": "3.1.6"}])
def test_without_a_sample_only_versions_are_compared_and_it_says_so(folder, mujoco):
    edit_sidecar(folder, lambda record: (record.pop("sample"), record["recipe"]["versions"].update(mujoco)))
    report = check_domain(folder / SIDECAR)
    assert report.error is None and report.passes == (not mujoco)
    assert "no pixels were compared" in str(report) and ("Install mujoco==3.1.6" in str(report)) == bool(mujoco)


def test_bad_input(folder):
    edit_sidecar(folder, lambda record: record["sample"].update(rows=[99]))
    for name, message in {"task_2.zarr": "Give a pixel cache", "": "holds 3 caches", FRAMES: "its sample"}.items():
        with pytest.raises(TrajcacheError, match=message):
            check_domain(folder / name)


@pytest.mark.slow
def test_a_fast_cache_is_close_to_the_environment_and_equal_to_the_wrapper(tmp_path, episodes):
    frames, *_ = pixel_cache(tmp_path, episodes, renderer="fast")
    plain, wrapped = check_domain(frames), check_domain(frames, fast=True)
    assert plain.passes and "not bit for bit" in str(plain) and "FastPixels" in str(plain)
    assert wrapped.passes and wrapped.error.largest_error == 0
