import collections
import contextlib
import datetime
import os
import pickle
import tempfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as strategies

from support.robotwin import REAL_SIZE, record
from trajcache.robotwin import pickle_parser
from trajcache.robotwin.pickle_map import PickleMap
from trajcache.robotwin.pickle_parser import PickleError

PROTOCOLS = [2, 3, 4, 5]
HEAD = ("observation", "head_camera", "rgb")


@contextlib.contextmanager
def opened(content):
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(content)
        yield file.fileno()


def read(content, *key):
    with opened(content) as descriptor:
        return PickleMap(descriptor).read(descriptor, key)


@given(
    strategies.arrays(
        st.sampled_from(["u1", "?", "<i2", ">i4", "<f4", ">f8", "<f8"]),
        strategies.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=14),
    ),
    st.sampled_from(PROTOCOLS),
    st.data(),
)
def test_arrays_are_those_that_pickle_loads(array, protocol, data):
    array = array.transpose(data.draw(st.permutations(range(array.ndim))))
    if array.ndim and data.draw(st.booleans()):
        array = array[::2]
    content = pickle.dumps({"before": array, "inner": {"again": array, "copy": array.copy("K")}}, protocol)
    for key in ("again", "copy"):
        found = read(content, "inner", key)
        assert (found.shape, found.dtype.newbyteorder("=")) == (array.shape, array.dtype.newbyteorder("="))
        np.testing.assert_array_equal(found, array)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_plain_containers_and_values_are_no_obstacle(protocol):
    others = [{1, 2}, frozenset("a"), (), (1, 2, 3, 4), b"", bytearray(b"ab"), None, True, -5, 2**70, "é" * 2000]
    others += [np.array(["text"]), np.str_("a"), np.zeros(2, "i4,f4"), {(1, 2): 3}]
    content = collections.OrderedDict(others=others, joints=[0.5, -2, np.float32(0.25)])
    assert read(pickle.dumps(content, protocol), "joints").tolist() == [0.5, -2, 0.25]


def test_numpy_1_names_are_read():
    content = pickle.dumps({"a": np.arange(3)}, 3).replace(b"numpy._core", b"numpy.core")
    assert b"numpy.core.multiarray" in content
    assert read(content, "a").tolist() == [0, 1, 2]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_code_is_refused_by_name_and_not_run(protocol, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for unwanted, name in [
        (Payload(), "posix.mkdir"),
        (datetime.date(2024, 1, 1), "datetime.date"),
        (np.load, "numpy.*load"),
        (np.array([{}]), "dtype object"),
        (np.zeros(1, "i4,O"), "dtype object"),
    ]:
        with pytest.raises(PickleError, match=name):
            read(pickle.dumps({"a": np.zeros(1), "unwanted": unwanted}, protocol), "a")
    assert not (tmp_path / "ran").exists()


def test_absurd_sizes_are_refused(monkeypatch):
    content = pickle.dumps({"a": np.zeros(70_000, "u1")}, 3)
    size = (70_000).to_bytes(4, "little")
    with pytest.raises(PickleError, match=r"shape \(2147483647,\) and dtype u1 has 70000 bytes"):
        read(content.replace(b"J" + size, b"J\xff\xff\xff\x7f"), "a")
    with pytest.raises(PickleError, match="truncated"):
        read(content.replace(b"B" + size, b"\x8e" + b"\xff" * 8), "a")
    monkeypatch.setattr(pickle_parser, "MAX_OPCODES", 1000)
    with pytest.raises(PickleError, match="opcodes"):
        read(pickle.dumps({"a": [0] * 1000}), "a")


@settings(max_examples=300)
@given(st.sampled_from(PROTOCOLS), st.data())
def test_damage_raises_nothing_but_our_error(protocol, data):
    content = bytearray(pickle.dumps({"a": np.ones((2, 3)).T, "b": [1.0, np.int8(2)]}, protocol))
    cut = content[: data.draw(st.integers(0, len(content) - 1))]
    with pytest.raises(PickleError, match="truncated"):
        read(cut, "a")
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    with contextlib.suppress(PickleError):
        read(content, data.draw(st.sampled_from("ab")))


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_a_map_fits_the_next_frame_and_reads_little_of_it(protocol, monkeypatch):
    ((first, second),) = record([2], size=REAL_SIZE, points=1024)
    content, sizes, pread = pickle.dumps(second, protocol), [], os.pread
    with opened(pickle.dumps(first, protocol)) as descriptor:
        known = PickleMap(descriptor)
    monkeypatch.setattr(os, "pread", lambda *arguments: sizes.append(arguments[1]) or pread(*arguments))
    with opened(content) as descriptor:
        assert known.fits(descriptor)
        assert np.array_equal(known.read(descriptor, HEAD), second["observation"]["head_camera"]["rgb"])
    assert sum(sizes) == sum(size for _, size in known.ranges([HEAD])) < 0.07 * len(content)

    swapped = content.replace(b"left_camera", b"####_camera").replace(b"head_camera", b"left_camera")
    for other in (swapped.replace(b"####_camera", b"head_camera"), content[:-1], content.replace(b"front", b"frost")):
        with opened(other) as descriptor:
            assert not known.fits(descriptor)
