"""What the page shows is what the caches hold."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from support import atari, caches
from support.lerobot_datasets import edit_json, edit_rows, picture, write_dataset
from support.lerobot_faults import FAULTS
from trajcache.atari.build import build_atari_caches
from trajcache.convert.lerobot import lerobot_to_zarr
from trajcache.convert.ogbench import ogbench_to_lerobot
from trajcache.lerobot.audit.build import audit_dataset
from trajcache.lerobot.returns import build_returns
from trajcache.ogbench.names import array_cache
from trajcache.ogbench.state import build_state_cache
from trajcache.store.provenance import Cache


def assert_ranges(page, actions):
    expected = np.stack([actions.min(0), actions.max(0), actions.mean(0), actions.std(0, ddof=1)], 1)
    np.testing.assert_allclose(page.actions, expected, rtol=0.006, atol=1e-7)


def nearest_row(pixels):
    """Which of the dataset's pictures a decoded frame is."""
    return min(range(52), key=lambda row: np.abs(picture(row).astype(int) - pixels).mean())


def test_a_pixel_cache_and_its_conversion_show_every_pixel_and_the_goals(workdir, episodes, page):
    frames, goals, meta = caches.pixel_cache(workdir, episodes)
    dataset = ogbench_to_lerobot(frames, workers=1)
    frames, goals, meta = np.load(frames), np.load(goals), np.load(meta)
    for shown in (page("pix_b0004_goals.npy"), page(dataset)):
        assert len(shown.strips) == 4 and "Sampled" not in shown.text
        for episode, tiles in enumerate(shown.strips.values()):
            rows = meta["traj_id"] == episode
            np.testing.assert_array_equal(tiles.pop("goal"), goals[rows][0])
            np.testing.assert_array_equal(list(tiles.values()), frames[rows])
        lengths = {"count": "4", "min": "1", "median": "1.5", "mean": "1.75", "max": "3"}
        assert shown.histograms["Episode length"] == lengths
        assert_ranges(shown, meta["action"])
        assert "mujoco" in shown.text


def test_a_state_cache_shows_returns_and_provenance(release, page):
    states = build_state_cache(3, root=release.root)
    edit_json(states.with_suffix(".provenance.json"), lambda record: record.update(seconds=150))
    shown = page()
    assert shown.histograms["Return, at -1 a step to the goal"]["min"] == "-2"
    assert len(list(shown.root.iter("polyline"))) == 3
    assert str(release.root) in shown.text and "Build time2.5 min" in shown.text
    assert_ranges(shown, np.load(states)["action"])


