"""Measures of work that do not depend on the clock."""

import tracemalloc


def peak_bytes(function, *arguments):
    """The most that a call holds at once in Python objects and NumPy arrays of its own."""
    tracemalloc.start()
    try:
        function(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
