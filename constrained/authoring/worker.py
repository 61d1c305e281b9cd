"""A child process that runs an editor's jobs, so that one that blows up can be killed.

`Limits` bound each step of the engine, but not a job of many steps, and a thread cannot be stopped.
Calls and answers travel as pickles over the child's standard input and output.
"""

import asyncio
import errno
import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from queue import SimpleQueue
from typing import Any, TypeVar

from constrained.errors import ConstrainedError, LimitError

_Result = TypeVar("_Result")
_TIME_LIMIT = 20.0
_NICENESS = 5
_GRACE = 2.0
"""Seconds for which a job may go on after its caller has left. Most end by then, which saves a restart."""


class JobFailed(ConstrainedError):
    """The job raised an error, ran out of time or crashed. The message is meant for the user."""


class Worker:
    """Runs one job at a time. The process starts with the first job, and again after it is killed."""

    def __init__(self, *, is_urgent: bool = True) -> None:
        """Unless it is urgent, the process yields a busy CPU to others."""
        self._is_urgent = is_urgent
        self._is_closed = False
        self._process: subprocess.Popen[bytes] | None = None
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._turn = asyncio.Lock()
        self._tickets = count()

    async def call(
        self, function: Callable[..., _Result], *arguments: object, seconds: float | None = _TIME_LIMIT
    ) -> _Result:
        """The function's result. A job without a time limit, such as a download, is never killed."""
        job = pickle.dumps((function, arguments))
        await self._turn.acquire()
        loop = asyncio.get_running_loop()
        try:
            answer = loop.run_in_executor(self._thread, _exchange, self._started(), job)
        except OSError as error:
            self._turn.release()
            raise JobFailed(f"no process could be started for this: {error.strerror}") from None
        timers = [] if seconds is None else [loop.call_later(seconds, self._kill)]

        def end_turn(_: object) -> None:
            for timer in timers:
                timer.cancel()
            self._turn.release()

        answer.add_done_callback(end_turn)
        try:
            outcome = await asyncio.shield(answer)
        except asyncio.CancelledError:
            if timers and not answer.done():
                timers.append(loop.call_later(_GRACE, self._kill))
            raise
        if outcome is None:
            is_late = timers and loop.time() >= timers[0].when()
            raise JobFailed(
                f"this took over {seconds:g} seconds, so it was stopped"
                if is_late
                else "the process that worked on this crashed, perhaps for lack of memory"
            )
        if isinstance(outcome, JobFailed):
            raise outcome
        result: _Result = outcome[0]
        return result

    async def stream(
        self, function: Callable[..., Iterator[_Result]], *arguments: object
    ) -> AsyncIterator[_Result]:
        """The items of the iterator that the function returns, each computed on demand."""
        ticket = next(self._tickets)
        await self.call(_open_stream, ticket, function, arguments, seconds=None)
        while (item := await self.call(_next_item, ticket, seconds=None)) is not None:
            yield item

    def close(self) -> None:
        """The running job fails, and so do all that wait or come later."""
        self._is_closed = True
        self._kill()

    def _kill(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._thread.submit(_reap, self._process)  # After the thread has stopped using the pipes.
            self._process = None

    def _started(self) -> subprocess.Popen[bytes]:
        if self._is_closed:
            raise OSError(errno.ECANCELED, "the server is stopping")
        if self._process is None or self._process.poll() is not None:
            self._kill()
            # -P keeps the current folder off the path. A group of its own keeps Ctrl-C from the child.
            command = [sys.executable, "-P", "-c", f"import {__name__}; {__name__}.serve()"]
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0
            )
            if not self._is_urgent and hasattr(os, "setpriority"):
                with suppress(OSError):  # Its priority may be lower already.
                    os.setpriority(os.PRIO_PROCESS, self._process.pid, _NICENESS)
        return self._process


def _exchange(process: subprocess.Popen[bytes], job: bytes) -> Any:
    """The result in a tuple, or a `JobFailed`, or None if the process has ended."""
    assert process.stdin and process.stdout
    try:
        process.stdin.write(job)
        process.stdin.flush()
        return pickle.load(process.stdout)
    except (OSError, EOFError, pickle.UnpicklingError):
        process.wait()
        return None


def _reap(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:
        pass


# The rest runs in the child.

_streams: dict[int, Iterator[Any]] = {}


def serve() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What a library prints must not reach the pipe.
    jobs: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_receive, args=[jobs], daemon=True).start()
    while True:
        answers.write(_outcome(*jobs.get()))
        answers.flush()


def _receive(jobs: SimpleQueue[Any]) -> None:
    """Ends the process when the parent goes, even in the middle of a job."""
    try:
        with suppress(EOFError):
            while True:
                jobs.put(pickle.load(sys.stdin.buffer))
    except Exception:
        traceback.print_exc()
    os._exit(0)


def _outcome(function: Callable[..., object], arguments: tuple[object, ...]) -> bytes:
    try:
        return pickle.dumps((function(*arguments),))
    except LimitError as error:
        reason = error.reason
    except ConstrainedError as error:
        reason = str(error)
    except RecursionError:
        reason = "the format nests too deeply for this"
    except Exception as error:
        traceback.print_exc()
        reason = f"an internal error occurred: {error!r}"
    return pickle.dumps(JobFailed(reason))


def _open_stream(ticket: int, function: Callable[..., Iterator[Any]], arguments: tuple[object, ...]) -> None:
    _streams.clear()
    _streams[ticket] = function(*arguments)


def _next_item(ticket: int) -> Any:
    if ticket not in _streams:
        raise JobFailed("a later run took the place of this one")
    return next(_streams[ticket], None)
