import pytest

from support.workflow import planned_jobs
from trajcache.ogbench.pixels import build_pixel_cache


@pytest.mark.slow
def test_what_a_run_with_other_settings_left_is_not_built_on(snakemake, release):
    build_pixel_cache(1, root=release.root)
    snakemake.configure(root=release.root, renderer="fast")
    snakemake("cache/pix_b0001_frames.npy", "--until", "check_pixels")
    snakemake.configure(root=release.root)
    assert planned_jobs(snakemake("cache/pix_b0001_frames.npy", "--dry-run"))["check_pixels"] == 1
