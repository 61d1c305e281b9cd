"""Jobs that block, each on a thread of its own."""

from __future__ import annotations

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any, TypeVar

from constrained.generation.scheduler import Job, Steps

_T = TypeVar("_T")
_POLL_SECONDS = 0.05
"""A waiter's condition may also come to hold by another thread's doing, which gives no notice."""

_current: contextvars.ContextVar[Job[Any]] = contextvars.ContextVar("job")


class _ThreadJob(Job[_T]):
    def __init__(self, steps: Steps[_T], on_done: Callable[[], None]) -> None:
        self._on_done = on_done
        super().__init__(steps)

    def _resume(self, message: Any) -> None:
        # A daemon, so that a program that is interrupted does not wait for the server.
        threading.Thread(target=contextvars.copy_context().run, args=[self._run], daemon=True).start()

    def _run(self) -> None:
        _current.set(self)
        try:
            super()._resume(None)
        finally:
            self._on_done()


class Threads:
    def __init__(self) -> None:
        self._changed = threading.Condition()

    def submit(self, steps: Steps[_T], /) -> Job[_T]:
        return _ThreadJob(steps, self.notify)

    def run_until(self, is_ready: Callable[[], object], /) -> None:
        with self._changed:
            while not is_ready():
                self._changed.wait(_POLL_SECONDS)

    def notify(self) -> None:
        with self._changed:
            self._changed.notify_all()


def stop_if_cancelled() -> None:
    """On a job's thread, raise if nobody wants its result any more."""
    if _current.get().is_done:
        raise CancelledError
