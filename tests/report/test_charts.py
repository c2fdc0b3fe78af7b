import math

from hypothesis import given
from hypothesis import strategies as st

from trajcache.report.audits import numbers_around
from trajcache.report.charts import histogram
from trajcache.report.view import spread


@given(st.lists(st.integers(-(10**6), 10**6), min_size=1))
def test_a_bar_counts_the_whole_numbers_that_it_names(values):
    bars = histogram("", values).bars
    assert [bar.count for bar in bars] == [sum(bar.low <= value <= bar.high for value in values) for bar in bars]
    assert sum(bar.count for bar in bars) == len(values) and len(bars) <= 24


@given(st.lists(st.floats(width=32)))
def test_a_histogram_loses_no_value(values):
    chart = histogram("", values)
    assert sum(bar.count for bar in chart.bars) == sum(map(math.isfinite, values))
    assert chart.figures.get("not finite", 0) == len(values) - sum(map(math.isfinite, values))


@given(st.integers(2, 20), st.integers(1, 10**9) | st.integers(1, 30))
def test_a_spread_has_both_ends_and_no_repeat(wanted, total):
    numbers = spread(wanted, total)
    assert numbers == sorted(set(numbers)) and len(numbers) == min(wanted, total)
    assert (numbers[0], numbers[-1]) == (0, total - 1)


@given(st.integers(0, 50), st.integers(1, 10**9) | st.integers(1, 5))
def test_the_frames_around_a_fault_are_few_and_hold_its_edges(start, length):
    numbers = numbers_around(start, start + length)
    assert {max(start - 1, 0), start, start + length - 1, start + length} <= set(numbers)
    assert len(numbers) <= 9 and numbers[0] >= 0
