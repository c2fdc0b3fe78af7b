import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.conversions import assert_equal, read_dataset, read_store, write_pixels
from support.files import snapshot
from support.lerobot_datasets import CAMERA, edit_json, edit_rows, write_dataset
from support.lerobot_faults import FAULTS
from trajcache.config import load_config
from trajcache.convert.lerobot import LerobotConversion, lerobot_to_zarr
from trajcache.convert.ogbench import ogbench_to_lerobot
from trajcache.errors import TrajcacheError
from trajcache.lerobot.read import tables


def arrays_of(root):
    rows = read_dataset(root)
    return {"top": rows[CAMERA], "state": rows["observation.state"], "action": rows["action"]}


@pytest.mark.parametrize("camera", ["h264-reordered", "av1", "image"])
def test_chunks_that_cut_episodes_and_groups_of_frames(workdir, camera):
    root = write_dataset("robot", camera=camera)
    found = read_store(lerobot_to_zarr(root, chunk_length=7, workers=3))
    assert_equal(found, arrays_of(root) | {"episode_ends": [10, 24, 40, 52]})
    assert set(found) == {"top", "state", "action", "timestamp", "task_index", "episode_ends"}


def test_there_and_back(workdir):
    expected = write_pixels("pix", [4, 1, 3])
    root = ogbench_to_lerobot("pix_frames.npy")
    store = lerobot_to_zarr(root, cameras=["goal"], channels_first=True, out="back.zarr")
    found = read_store(store)
    assert_equal(
        found, {"goal": expected["observation.images.goal"].transpose(0, 3, 1, 2), "action": expected["action"]}
    )
    assert "main" not in found
    built = snapshot(store, "**/*")
    lerobot_to_zarr(root, cameras=["goal"], channels_first=True, out=store)
    assert snapshot(store, "**/*") == built

    with pytest.raises(TrajcacheError, match=r"has no camera 'top'\. Choose from: 'observation\.images\.main'"):
        lerobot_to_zarr(root, cameras=["top"])
    with pytest.raises(TrajcacheError, match="inside the dataset"):
        lerobot_to_zarr(root, out=root / "store.zarr")


@pytest.mark.parametrize("fault", ["packet_zeroed", "nan_action", "timestamp_jittered", "wrong_video_file"])
def test_bad_rows_are_refused_or_their_episodes_left_out(workdir, fault):
    healthy = write_dataset("healthy")
    bad_rows = FAULTS[fault].copy(healthy, "robot")
    with pytest.raises(TrajcacheError, match=rf"(?s)robot\.zarr is not written.*{FAULTS[fault].code}.*--healthy-only"):
        lerobot_to_zarr("robot")
    assert not Path("cache/converted").exists()

    store = lerobot_to_zarr("robot", healthy_only=True)
    skipped = json.loads(Path(f"{store}.provenance.json").read_text())["source"]["skipped_episodes"]
    episodes = read_dataset(healthy)["episode_index"]
    assert 2 in skipped and set(skipped) <= set(episodes[list(bad_rows)])
    kept = ~np.isin(episodes, skipped)
    assert_equal(read_store(store), {name: rows[kept] for name, rows in arrays_of(healthy).items()})


def test_the_audits_settings_matter_only_if_they_choose_the_episodes(workdir):
    root = write_dataset("robot", camera=None)
    for healthy_only in (False, True):
        lerobot_to_zarr(root, healthy_only=healthy_only)
        for tag in (None, "t"):
            datasets, options = {"robot": {"path": root, "tag": tag}}, {"healthy_only": healthy_only}
            config = load_config({"lerobot": {"datasets": datasets}, "convert": {"lerobot": options}})
            assert LerobotConversion.of(config, "robot").is_current() == (not (healthy_only and tag))


def test_features_of_every_kind(workdir, caplog):
    root = write_dataset("robot", "v2.1", lengths=(3,), camera=None, success=[True])
    (path,) = root.glob("data/*/*")
    grid = np.arange(18, dtype=np.int16).reshape(3, 2, 3)
    added = {"state": pa.array(grid.tolist(), pa.list_(pa.list_(pa.int16()))), "note": pa.array(["a", "b", "c"])}
    table = pq.read_table(path)
    pq.write_table(pa.table(dict(zip(table.column_names, table.columns, strict=True)) | added), path)
    features = {"state": {"dtype": "int16", "shape": [2, 3]}, "note": {"dtype": "string", "shape": [1]}}
    edit_json(root / "meta/info.json", lambda info: info["features"].update(features))

    found = read_store(lerobot_to_zarr(root))
    assert_equal(found, {"state": grid, "is_success": [[False], [False], [True]]})
    assert found["state"].dtype == np.int16 and found["observation.state"].shape == (3, 3)
    assert "Left out" in caplog.text and "'note'" in caplog.text

    edit_rows(path, lambda rows: rows[1].update(action=[0.5, 0.5, 0.5]))
    assert read_store(lerobot_to_zarr(root))["action"][1].tolist() == [0.5] * 3


def test_a_wrong_dtype_in_v2_rounds_nothing(workdir):
    root = write_dataset("robot", "v2.1", lengths=(3,), camera=None)
    actions = read_dataset(root)["action"]
    edit_json(root / "meta/info.json", lambda info: info["features"]["action"].update(dtype="int64"))
    assert_equal(read_store(lerobot_to_zarr(root)), {"action": actions})


@given(st.integers(1, 40), st.integers(1, 200), st.lists(st.tuples(st.integers(0, 39), st.integers(1, 40)), max_size=6))
def test_any_ranges_of_rows_in_any_order(tmp_path_factory, group_rows, batch_bytes, ranges):
    folder = tmp_path_factory.getbasetemp()
    pq.write_table(pa.table({"row": range(40)}), folder / "rows.parquet", row_group_size=group_rows)
    reader = tables.TableReader(folder, ["row"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "_BATCH_BYTES", batch_bytes)
        for start, count in ranges:
            stop = min(start + count, 40)
            assert reader.read("rows.parquet", start, stop)["row"].to_pylist() == list(range(start, stop))
