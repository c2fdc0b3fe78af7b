import json
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.files import pieces, snapshot
from support.plain import assert_same_arrays, load_pixels, plain_pixels
from support.releases import Release, oracle_episodes
from trajcache.config import load_config
from trajcache.errors import TrajcacheError
from trajcache.ogbench.names import PixelName
from trajcache.ogbench.pack import Pack, Span, pack_episodes
from trajcache.ogbench.parts import _batches, render_part
from trajcache.ogbench.pixels import build_pixel_cache
from trajcache.ogbench.targets import pixel_target
from trajcache.ogbench.work import PixelWork
from trajcache.render import gl

software_only = pytest.mark.skipif(gl.select().is_gpu, reason="needs a machine without a GPU")


def provenance(budget):
    return json.loads(Path(f"cache/pix_b{budget:04d}.provenance.json").read_text())


def test_budgets_equal_the_plain_way_and_render_each_episode_once(release):
    inputs = snapshot(release.root, "**/*")
    build_pixel_cache(2, root=release.root, workers=1)
    assert_same_arrays(load_pixels("cache", 2), plain_pixels(release.root, 2))
    first = pieces()
    build_pixel_cache(3, root=release.root, workers=2)
    assert_same_arrays(load_pixels("cache", 3), plain_pixels(release.root, 3))
    assert (len(first), len(pieces())) == (2, 4)
    assert first.items() <= pieces().items()
    assert snapshot(release.root, "**/*") == inputs
    assert provenance(3)["recipe"]["versions"]["mujoco"] == metadata.version("mujoco")
    assert provenance(3)["renderer"]["gl_renderer"] == gl.select().name


@pytest.mark.slow
def test_only_changed_and_damaged_episodes_are_rendered_again(release):
    build_pixel_cache(3, root=release.root)
    shortest, *others = sorted(pieces(), key=lambda path: path.stat().st_size)
    shortest.write_bytes(bytes(shortest.stat().st_size))
    release.set_value(0, "qpos", (1, 0), 0.3)
    before = pieces()
    build_pixel_cache(3, root=release.root)
    assert_same_arrays(load_pixels("cache", 3), plain_pixels(release.root, 3))
    assert [path for path in before if pieces()[path] == before[path]] == [path for path in before if path in others]
    assert len(pieces()) == 4


@pytest.mark.slow
def test_widths_and_frame_size_come_from_the_data_and_the_environment(workdir):
    long, single_state = oracle_episodes("cube-double-v0", lengths=[2, 1])
    long["qpos"] = long["qpos"].astype(np.float32)
    release = Release(workdir / "double", [long, single_state], [[0, 1, 0]])
    build_pixel_cache(3, root=release.root, env="cube-double-v0")
    built = load_pixels("cache", 3)
    assert (built["frames"].shape, built["state"].shape) == ((2, 200, 200, 3), (2, 37))
    assert_same_arrays(built, plain_pixels(release.root, 3, "cube-double-v0"))


@software_only
@pytest.mark.slow
def test_a_job_that_was_given_a_gpu_refuses_software(release, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    with pytest.raises(TrajcacheError, match=r"fell back to software.*require_gpu: false"):
        build_pixel_cache(1, root=release.root)
    assert not pieces()
    build_pixel_cache(1, root=release.root, require_gpu=False)
    assert pieces()


@pytest.mark.slow
def test_a_job_with_another_renderer_than_the_first_fails_before_it_renders(release):
    config, work = load_config({"ogbench": {"root": release.root}}), PixelWork(Path("work"))
    pack_episodes(pixel_target(config, PixelName("b0002")), config, work)
    work.claim(Pack.load(work).token).write_text(json.dumps({"gl_renderer": "another card"}))
    with pytest.raises(TrajcacheError, match=r"another card.*gpu_model"):
        render_part(config, work, part=2, parts=2, workers=1)
    assert not pieces()


def test_an_interpreter_that_cannot_render_is_named(release):
    with pytest.raises(TrajcacheError, match=r"ogbench\.python: nowhere/python .* No such file"):
        build_pixel_cache(1, root=release.root, python="nowhere/python")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    with pytest.raises(TrajcacheError, match=r"bare/bin/python .* mujoco is not installed"):
        build_pixel_cache(1, root=release.root, python="bare/bin/python")


@pytest.mark.slow
@pytest.mark.skipif(sys.version_info >= (3, 13), reason="MuJoCo 3.3.7's dm_control has no wheels here")
def test_another_interpreter_renders_with_its_own_mujoco(release):
    subprocess.run([sys.executable, "-m", "venv", "old"], check=True)
    packages = ["mujoco==3.3.7", "dm_control==1.0.34", "ogbench"]
    subprocess.run(["old/bin/python", "-m", "pip", "install", "--quiet", "--no-compile", *packages], check=True)
    plain_there = (
        "import sys; sys.path.append(sys.argv[1]); import numpy; from support.plain import plain_pixels\n"
        "numpy.savez('expected', **plain_pixels(sys.argv[2], 2))"
    )
    subprocess.run(["old/bin/python", "-c", plain_there, Path(__file__).parents[1], release.root], check=True)

    build_pixel_cache(2, root=release.root)
    current = load_pixels("cache", 2)["frames"]
    build_pixel_cache(2, root=release.root, python="old/bin/python")
    assert_same_arrays(load_pixels("cache", 2), dict(np.load("expected.npz")))
    assert provenance(2)["recipe"]["versions"]["mujoco"] == "3.3.7"
    assert not np.array_equal(load_pixels("cache", 2)["frames"], current)


@given(st.lists(st.integers(1, 200)), st.integers(1, 500))
def test_batches_hold_every_episode_once_and_fit(lengths, batch_frames):
    spans = [Span(str(number), 0, length) for number, length in enumerate(lengths)]
    batches = list(_batches(spans, batch_frames))
    assert sorted(span for batch in batches for span in batch) == sorted(spans)
    assert all(len(batch) == 1 or 0 < sum(span.frames for span in batch) <= batch_frames for batch in batches)
