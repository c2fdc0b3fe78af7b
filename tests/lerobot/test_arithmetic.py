import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from support.lerobot_faults import rows_in
from trajcache.lerobot.audit.loader import Video
from trajcache.lerobot.audit.scan_video import _runs
from trajcache.lerobot.audit.scans import _File, _tasks
from trajcache.lerobot.audit.spans import Claim, misplaced
from trajcache.lerobot.parquet import episode_runs
from trajcache.lerobot.ranges import merged, where


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30))))
def test_ranges(pairs):
    mask = np.isin(np.arange(30), list(rows_in(pairs)))
    assert merged(pairs) == where(mask)
    assert rows_in(where(mask, 5)) == {row + 5 for row in rows_in(pairs)}


@given(st.lists(st.lists(st.integers(0, 2), max_size=5)))
def test_runs_do_not_depend_on_batches(pieces):
    runs = episode_runs({"episode_index": np.array(piece, np.int64)} for piece in pieces)
    expected = [(episode, len(list(run))) for episode, run in itertools.groupby(itertools.chain(*pieces))]
    assert [(episode, len(run["episode_index"])) for episode, run in runs] == expected


@given(
    st.sets(st.sampled_from([512 * frame + jitter for frame in range(1, 12) for jitter in (0, 0, 0, -1, 1, 200)])),
    st.lists(st.tuples(st.integers(-2, 14), st.sampled_from([0, 0, 9e-5, -9e-5, 2e-4, 0.5 / 30])), min_size=1),
)
def test_a_row_is_served_as_torchcodec_would_one_at_a_time(ticks, asks):
    ticks = [0, *sorted(ticks)]
    none = dict.fromkeys(("damaged", "unreachable", "reorders"), ())
    video = Video(
        {"rate": 30, "count": len(ticks), "tick": [1, 15360], "times": _runs(ticks), "keyframes": _runs(ticks), **none}
    )
    asked = [frame / 30 + error for frame, error in asks]

    def fails(seconds):
        index = round(seconds * 30)
        sought, previous = ([tick for tick in ticks if tick >= 512 * i] for i in (index, index - 1))
        follows_a_stray = index > 0 and len(previous) > len(sought) + 1
        return not 0 <= index < len(ticks) or not sought or abs(sought[0] / 15360 - seconds) > 1e-4 or follows_a_stray

    assert video.serve(np.array(asked)).fails.tolist() == list(map(fails, asked))


@given(st.lists(st.integers(5, 30), min_size=2, max_size=6), st.data())
def test_only_the_episode_that_moved_is_blamed(lengths, data):
    edges = [0, *itertools.accumulate(lengths)]
    claims = [Claim(episode, *pair) for episode, pair in enumerate(itertools.pairwise(edges))]
    assert misplaced(claims, edges[-1]) == misplaced(claims, edges[-1] - 3) == {}
    moved, by = data.draw(st.sampled_from(claims)), data.draw(st.sampled_from([-4, -1, 1, 4, 500]))
    claims[moved.episode] = Claim(moved.episode, moved.start + by, moved.stop + by)
    assert set(misplaced(claims, edges[-1])) == {moved.episode}


@given(st.lists(st.integers(1, 40_000), min_size=1, max_size=5), st.integers(2, 16))
def test_parts_cover_each_video_and_keep_all_workers_busy(lengths, workers):
    files = [_File("video", str(number), frames, 9000 * frames) for number, frames in enumerate(lengths)]
    loads, reached = [0] * workers, dict.fromkeys(map(str, range(len(lengths))))
    for task in _tasks(files, workers, 1.0):
        assert task["start"] == reached[task["file"]]
        reached[task["file"]] = task["stop"]
        loads[loads.index(min(loads))] += (task["stop"] or lengths[int(task["file"])]) - (task["start"] or 0)
    assert (sum(loads), set(reached.values())) == (sum(lengths), {None})
    assert max(loads) <= sum(lengths) / workers + 100
