import pytest

from trajcache.errors import TrajcacheError
from trajcache.load import healthy_rows


def test_bad_rows_and_those_that_would_read_them_are_skipped(audit):
    path, bad = audit
    assert set(range(52)) - set(healthy_rows(path, 52)) == {bad}
    assert set(range(52)) - set(healthy_rows(path, 52, before=1, after=2)) == set(range(bad - 2, bad + 2))
    assert healthy_rows(path, 52, after=99)[0] == bad + 1


def test_a_dataset_whose_rows_are_numbered_otherwise_is_refused(audit):
    with pytest.raises(TrajcacheError, match="describes 52 rows, but the dataset has 40"):
        healthy_rows(audit[0], 40)
