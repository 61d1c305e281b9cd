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
def test_three_times_the_text_costs_about_three_times_as_much(name):
    """Quadratic work would cost nine times as much. Texts of up to 512 bytes are read in a simpler way."""
    items = next(count for count in range(20, 200, 5) if len(CASES[name].output(count)[0]) > 520)
    (calls, peak), (more_calls, higher_peak) = cost(CASES[name], items), cost(CASES[name], 3 * items)
    assert more_calls < 4.2 * calls
    assert higher_peak < 5.5 * peak


@pytest.mark.parametrize(
    ("name", "items", "megabytes"), [("right recursion", 2000, 12), ("adjacent open parts", 2400, 10)]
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


def test_nesting_deeper_than_pythons_recursion_limit():
    assert plain(CASES["nesting"].finished(1500).captures) == CASES["nesting"].output(1500)[1]
