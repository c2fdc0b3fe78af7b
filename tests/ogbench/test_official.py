"""Reading and naming official datasets. What needs rendering is in test_families.py."""

import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.files import snapshot
from support.ogbench_live import joined, write_dataset
from support.plain import assert_same_arrays, load_states
from trajcache.config import load_config
from trajcache.config.ogbench_datasets import DATASETS
from trajcache.errors import TrajcacheError
from trajcache.ogbench import pack, pixels
from trajcache.ogbench.estimates import part_count
from trajcache.ogbench.names import ARRAYS_STEM_PATTERN, DATASET_STEM_PATTERN, PixelName, Variant
from trajcache.ogbench.official import dataset_target
from trajcache.ogbench.parts import piece_folder
from trajcache.ogbench.pixels import build_dataset_cache
from trajcache.render import pieces

NAME, FRAME = "puzzle-3x3-play-v0", (2, 3, 3)


def episode(rows, seed):
    random = np.random.default_rng(seed)
    widths = {"observations": 7, "actions": 5, "qpos": 4, "qvel": 3}
    arrays = {name: random.random((rows, width), np.float32) for name, width in widths.items()}
    return {**arrays, "terminals": np.arange(rows) == rows - 1, "button_states": random.integers(0, 2, (rows, 2))}


def frames_of(states):
    return np.resize(states.T * 255, (18, len(states))).T.astype(np.uint8).reshape(-1, *FRAME)


def expected_frames(arrays):
    return frames_of(np.hstack([arrays["qpos"], arrays["button_states"]], dtype=float))


@pytest.fixture(scope="module", autouse=True)
def no_simulator():
    """A frame is made of its state's numbers, and a block is two frames, so that a misplaced row shows."""

    def render_part(config, work, part, parts, workers):
        packed, states = pack.Pack.load(work), np.load(work.states)
        for span in packed.episodes:
            piece_folder(config, packed, {}).write(span.key, [frames_of(states[span.start : span.stop])])
        work.receipt(part, parts).write_text('{"renderer": {}, "seconds": 0}')

    with pytest.MonkeyPatch.context() as patch:
        description = {"widths": {"qpos": 4, "button_states": 2}, "frame_shape": FRAME}
        patch.setattr(pack, "_describe_environment", lambda *_: description)
        patch.setattr(pixels, "render_part", render_part)
        patch.setattr(pieces, "_BLOCK_BYTES", 36)
        yield


@pytest.fixture
def training(workdir):
    arrays = joined([episode(3, 0), episode(4, 1)])
    write_dataset(Path("data"), NAME, arrays, episode(2, 2))
    return arrays


def assert_sample_shows(path, frames):
    sample = json.loads(path.read_text())["sample"]
    assert len(set(sample["rows"])) == min(8, len(frames))
    if len(frames):
        assert (sample["rows"][0], sample["rows"][-1]) == (0, len(frames) - 1)
        np.testing.assert_array_equal(frames_of(np.array(sample["states"])), frames[sample["rows"]])


@settings(max_examples=20)
@given(st.lists(st.integers(1, 7), min_size=1, max_size=5), st.data())
def test_any_episodes_reach_their_rows_in_both_layouts(tmp_path_factory, lengths, data):
    folder, first = tmp_path_factory.mktemp("official"), data.draw(st.none() | st.integers(1, len(lengths)))
    episodes = [episode(rows, seed=rows) for rows in lengths]
    write_dataset(folder, NAME, joined(episodes), joined(episodes[::-1]))
    options = {"url": folder, "outdir": folder / "cache", "first_episodes": first}
    taken = (episodes[:first], episodes[::-1][: first and 1])

    paths = build_dataset_cache(NAME, **options)
    for path, arrays in zip(paths, map(joined, taken), strict=True):
        built = load_states(path)
        assert_same_arrays(
            dict(sorted(built.items())), dict(sorted({**arrays, "observations": expected_frames(arrays)}.items()))
        )
    assert_sample_shows(paths[0].with_suffix(".provenance.json"), load_states(paths[0])["observations"])

    frames, goals, meta, *_ = build_dataset_cache(NAME, layout="arrays", **options)
    arrays = joined(taken[0])
    is_row, traj_id = ~arrays["terminals"], np.cumsum(arrays["terminals"], dtype=np.int32)[~arrays["terminals"]]
    np.testing.assert_array_equal(np.load(frames), expected_frames(arrays)[is_row])
    np.testing.assert_array_equal(np.load(goals), expected_frames(arrays)[~is_row][traj_id])
    rows = {"action": arrays["actions"][is_row], "state": arrays["observations"][is_row], "traj_id": traj_id}
    assert_same_arrays(load_states(meta), rows)
    assert_sample_shows(frames.with_name(f"pix_{NAME}.provenance.json"), np.load(frames))


