import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from trajcache.errors import TrajcacheError
from trajcache.ogbench.state import build_state_cache
from trajcache.report.build import build_report
from trajcache.report.target import LARGEST_EMBEDDED
from trajcache.store.provenance import Cache


def test_the_page_is_made_again_only_when_a_cache_has_changed(release, page):
    def is_made_again():
        before = Path("cache/report.html").stat().st_ino
        return build_report().stat().st_ino != before

    assert "no cache to show" in page().text
    assert not is_made_again()
    states = build_state_cache(2, root=release.root)
    assert is_made_again() and not is_made_again()
    build_report(out="cache/another.html")
    assert not is_made_again()
    release.set_value(0, "action", (0, 0), 0.125)
    build_state_cache(2, root=release.root)
    assert is_made_again()
    states.unlink()
    assert "no cache to show" in page().text


def test_an_unreadable_cache_costs_a_line(release, page):
    cut, garbled, sound = (build_state_cache(budget, root=release.root) for budget in (1, 2, 3))
    os.truncate(cut, 10)
    garbled.write_bytes(bytes(garbled.stat().st_size))
    Path("cache/other.provenance.json").write_text("[")
    shown = page()
    lines = [line.text for line in shown.root.iterfind(".//section[@id='problems']/p")]
    assert len(lines) == 3
    for cause in (f"{cut}: has 10 bytes", f"{garbled}: cannot be read", "other.provenance.json: is damaged"):
        assert any(cause in line for line in lines)
    assert shown.histograms["Episode length"]["count"] == "3" and sound.name in shown.text


@pytest.mark.parametrize("was_ours", [False, True])
def test_a_page_that_we_did_not_write_is_kept(workdir, was_ours):
    mine = build_report(out="report.html") if was_ours else Path("report.html")
    mine.write_text("mine")
    with pytest.raises(TrajcacheError, match="neither trusted nor overwritten"):
        build_report(out=mine, force=True)
    assert mine.read_text() == "mine"


def test_many_caches_give_a_page_that_chrome_can_embed(workdir, page):
    noise = np.random.default_rng(0).integers(0, 256, (36, 32, 32, 3), np.uint8)
    with Cache((Path("0/a.npz"),), Path("0/a.provenance.json")).publish({"kind": "ogbench-dataset"}, {}) as (file,):
        np.savez(file, observations=noise, actions=np.zeros((36, 1)), terminals=np.arange(36) % 9 == 8)
    for number in range(1, 16):
        shutil.copytree("0", str(number))
    assert "strips are left out" in page(".").text
    assert Path("cache/report.html").stat().st_size <= LARGEST_EMBEDDED
    assert "strips are left out" not in page("0", "0/a.npz").text


def test_the_command(release, trajcache):
    build_state_cache(2, root=release.root, out="my states/a.npz")
    assert trajcache("report", "my states", "--out", "a page.html").stdout == "a page.html\n"
    assert "my states/a" in Path("a page.html").read_text()
    for arguments, cause in ((["nowhere"], "nowhere: does not exist"), (["--out", "my states"], "must end in .html")):
        result = trajcache("report", *arguments)
        assert result.returncode == 1 and cause in result.stderr and "Traceback" not in result.stderr
