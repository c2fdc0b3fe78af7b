import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from trajcache.errors import TrajcacheError
from trajcache.ogbench.episodes import read_array
from trajcache.ogbench.release import open_archive, read_subset, subset_path

names = st.text(st.characters(categories=["L", "N"], include_characters=" -_"), min_size=1).map("{}.npz".format)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["archive_file", "transition_count"]), inner),
)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("release")
    (root / "subsets").mkdir()
    return root


@given(
    lines=st.lists(st.tuples(names, st.integers(0, 10**6), st.sampled_from([[], [""], ["", " \t"]])), min_size=1),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    final_newline=st.booleans(),
    number=st.sampled_from([int, float]),
)
def test_a_subset_reads_the_same_however_it_was_saved(root, lines, newline, encoding, final_newline, number):
    text = []
    for name, count, blanks in lines:
        text += [
            *blanks,
            json.dumps({"archive_file": name, "transition_count": number(count), "x": 1}, ensure_ascii=False),
        ]
    subset_path(root, len(lines)).write_bytes((newline.join(text) + newline * final_newline).encode(encoding))
    entries = read_subset(root, len(lines))
    assert [(entry.archive, entry.transitions) for entry in entries] == [(root / "data" / n, c) for n, c, _ in lines]
    assert all("archive_file" in text[entry.line - 1] for entry in entries)


@given(st.binary() | json_values.map(lambda value: json.dumps(value).encode()))
def test_any_other_subset_is_read_or_refused_by_name(root, content):
    subset_path(root, 1).write_bytes(content)
    try:
        (entry,) = read_subset(root, 1)
    except TrajcacheError as error:
        assert str(error).startswith(str(subset_path(root, 1)))
    else:
        assert entry.archive.resolve().is_relative_to(root / "data")


@pytest.mark.parametrize(
    ("content", "message"), [("[" * 100_000, "not valid JSON"), ("x" * 2**21, "longer than")], ids=str.__len__
)
def test_absurd_lines_are_refused(root, content, message):
    subset_path(root, 1).write_text(content)
    with pytest.raises(TrajcacheError, match=message):
        read_subset(root, 1)


@given(
    array=hnp.arrays(hnp.floating_dtypes() | hnp.integer_dtypes() | hnp.boolean_dtypes(), hnp.array_shapes(min_side=0)),
    order=st.sampled_from("CF"),
    version=st.sampled_from([(1, 0), (2, 0), (3, 0)]),
    compression=st.sampled_from([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]),
)
def test_arrays_read_as_numpy_wrote_them(array, order, version, compression):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive, archive.open("x.npy", "w") as member:
        np.lib.format.write_array(member, np.asarray(array, order=order), version)
    np.testing.assert_array_equal(read_array(zipfile.ZipFile(file), "x"), array, strict=True)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_no_damage_to_an_archive_gives_wrong_values(root, save):
    path, array = root / "damaged.npz", np.arange(12.0).reshape(4, 3)
    save(path, x=array)
    whole = path.read_bytes()
    for place in range(len(whole)):
        flipped = (
            whole[:place] + bytes([whole[place] ^ bits]) + whole[place + 1 :] for bits in (0x01, 0x04, 0x0E, 0xFF)
        )
        for content in (whole[:place], *flipped):
            path.write_bytes(content)
            try:
                with open_archive(path) as archive:
                    np.testing.assert_array_equal(read_array(archive, "x"), array, strict=True)
            except TrajcacheError as error:
                assert str(error).startswith(str(path))