def with_value(name, place, value):
    def change(arrays):
        array = arrays[name].astype(float if name != "button_states" else int)
        array[place] = value
        return {name: array}

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda _: {"button_states": None}, "'button_states' is missing"),
        (lambda _: {"qpos": np.zeros((7, 5))}, "qpos has width 5, but in the environment visual-puzzle-3x3-v0"),
        (lambda _: {"button_states": np.zeros((7, 9))}, "button_states has width 9"),
        (lambda _: {"actions": np.zeros((7, 4))}, r"-val.npz: actions has width 5, but in data/\S+v0.npz"),
        (lambda _: {"actions": np.zeros((6, 5))}, "actions has 6 rows, but terminals has 7"),
        (lambda _: {"actions": np.zeros(7)}, r"actions has shape \(7,\)"),
        (lambda _: {"qvel": np.zeros((7, 3), object)}, "qvel holds object"),
        (lambda arrays: {"qpos": np.asfortranarray(arrays["qpos"])}, "Fortran order"),
        (lambda _: {"terminals": np.zeros(0)}, r"terminals has shape \(0,\)"),
        (with_value("terminals", -1, 0), "the last episode has no end"),
        (with_value("terminals", 1, 0.5), "terminals has 0.5 in row 1"),
        (with_value("qpos", (5, 1), np.nan), "qpos has nan in row 5"),
        (with_value("actions", (6, 0), np.inf), "actions has inf in row 6"),
        (with_value("button_states", (4, 0), 2), "button_states has 2 in row 4"),
    ],
)
def test_bad_input_is_named_and_costs_nothing(training, change, message):
    build_dataset_cache(NAME, url="data")
    before = snapshot("cache", "**/*")
    changed = {name: array for name, array in (training | change(training)).items() if array is not None}
    np.savez_compressed(f"data/{NAME}.npz", **changed)
    with pytest.raises(TrajcacheError, match=message) as caught:
        build_dataset_cache(NAME, url="data")
    assert f"data/{NAME}" in str(caught.value)
    assert snapshot("cache", "**/*") == before


def test_damage_in_the_episodes_taken_is_found_though_the_checksum_comes_later(workdir):
    arrays, path = joined([episode(2, 0), episode(9000, 1)]), Path(f"data/{NAME}.npz")
    write_dataset(path.parent, NAME, arrays, arrays)
    np.savez(path, **arrays)
    path.write_bytes(path.read_bytes().replace(arrays["qpos"][0].tobytes(), arrays["qpos"][1].tobytes()))
    with pytest.raises(TrajcacheError, match="corrupt"):
        build_dataset_cache(NAME, url="data", first_episodes=1)


@pytest.mark.parametrize(
    ("dataset", "options", "message"),
    [
        (NAME, {"first_episodes": 3}, "has 2 episodes, and 3 are wanted"),
        ("scene-play-v0", {}, "data/scene-play-v0.npz: this archive is missing"),
        (f"visual-{NAME}", {}, f"episodes of {NAME}.npz instead"),
        ("puzzle-3x3-v0", {}, "such as puzzle-3x3-play-v0"),
        (NAME, {"renderer": "fast"}, "only the cube environments.*ogbench.renderer: env"),
        (NAME, {"size": "0x64"}, "ogbench.size"),
        (NAME, {"size": 4096}, "from 1 to 2048"),
        (NAME, {"camera": "../up"}, "ogbench.camera"),
        (NAME, {"layout": "npz"}, "'ogbench' or 'arrays'"),
    ],
)
def test_a_wrong_request_is_named(training, dataset, options, message):
    with pytest.raises(TrajcacheError, match=message):
        build_dataset_cache(dataset, url="data", **options)


def test_only_the_arrays_that_are_used_decide_a_rebuild(training):
    inputs = snapshot("data")
    build_dataset_cache(NAME, url="data")
    assert snapshot("data") == inputs
    before = snapshot("cache")
    np.savez(f"data/{NAME}.npz", **{**training, "observations": np.zeros(1, object)})
    build_dataset_cache(NAME, url=Path("data").rename("moved"))
    assert snapshot("cache") == before
    np.savez(f"moved/{NAME}-val.npz", **episode(5, 3))
    assert len(load_states(build_dataset_cache(NAME, url="moved")[1])["observations"]) == 5


