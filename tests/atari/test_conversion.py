import gzip
import itertools
import os
import signal
import time
import zlib

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.atari import assert_holds, episode, framed, moving_frames, read, shard, transitions
from trajcache.atari.forks import forked_map
from trajcache.atari.records import read_records
from trajcache.errors import TrajcacheError


@pytest.mark.parametrize("count", [1, 23, 24, 25])
@pytest.mark.parametrize("packed", [True, False])
def test_exactly_the_shards_rows(convert, count, packed):
    records, datasets = transitions(count)
    assert_holds(convert(shard(records, packed)), datasets)


def test_workers_change_no_byte(convert, monkeypatch):
    monkeypatch.setattr("trajcache.atari.transitions._TASK_BYTES", 1)
    monkeypatch.setattr("trajcache.atari.convert.usable_cores", lambda: 3)
    monkeypatch.setattr("trajcache.atari.hdf5._COLUMN_CHUNK_ROWS", 40)
    records, datasets = transitions(150)
    path = convert(shard(records), workers=3)
    assert_holds(path, datasets)
    assert path.read_bytes() == convert(shard(records), workers=1, force=True).read_bytes()


def test_stacks_need_not_overlap(convert):
    records, datasets = transitions(30)
    for row in range(25):
        records[row]["o_tp1"] = records[19]["o_t"]
        datasets["next_observations"][row] = datasets["observations"][19]
    assert_holds(convert(shard(records)), datasets)


def test_any_discount_but_one_is_a_terminal(convert):
    records, _ = transitions(3)
    records = [record | {"d_t": [discount]} for record, discount in zip(records, (0.0, 0.99, 1.0), strict=True)]
    assert read(convert(shard(records)))["terminals"].tolist() == [True, True, False]


def test_the_file_says_what_it_is(convert):
    records, datasets = transitions(30)
    with h5py.File(convert(shard(records))) as file:
        assert (file.attrs["layout"], file.attrs["shuffled"], file.attrs["game"]) == ("transitions", True, "Pong")
        _, chunk = file["observations"].id.read_direct_chunk((0, 0, 0, 0))
    assert zlib.decompress(chunk) == datasets["observations"][:24, :, :21].tobytes()


def test_a_shard_without_a_terminal_is_pointed_out(convert, caplog):
    records, _ = transitions(3)
    convert(shard(records))
    assert "no terminal" not in caplog.text
    convert(shard(records[1:]))
    assert "no terminal" in caplog.text


@pytest.mark.parametrize("layout", ["atari_episodes", "atari_episodes_v2", "atari_episodes_ordered"])
def test_episodes(convert, monkeypatch, layout):
    monkeypatch.setattr("trajcache.atari.episodes._TASK_FRAMES", 64)
    frames, ends = moving_frames(135), [70, 71, 135]
    key = "episode_id" if layout == "atari_episodes" else "episode_idx"
    records = [
        episode(part, number != 1, episode_return=[9.0], clipped_episode_return=[2.0], **{key: [7 + number]})
        | ({"checkpoint_idx": [3]} if key == "episode_idx" else {})
        for number, part in enumerate(np.split(frames, ends[:-1]))
    ]
    path = convert(shard(records), layout=layout, workers=2)
    assert str(path) == f"cache/atari/{layout}/Pong/run_1-00000-of-00100.hdf5"
    steps, rows = np.r_[:70, :1, :64], np.arange(135)
    datasets = {
        "observations": frames,
        "actions": steps % 6,
        "rewards": np.float32(steps % 2),
        "unclipped_rewards": np.float32(steps % 2 * 50),
        "discounts": np.float32(~np.isin(rows, [69, 134])),
        "terminals": np.isin(rows, [69, 134]),
        "timeouts": rows == 70,
        "episode_ends": np.array(ends),
        "episode_ids": np.array([7, 8, 9]),
        "episode_returns": np.float32([2] * 3),
        "unclipped_episode_returns": np.float32([9] * 3),
    }
    assert_holds(path, datasets | ({"checkpoint_ids": np.array([3] * 3)} if key == "episode_idx" else {}))
    with h5py.File(path) as file:
        assert (file.attrs["layout"], file.attrs["shuffled"]) == ("episodes", False)


@given(
    st.lists(st.binary(max_size=90), min_size=1, max_size=9),
    st.lists(st.integers(0, 600), max_size=4),
    st.integers(2, 70),
    st.integers(1, 70),
)
def test_records_are_found_wherever_members_and_blocks_end(tmp_path_factory, records, cuts, read_bytes, inflate_bytes):
    data, path = b"".join(map(framed, records)), tmp_path_factory.getbasetemp() / "members"
    cuts = [0, *sorted(cuts), len(data) + 600]
    path.write_bytes(b"".join(gzip.compress(data[start:end]) for start, end in itertools.pairwise(cuts)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("trajcache.atari.records._READ_BYTES", read_bytes)
        patch.setattr("trajcache.atari.records._INFLATE_BYTES", inflate_bytes)
        assert list(read_records(path, 100, lambda _: None, lambda: None)) == records


def test_a_dead_worker_is_an_error_and_the_others_are_stopped():
    def work(task):
        return os.kill(os.getpid(), signal.SIGKILL) if task == 2 else time.sleep(600) if task == 3 else os.getpid()

    pids = []
    with pytest.raises(TrajcacheError, match="worker process died"), forked_map(work, range(9), 2) as results:
        pids.extend(results)
    assert len(set(pids)) == 2
    assert not any(os.path.exists(f"/proc/{pid}") for pid in pids)  # noqa: PTH110
