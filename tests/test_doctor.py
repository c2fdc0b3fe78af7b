import re
import sys

import pytest


@pytest.mark.slow
def test_the_report_names_the_device_and_times_it(trajcache):
    import mujoco

    report = trajcache("doctor", PATH="")
    assert report.returncode == 0, report.stderr
    lines = {subject: finding.strip() for subject, finding in re.findall(r"^(.+?):  *(.*)$", report.stdout, re.M)}
    assert f"mujoco {mujoco.__version__}" in lines["renders under"]
    assert "OpenGL" in lines["device"] and lines["back end"] in ("egl", "osmesa", "cgl")
    assert "login node" in lines["sbatch"]
    rates = [float(rate.replace(",", "")) for rate in re.findall(r"([\d,.]+) frames/s", report.stdout)]
    assert len(rates) == 2 and min(rates) > 0


@pytest.mark.skipif(sys.platform != "linux", reason="hides EGL's drivers")
def test_a_missing_driver_gets_its_fix_after_the_versions(trajcache):
    report = trajcache("doctor", MUJOCO_GL="egl", __EGL_VENDOR_LIBRARY_FILENAMES="no-such-driver.json")
    assert report.returncode == 1
    assert re.search(r"^snakemake: +9\.", report.stdout, re.MULTILINE)
    assert "apt-get install libegl1" in report.stderr
