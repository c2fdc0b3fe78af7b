"""Every environment family, from the live environment to the file that OGBench reads."""

import json
from pathlib import Path

import numpy as np
import pytest

from support.files import pieces
from support.ogbench_live import FAMILIES, as_stored, joined, play, replayed, write_dataset
from support.plain import load_pixels
from support.releases import Release
from trajcache.errors import TrajcacheError
from trajcache.ogbench.pixels import build_dataset_cache, build_pixel_cache
from trajcache.render.certify import FrameError
from trajcache.render.plain import draw_sample


def families(quick):
    return [pytest.param(name, marks=[] if name in quick else [pytest.mark.slow]) for name in FAMILIES]


def sample_of(sidecar):
    return json.loads(Path(sidecar).read_text())["sample"]


@pytest.mark.parametrize("family", families(quick=["humanoidmaze"]))
def test_a_cache_holds_the_live_frames_and_ogbench_reads_it(workdir, family, monkeypatch):
    import ogbench.utils

    monkeypatch.setattr(ogbench.utils.urllib.request, "urlopen", lambda url: pytest.fail(f"{url} is missing"))
    dataset, stride = FAMILIES[family], 4 if "maze" in family else 25
    # The ant's and the cubes' live frames show slightly earlier poses than qpos, unless these are computed again.
    refresh = family in ("cube", "antmaze")
    collected = play(dataset, 3, stride, refresh=refresh)
    evaluated = play(dataset, 2, stride, seed=1, collecting=False, refresh=refresh)
    if family == "puzzle":
        assert len(np.unique(collected["button_states"], axis=0)) > 1
    Path("data").mkdir()
    for ending, arrays in (("", collected), ("-val", evaluated)):
        np.savez_compressed(f"data/{dataset}{ending}.npz", **arrays)
    build_dataset_cache(dataset, url="data", workers=1)

    loaded = ogbench.make_env_and_datasets(
        f"visual-{dataset}", dataset_dir="cache", dataset_only=True, compact_dataset=True, add_info=True
    )
    for arrays, live in zip(loaded, (collected, evaluated), strict=True):
        for name in live.keys() - {"terminals", "actions"}:
            np.testing.assert_array_equal(arrays[name], live[name], name)
        np.testing.assert_array_equal(arrays["valids"], ~live["terminals"])
    sample = sample_of(f"cache/visual-{dataset}.provenance.json")
    np.testing.assert_array_equal(draw_sample(sample), collected["observations"][sample["rows"]])


@pytest.mark.slow
def test_live_cube_frames_are_those_of_one_physics_step_earlier():
    live = play(FAMILIES["cube"], 3, 20)
    np.testing.assert_array_equal(replayed(FAMILIES["cube"], live, rewind=True), live["observations"])
    assert 0 < FrameError.between(replayed(FAMILIES["cube"], live), live["observations"]).mean_error < 0.5


@pytest.mark.slow
def test_the_frame_after_a_teleport_shows_where_the_state_is():
    dataset = FAMILIES["antmaze"]
    live = play(dataset, 3, start_xy=(20, 12), refresh=True)
    assert (replayed(dataset, live) != live["observations"]).any(axis=(1, 2, 3)).tolist() == [False, True, False]


@pytest.mark.slow
@pytest.mark.parametrize(("family", "camera"), [("scene", "front"), ("humanoidmaze", "egocentric")])
def test_another_size_and_camera(workdir, family, camera):
    import gymnasium

    dataset = FAMILIES[family]
    arrays = as_stored(play(dataset, 2, 10))
    write_dataset(Path("data"), dataset, arrays, arrays)
    path, _ = build_dataset_cache(dataset, url="data", size="48x700" if "maze" in family else "48x32", camera=camera)
    frames = np.load(path)["observations"]
    assert path.parent.name == f"48x{frames.shape[1]}.cam-{camera}"

    options = {"camera_name": camera} if "maze" in family else {}
    env_id = sample_of(path.with_suffix(".provenance.json"))["env"]
    env = gymnasium.make(env_id, width=48, height=frames.shape[1], disable_env_checker=True, **options).unwrapped
    if family == "scene":
        env.reset(seed=0)
    names = [name for name in ("qpos", "qvel", "button_states") if name in arrays]
    env.set_state(*(arrays[name][1] for name in names))
    np.testing.assert_array_equal(frames[1], env.render() if options else env.render(camera=camera))
    np.testing.assert_array_equal(draw_sample(sample_of(path.with_suffix(".provenance.json"))), frames)
    with pytest.raises(TrajcacheError, match=f"no camera 'wrist'. It has: .*{camera}"):
        build_dataset_cache(dataset, url="data", camera="wrist")


@pytest.mark.slow
def test_variants_of_a_release_live_side_by_side_and_a_dataset_shares_their_pieces(workdir, episodes):
    release = Release(workdir / "release", [as_stored(episodes[0])], [[0]])
    build_pixel_cache(1, root=release.root)
    first, default = pieces(), load_pixels("cache", 1)["frames"]
    build_pixel_cache(1, root=release.root, camera="front")
    from_the_front = load_pixels("cache/cam-front", 1)["frames"]
    assert not np.array_equal(from_the_front, default) and len(pieces()) == 2
    np.testing.assert_array_equal(load_pixels("cache", 1)["frames"], default)
    np.testing.assert_array_equal(draw_sample(sample_of("cache/cam-front/pix_b0001.provenance.json")), from_the_front)

    arrays = {name: episodes[0][name] for name in ("qpos", "qvel")}
    arrays = joined([{**arrays, "actions": np.zeros((3, 5)), "terminals": np.arange(3) == 2}] * 2)
    write_dataset(Path("data"), "cube-single-play-v0", arrays, arrays)
    path, _ = build_dataset_cache("cube-single-play-v0", url="data", size=64)
    np.testing.assert_array_equal(np.load(path)["observations"][:2], default)
    assert len(pieces()) == 2 and first.items() <= pieces().items()

    path, _ = build_dataset_cache("cube-single-play-v0", url="data", size=96, renderer="fast")
    assert json.loads(path.with_suffix(".provenance.json").read_text())["certificate"]["passes"]
