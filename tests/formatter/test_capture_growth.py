"""Reading captures takes calls and memory in proportion to the text."""

import cProfile
import tracemalloc

import pytest
from support.long_outputs import CASES, plain


def cost(case, items):
    """The calls and the peak bytes that it takes to read the captures, which must be right."""
    formatter, profile = case.finished(items), cProfile.Profile()
    tracemalloc.start()
    try:
        captures = profile.runcall(lambda: formatter.captures)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert plain(captures) == case.output(items)[1]
    return sum(entry.callcount for entry in profile.getstats()), peak


@pytest.mark.parametrize("name", CASES)
def test_four_times_the_text_costs_about_four_times_as_much(name):
    items = 150
    (calls, peak), (more_calls, higher_peak) = cost(CASES[name], items), cost(CASES[name], 4 * items)
    assert more_calls < 5.5 * calls
    assert higher_peak < 7 * peak


@pytest.mark.parametrize(
    ("name", "items", "megabytes"), [("right recursion", 10_000, 60), ("adjacent open parts", 2400, 10)]
)
def test_long_outputs_fit_in_little_memory(name, items, megabytes):
    formatter = CASES[name].finished(items)
    tracemalloc.start()
    try:
        captures = formatter.captures
        assert tracemalloc.get_traced_memory()[1] < megabytes * 10**6
    finally:
        tracemalloc.stop()
    assert plain(captures) == CASES[name].output(items)[1]


def test_nesting_ten_thousand_deep():
    assert plain(CASES["nesting"].finished(10_000).captures) == CASES["nesting"].output(10_000)[1]
