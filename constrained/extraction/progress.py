"""The progress of long work: on a terminal, and nowhere else."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 2
_LAYOUT = "{percentage:3.0f}%|{bar}| {n:.0f}/{total} texts, {rate_fmt}, {remaining} left"


@contextmanager
def progress_bar(total: int, *, done: int = 0, is_wanted: bool = True) -> Iterator[Callable[[float], object]]:
    """Gives a function to call with each number of texts that are done. A piece is a fraction of its text."""
    if not (is_wanted and is_terminal()):
        yield lambda _: None
        return
    from tqdm import tqdm

    options = {"unit": "text", "bar_format": _LAYOUT, "delay": _QUIET_SECONDS, "smoothing": 0, "miniters": 0}
    with tqdm(total=total, initial=done, leave=False, dynamic_ncols=True, **options) as bar:
        yield lambda share: bar.update(min(share, total - bar.n))


def is_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()
