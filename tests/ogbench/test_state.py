import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.files import snapshot
from support.plain import assert_same_arrays, load_states, plain_states
from support.releases import Release
from trajcache.errors import TrajcacheError
from trajcache.ogbench.state import build_state_cache
from trajcache.ogbench.targets import DEFAULT_RELEASE


@given(
    lengths=st.lists(st.integers(1, 6), min_size=1, max_size=5),
    widths=st.tuples(st.integers(1, 40), st.integers(1, 9)),
    dtype=st.sampled_from(["<f4", "<f8", ">f8", "<f2"]),
    random=st.randoms(use_true_random=False),
)
def test_any_lengths_widths_and_order_give_the_plain_result(lengths, widths, dtype, random):
    generator = np.random.default_rng(len(lengths))
    episodes = [
        {
            "observation": generator.normal(size=(rows, widths[0])).astype(dtype),
            "action": np.vstack([generator.normal(size=(rows - 1, widths[1])), [np.nan] * widths[1]]).astype(dtype),
            "success": generator.integers(0, 2, rows),
            "never_read": np.array([{"needs": "pickle"}]),
        }
        for rows in lengths
    ]
    order = random.choices(range(len(lengths)), k=len(lengths))
    with tempfile.TemporaryDirectory() as folder:
        release = Release(Path(folder, "release"), episodes, [order])
        path = build_state_cache(len(order), root=release.root, out=Path(folder, "out.npz"))
        assert_same_arrays(load_states(path), plain_states(release.root, len(order)))


def test_only_a_change_of_content_rebuilds(release):
    path = build_state_cache(2, root=release.root)
    built = snapshot("cache")
    moved = shutil.copytree(release.root, "moved", copy_function=shutil.copyfile)
    build_state_cache(2, root=moved)
    release.set_value(1, "qpos", (0, 0), 0.5)
    release.set_value(2, "action", (0, 0), 0.5)
    build_state_cache(2, root=release.root)
    assert snapshot("cache") == built

    status = release.archive(1).stat()
    release.set_value(1, "action", (0, 0), 0.5)
    os.utime(release.archive(1), ns=(status.st_atime_ns, status.st_mtime_ns))
    assert load_states(build_state_cache(2, root=release.root))["action"][2, 0] == 0.5
    release.write_subset(2, [release.line(1), release.line(0)])
    assert load_states(build_state_cache(2, root=release.root))["action"][0, 0] == 0.5
    assert path == Path("cache/cube_state_b0002.npz")


def test_a_release_of_links_is_read(release):
    store = release.root.parent / "blob"
    release.archive(0).rename(store)
    release.archive(0).symlink_to(store)
    assert_same_arrays(load_states(build_state_cache(2, root=release.root)), plain_states(release.root, 2))


def test_the_default_release_is_used_and_never_replaced_by_collected_episodes(release):
    shutil.copytree(release.root, DEFAULT_RELEASE)
    assert_same_arrays(load_states(build_state_cache(2)), plain_states(release.root, 2))
    assert json.loads(Path("cache/cube_state_b0002.provenance.json").read_text())["recipe"]["origin"] == "release"
    built = snapshot("cache", "**/*")
    shutil.rmtree(DEFAULT_RELEASE)
    with pytest.raises(TrajcacheError, match="not to be replaced by collected"):
        build_state_cache(2, force=True)
    assert snapshot("cache", "**/*") == built


@pytest.mark.parametrize("link", [None, DEFAULT_RELEASE, DEFAULT_RELEASE.parent])
def test_a_missing_release_is_no_reason_to_collect(workdir, link):
    if link:
        link.parent.mkdir(parents=True)
        link.symlink_to("unmounted")
    with pytest.raises(TrajcacheError, match="the release folder does not exist"):
        build_state_cache(2, root=None if link else "nowhere")
    assert not Path("cache").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"budget": "2"}, "whole number"), ({"budget": 0}, "whole number"), ({"budget": 2, "out": "cache/"}, "be a file")],
)
def test_bad_arguments(release, arguments, message):
    with pytest.raises(TrajcacheError, match=message):
        build_state_cache(root=release.root, **arguments)
