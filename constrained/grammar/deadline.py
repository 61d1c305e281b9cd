"""A time limit for the Python side of a compilation.

Limits on steps give the same answer on every machine, and stop the known blow-ups. The deadline stops
whatever else is too slow. It is thread-local, so that any loop can check it without being passed it.
"""

import threading
from time import monotonic, thread_time

from constrained.errors import LimitError


class Deadline:
    """Allows `seconds` of this thread's processor time. Of nested deadlines, the outermost counts."""

    __slots__ = ("_end", "_not_before", "_seconds")

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    def __enter__(self) -> None:
        if _thread.deadline is None:
            self._end = thread_time() + self._seconds
            self._not_before = monotonic() + self._seconds
            _thread.deadline = self

    def __exit__(self, *_: object) -> None:
        if _thread.deadline is self:
            _thread.deadline = None


class _Thread(threading.local):
    deadline: Deadline | None = None


_thread = _Thread()


def check_deadline() -> None:
    deadline = _thread.deadline
    # Processor time costs a system call to read, and never passes faster than wall time.
    if deadline is not None and monotonic() > deadline._not_before:
        left = deadline._end - thread_time()
        if left < 0:
            raise LimitError("the format takes too long to compile", limit="compile_seconds")
        deadline._not_before = monotonic() + left