def test_a_large_visual_dataset_is_sampled_and_says_so(workdir, page):
    rows = np.arange(600 * 101)
    frames = np.stack([rows % 101, rows // 101 % 256, rows // 101 // 256], 1).astype(np.uint8)[:, None, None]
    cache = Cache((Path("visual-x-v0.npz"),), Path("visual-x-v0.provenance.json"))
    with cache.publish({"kind": "ogbench-dataset"}, {}) as (file,):
        np.savez(file, observations=frames, actions=(rows % 2)[:, None], terminals=rows % 101 == 100)
    shown = page(".")
    assert "4 of 600 episodes" in shown.text and "50,000 of 60,000 rows" in shown.text
    tiles = shown.strips["Episode 599 100 steps"]
    assert {label: pixels[0, 0].tolist() for label, pixels in tiles.items()} == {
        **{str(step): [step, 599 - 512, 2] for step in (0, 14, 28, 42, 56, 70, 84, 99)},
        "goal": [100, 599 - 512, 2],
    }
    np.testing.assert_allclose(shown.actions, [[0, 1, 0.5, 0.5]], atol=0.01)


def test_shuffled_shards_are_one_sampled_cache(workdir, page):
    folder, rows = caches.shuffled_shards(workdir, sizes=(20, 5, 6, 7))
    shown = page(folder)
    assert "1 cache," in shown.text and "Atari shards (4)38" in shown.text.replace(" 38", "38")
    assert "3 of 4 shards" in shown.text and "Episode length" not in shown.histograms
    assert shown.histograms["Action"]["count"] == "32"
    for row, (caption, tiles) in zip((0, 20, 31), shown.strips.items(), strict=True):
        assert f"action {rows['action'][row]}," in caption
        expected = [*rows["observation"][row], rows["next_observation"][row, -1]]
        np.testing.assert_array_equal([pixels[..., 0] for pixels in tiles.values()], expected)


def test_atari_episodes_show_their_own_steps(workdir, page):
    folder, _ = caches.episode_shards(workdir, shards=[(70, -3, 1)])
    shown = page(folder)
    assert [list(tiles)[-1] for tiles in shown.strips.values()] == ["69", "2", "0"]
    assert all(pixels[0, 0, 0] == int(step) + 1 for tiles in shown.strips.values() for step, pixels in tiles.items())
    assert shown.histograms["Episode length"]["median"] == "3"


def test_atari_episodes_need_no_ids_or_returns(workdir, page):
    record = atari.episode(atari.moving_frames(2), True)
    atari.save(workdir / f"shards/{atari.NAME}", atari.shard([record]))
    (path,) = build_atari_caches("Pong", 1, 0, url="shards", layout="atari_episodes", workers=1)
    shown = page(path)
    assert [list(tiles) for tiles in shown.strips.values()] == [["0", "1"]] and "Score" not in shown.histograms


def test_a_store_shows_its_frames_and_never_a_missing_chunk_as_black(workdir, page):
    store, episodes = caches.zarr_store(workdir)
    shown = page(store)
    for episode, tiles in zip(episodes, shown.strips.values(), strict=True):
        for step, pixels in tiles.items():
            np.testing.assert_array_equal(pixels, np.moveaxis(episode["head_camera"][int(step)], 0, 2))
    assert_ranges(shown, caches.joined(episodes)["action"])

    (store / "data/head_camera/1.0.0.0").unlink()
    assert "head_camera/1.0.0.0 is missing" in page(store, force=True).text


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_a_finding_has_the_frames_around_it(workdir, page, version):
    FAULTS["nan_action"].copy(write_dataset("sound", version), Path("robot"))
    audit_dataset("robot", workers=1)
    shown = page()
    assert "1 error" in shown.text and "Bad rows1" in shown.text and shown.faults == [32]
    tiles = shown.strips["Row 32 observation.images.top"]
    assert [nearest_row(pixels) for pixels in tiles.values()] == list(map(int, tiles)) == list(range(29, 35))
    assert shown.actions[:, -1].tolist() == [1, 0, 0]
    assert "has changed" not in shown.text

    Path("robot/README.md").touch()
    assert "has changed since this audit" in page(force=True).text
    Path("robot").rename("moved")
    shown = page(force=True)
    assert "no such folder" in shown.text and "not_finite" in shown.text


def test_dropped_frames_are_gaps(workdir, page):
    FAULTS["frames_dropped"].copy(write_dataset("sound", camera="av1"), Path("robot"))
    audit_dataset("robot", workers=1)
    tiles = next(iter(page().strips.values()))
    rows = {int(number): pixels if pixels is None else nearest_row(pixels) for number, pixels in tiles.items()}
    assert [rows[number] for number in (6, 7, 8, 9, 10)] == [30, 31, None, None, None]


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_every_fault_gets_its_finding_shown(workdir, page, fault):
    FAULTS[fault].copy(write_dataset("sound"), Path("robot"))
    audit_dataset("robot", workers=1)
    shown = page()
    assert f"error {FAULTS[fault].code}" in shown.text and "Cannot be read" not in shown.text


def test_returns_images_and_a_store_of_a_dataset(workdir, page):
    root = write_dataset("robot", camera="image")
    build_returns(root, tag="a")
    lerobot_to_zarr(root, workers=1)
    shown = page()
    assert shown.histograms["Return from the first step"]["min"] == "-15"
    for caption in ("Episode 3 top, 12 steps", "Episode 3 top, 12 steps, “put it down”"):
        np.testing.assert_array_equal(shown.strips[caption]["11"], picture(51, 16))


def test_a_datasets_rewards_add_up_to_returns(workdir, page):
    import pyarrow.parquet as pq

    root = write_dataset("robot", camera=None, per_file=4)
    table = pq.read_table(file := root / "data/chunk-000/file-000.parquet")
    pq.write_table(table.append_column("next.reward", [[0.5] * len(table)]), file)
    audit_dataset(root, workers=1)
    assert page().histograms["Return"] == {"count": "4", "min": "5", "median": "6.5", "mean": "6.5", "max": "8"}


def test_users_text_stays_text(workdir, page):
    text = "\"><marquee id=x>{{ 7*7 }}&amp;'</li>"
    name = text.replace("/", "")
    root = write_dataset(name, "v2.1")
    edit_rows(root / "meta/episodes.jsonl", lambda rows: rows[0].update(tasks=[text + "task"]))
    edit_json(root / "meta/info.json", lambda info: info["features"]["action"].update(names=[text + "joint", "b", "c"]))
    (root / "data/chunk-000/episode_000001.parquet").unlink()
    audit_dataset(root, out=f"cache/{name}/{name}.audit.json", workers=1)
    Path("cache", f"{name}.provenance.json").write_text("{")
    with array_cache(Path("cache"), "other").publish({"kind": text + "kind", text: text}, {"created": text}):
        pass
    Path(os.fsdecode(b"cache/\xff.provenance.json")).write_text(json.dumps(text))

    shown = page()
    assert not [element for element in shown.root.iter() if element.tag == "marquee" or element.get("id") == "x"]
    for typed in (text + "task", text + "joint", text + "kind", f"{name}.audit", f"{name}.provenance", r"\udcff"):
        assert typed in shown.text
