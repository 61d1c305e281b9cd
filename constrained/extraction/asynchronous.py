"""Async forms. Each runs the blocking form on a worker thread, so that the event loop stays free.

The workers' jobs meet in the model's scheduler, and so share batches. A caller that is cancelled sets a
flag, which its worker sees after the model's current step.
"""

from __future__ import annotations

import asyncio
import contextvars
import threading
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from constrained.extraction.answering import cancellation

_T = TypeVar("_T")

# A pool of our own, since the loop's default one has a few threads, which the program needs for other work.
# Its size bounds the rows of a batch, and so the memory; further calls wait for a place.
_workers = ThreadPoolExecutor(max_workers=64, thread_name_prefix="constrained")


async def awaited(work: Callable[[], _T]) -> _T:
    """What `work` returns."""
    cancelled, context = threading.Event(), contextvars.copy_context()
    context.run(cancellation.set, cancelled)
    try:
        return await asyncio.get_running_loop().run_in_executor(_workers, context.run, work)
    finally:
        cancelled.set()


async def iterated(work: Callable[[], Iterator[_T]]) -> AsyncGenerator[_T, None]:
    """What the iterator that `work` returns yields. The worker does not wait for a slow reader."""
    loop, queue = asyncio.get_running_loop(), asyncio.Queue[tuple[_T] | None]()

    def pass_on() -> None:
        for item in work():
            loop.call_soon_threadsafe(queue.put_nowait, (item,))

    worker = asyncio.ensure_future(awaited(pass_on))
    worker.add_done_callback(lambda _: queue.put_nowait(None))
    try:
        while (entry := await queue.get()) is not None:
            yield entry[0]
        await worker
    finally:
        if not worker.cancel() and not worker.cancelled():
            worker.exception()  # A reader that left early is not warned of an error that came later.
