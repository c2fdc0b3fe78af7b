import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from trajcache.store import arrays


@given(
    array=hnp.arrays(st.sampled_from([np.float32, np.int32, np.bool_]), hnp.array_shapes(min_side=0, max_side=7)),
    cuts=st.lists(st.integers(0, 7)).map(sorted),
    in_memory=st.sampled_from([1, 1 << 20]),
)
def test_rows_in_any_blocks_give_the_file_that_numpy_writes(tmp_path_factory, array, cuts, in_memory):
    expected, npy, npz = io.BytesIO(), io.BytesIO(), io.BytesIO()
    np.save(expected, array)
    with pytest.MonkeyPatch.context() as patch, arrays.open_table(tmp_path_factory.getbasetemp()) as table:
        patch.setattr(arrays, "_SPOOL_IN_MEMORY_BYTES", in_memory)
        for block in np.split(array, cuts):
            table.append({"x": np.asfortranarray(block)})
        assert (table.rows("x"), table.nbytes) == (len(array), array.nbytes)
        table.write_npy("x", npy)
        table.write_npz(npz)
    assert npy.getvalue() == expected.getvalue()
    npz.seek(0)
    np.testing.assert_array_equal(np.load(npz)["x"], array, strict=True)


def test_rows_of_another_width_are_refused(tmp_path):
    with arrays.open_table(tmp_path) as table:
        table.append({"x": np.zeros((2, 3))})
        with pytest.raises(ValueError, match="do not fit"):
            table.append({"x": np.zeros((3, 2))})
