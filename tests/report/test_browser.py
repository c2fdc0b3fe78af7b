import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import caches
from support.lerobot_datasets import write_dataset
from support.lerobot_faults import FAULTS
from trajcache.lerobot.audit.build import audit_dataset
from trajcache.report.build import build_report

# The page allows no script, so a page around it measures it, at a phone's width and a desktop's.
_MEASURING = """<body onload="document.body.textContent = 'RESULT' + JSON.stringify(
    [...document.querySelectorAll('iframe')].map(({contentDocument: page}) => ({
        decoded: [...page.images].filter(image => image.complete && image.naturalWidth).length,
        overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
        dead_links: [...page.links].filter(link => !page.querySelector(link.getAttribute('href'))).length,
    })))">
<iframe src="cache/report.html" width="360"></iframe><iframe src="cache/report.html" width="1200"></iframe>"""
_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update "
    "--disable-sync --allow-file-access-from-files --dump-dom"
)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_chromium_decodes_every_image_and_needs_no_sideways_scrolling(workdir, episodes):
    caches.pixel_cache(workdir, episodes)
    caches.episode_shards(workdir, shards=[(9, -3)])
    caches.zarr_store(workdir)
    FAULTS["nan_action"].copy(write_dataset("sound"), Path("robot"))
    audit_dataset("robot", workers=1)
    text = build_report(workdir).read_text()
    assert "<script" not in text and not re.search(r"""(src|href)="(?!data:|#)|url\(""", text)

    Path("measure.html").write_text(_MEASURING)
    flags = [*_FLAGS.split(), f"--user-data-dir={workdir / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0)]
    command = ["chromium", *flags, (workdir / "measure.html").as_uri()]
    dumped = subprocess.run(command, capture_output=True, text=True, timeout=180, check=True).stdout
    expected = {"decoded": text.count("<img"), "overflow": 0, "dead_links": 0}
    assert json.loads(re.search(r"RESULT(\[.*?\])", dumped)[1]) == [expected, expected]
    assert expected["decoded"] > 60