def test_a_download_is_made_once_and_may_be_deleted(training, bucket):
    for path in Path("data").iterdir():
        bucket.put(f"visual-{path.name}", path.read_bytes())
    paths = build_dataset_cache(f"visual-{NAME}", url=bucket.url)
    assert paths[0] == Path(f"cache/from-visual/visual-{NAME}.npz")
    np.testing.assert_array_equal(load_states(paths[0])["observations"], expected_frames(training))
    build_dataset_cache(f"visual-{NAME}", url=bucket.url, first_episodes=1)
    for path in Path("cache/downloads/ogbench").glob("*/*"):
        path.unlink()
    build_dataset_cache(f"visual-{NAME}", url=bucket.url)
    assert len(bucket.requests) == 2
    with pytest.raises(TrajcacheError, match="404"):
        build_dataset_cache(f"visual-{NAME}", url=f"{bucket.url}/another")


def test_another_url_gives_its_own_episodes_and_a_mirror_costs_no_rebuild(training, bucket):
    write_dataset(Path("other"), NAME, episode(5, 7), episode(2, 8))
    for server, folder in {"first": "data", "mirror": "data", "other": "other"}.items():
        for path in Path(folder).iterdir():
            bucket.put(f"{server}/{path.name}", path.read_bytes())
    path, _ = build_dataset_cache(NAME, url=f"{bucket.url}/first")
    before = snapshot("cache", "*.npz")
    build_dataset_cache(NAME, url=f"{bucket.url}/first/")
    assert len(bucket.requests) == 2
    build_dataset_cache(NAME, url=f"{bucket.url}/mirror")
    assert snapshot("cache", "*.npz") == before
    build_dataset_cache(NAME, url=f"{bucket.url}/other")
    np.testing.assert_array_equal(load_states(path)["observations"], expected_frames(episode(5, 7)))


def test_a_piece_that_is_damaged_after_rendering_stops_the_assembly(training, monkeypatch):
    def render_and_damage(*arguments, render=pixels.render_part, **options):
        render(*arguments, **options)
        piece = min(Path("cache/pieces").glob("*/*"), key=lambda path: path.stat().st_size)
        piece.write_bytes(b"?" + piece.read_bytes()[1:])

    monkeypatch.setattr(pixels, "render_part", render_and_damage)
    with pytest.raises(TrajcacheError, match="missing or damaged"):
        build_dataset_cache(NAME, url="data")
    assert not snapshot("cache")


def test_frames_are_stored_uncompressed(training):
    with zipfile.ZipFile(build_dataset_cache(NAME, url="data")[0]) as archive:
        assert archive.getinfo("observations.npy").compress_type == zipfile.ZIP_STORED


@given(
    st.sampled_from(["b0010", "b12345", NAME, f"{NAME}-val", f"visual-{NAME}"]),
    st.none() | st.tuples(st.integers(1, 2048), st.integers(1, 2048)),
    st.none() | st.sampled_from(["front_pixels", "2x2", "first_5"]),
    st.none() | st.integers(1, 10**6),
    st.booleans(),
)
def test_a_name_survives_its_path_and_its_wildcard(base, size, camera, first, from_visual):
    name = PixelName(base, Variant(size, camera) if base[0] == "b" else Variant(size, camera, first, from_visual))
    assert PixelName.from_stem(name.stem) == PixelName.from_build(name.build) == name
    assert re.fullmatch(DATASET_STEM_PATTERN if name.is_dataset_file else ARRAYS_STEM_PATTERN, name.stem)


@pytest.mark.parametrize(
    "stem", ["visual-Scene-play-v0", "visual-visual-scene-play-v0", "visual-scene-play-oraclerep-v0"]
)
def test_another_spelling_leads_to_the_one_name(stem):
    assert PixelName.from_stem(stem).stem == "visual-scene-play-v0"


def test_settings_as_people_type_them():
    typed = {"datasets": " Scene-Play-singletask-task2-v0.npz", "size": "128 X 96", "camera": "Front"}
    clean = {"datasets": ["scene-play-v0"], "size": [128, 96], "camera": "front"}
    assert load_config({"ogbench": typed}) == load_config({"ogbench": clean})


def test_every_dataset_has_an_environment_and_few_jobs():
    import gymnasium
    import ogbench  # noqa: F401

    config = load_config({})
    for dataset in DATASETS:
        name = PixelName.of_dataset(dataset, config.ogbench)
        assert dataset_target(config, name).settings["env"] in gymnasium.registry
        assert 10 <= part_count(config, name) <= 60
    assert part_count(config, PixelName("b1000000")) == 100
