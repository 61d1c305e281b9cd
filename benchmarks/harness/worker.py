"""Runs an engine in a process of its own, so that a crash or a hang costs only one measurement."""

import multiprocessing
import os
import resource
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, Self

MOST_BYTES = 8 << 30


class Worker:
    """The process calls `prepare()` once, and answers each request with the function that this returns."""

    def __init__(self, prepare: Callable[[], Callable[[Any], Any]]) -> None:
        self._prepare = prepare
        self._process: BaseProcess | None = None

    def ask(self, request: Any, seconds: float) -> Any:
        """Raises TimeoutError, or EOFError if the process died. The next request then gets a new one."""
        if self._process is None:
            self._start()
        self._pipe.send(request)
        try:
            if not self._pipe.poll(seconds):
                raise TimeoutError
            return self._pipe.recv()
        except (TimeoutError, EOFError):
            self.stop()
            raise

    def stop(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._process = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _start(self) -> None:
        self._pipe, far_end = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("fork").Process(target=self._serve, args=(far_end,))
        self._process.start()
        far_end.close()
        try:
            self._pipe.recv()
        except EOFError:
            sys.exit("an engine could not be set up; `make bench` installs all that the benchmarks need")

    def _serve(self, pipe: Connection) -> None:
        self._pipe.close()  # The parent's end: while it is open here, this process would outlive its parent.
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
        answer = self._prepare()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # Some engines warn about every other schema.
        pipe.send("ready")
        while True:
            pipe.send(answer(pipe.recv()))
