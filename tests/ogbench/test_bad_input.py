import shutil
from pathlib import Path

import numpy as np
import pytest

from support.files import snapshot
from trajcache.errors import TrajcacheError
from trajcache.ogbench import episodes, pack
from trajcache.ogbench.names import PixelName
from trajcache.ogbench.pixels import build_pixel_cache
from trajcache.ogbench.state import build_state_cache

ARCHIVE, SUBSET = "take 1.npz", "subset-0002.jsonl"


def second_line(**changes):
    return lambda release: release.write_subset(2, [release.line(0), release.line(1, **changes)])


def replaced(**arrays):
    return lambda release: release.change(1, **arrays)


def first_value(name, value):
    return lambda release: release.set_value(1, name, (0, 1), value)


def truncate(release):
    release.archive(1).write_bytes(release.archive(1).read_bytes()[:-100])


EITHER = {
    "missing archive": (lambda release: release.archive(1).unlink(), [ARCHIVE, "missing"]),
    "truncated archive": (truncate, [ARCHIVE, "truncated"]),
    "missing array": (replaced(action=None), [ARCHIVE, "'action' is missing"]),
    "unequal lengths": (replaced(observation=np.zeros((5, 28))), [ARCHIVE, "unequal", "observation has 5 rows"]),
    "another width": (replaced(action=np.zeros((2, 4))), [ARCHIVE, "action has width 4", "take 0.npz"]),
    "flat array": (replaced(action=np.zeros(2)), [ARCHIVE, "action has shape (2,)"]),
    "pickled array": (replaced(action=np.zeros((2, 5), object)), [ARCHIVE, "not numbers"]),
    "count disagrees": (second_line(transition_count=2), [ARCHIVE, "transition_count is 2", SUBSET, "line 2"]),
    "count is a fraction": (second_line(transition_count=1.5), [SUBSET, "line 2", "whole number"]),
    "count is absurd": (second_line(transition_count=10**12), [SUBSET, "line 2", "transition_count"]),
    "NaN in action": (first_value("action", np.nan), [ARCHIVE, "action has NaN in row 0"]),
    "NaN in observation": (first_value("observation", np.nan), [ARCHIVE, "observation has NaN"]),
    "beyond float32": (replaced(action=np.full((2, 5), 1e300)), [ARCHIVE, "action has infinity"]),
    "too few lines": (lambda release: release.write_subset(2, [release.line(0)]), [SUBSET, "lists 1 episodes"]),
    "no subset": (lambda release: release.subset(2).unlink(), [SUBSET, "missing", "subset-0003.jsonl"]),
    "UTF-16": (lambda release: release.subset(2).write_text("{}", "utf-16"), [SUBSET, "not UTF-8"]),
    "path leaves": (second_line(archive_file="../../other.npz"), [SUBSET, "line 2", "leaves the release"]),
    "absolute path": (second_line(archive_file="/other.npz"), [SUBSET, "line 2", "leaves the release"]),
}
PIXELS = {
    "NaN in qpos": (first_value("qpos", np.nan), [ARCHIVE, "qpos has NaN in row 0"]),
    "no qpos": (replaced(qpos=None), [ARCHIVE, "'qpos' is missing"]),
    "qpos width": (
        lambda release: release.change(0, qpos=np.zeros((3, 28))),
        ["take 0.npz: qpos has width 28", "visual-cube-single-v0 it has width 21"],
    ),
}


@pytest.fixture(autouse=True)
def environment_described_once(monkeypatch, descriptions={}):  # noqa: B006
    describe = pack._describe_environment

    def remembered(config, arguments):
        if config.ogbench.env not in descriptions:
            descriptions[config.ogbench.env] = describe(config, arguments)
        return descriptions[config.ogbench.env]

    monkeypatch.setattr(pack, "_describe_environment", remembered)


@pytest.fixture(autouse=True)
def earlier_caches(release):
    build_state_cache(2, root=release.root)
    with PixelName("b0002").cache(Path("cache")).publish({"origin": "release"}, {}) as files:
        for file in files:
            file.write(b"an earlier cache")


def assert_refused(build, release, words):
    before = snapshot("cache", "**/*")
    with pytest.raises(TrajcacheError) as caught:
        build(2, root=release.root)
    assert [word for word in words if word not in str(caught.value)] == [], caught.value
    assert snapshot("cache", "**/*") == before


@pytest.mark.parametrize(
    ("build", "fault"),
    [*((build_state_cache, fault) for fault in EITHER), *((build_pixel_cache, fault) for fault in EITHER | PIXELS)],
)
def test_bad_input_is_named_and_costs_nothing(release, build, fault):
    damage, words = (EITHER | PIXELS)[fault]
    damage(release)
    assert_refused(build, release, words)


@pytest.mark.parametrize("build", [build_state_cache, build_pixel_cache])
def test_too_little_disk(release, build, monkeypatch):
    release.set_value(1, "action", (0, 0), 0.5)
    usage = shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert_refused(build, release, ["cache: too little disk space"])


def test_an_array_past_the_limit_is_refused_unread(release, monkeypatch):
    release.change(1, action=np.zeros((1000, 5)))
    monkeypatch.setattr(episodes, "MAX_ARRAY_BYTES", 10_000)
    assert_refused(build_state_cache, release, [ARCHIVE, "action", "the limit is 10000"])
