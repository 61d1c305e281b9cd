"""Continuous batching: many jobs, perhaps of many threads, share each pass through one model.

A job is a generator. It yields the contexts whose next-token logits it wants, and is sent those that
the model has finished, with their logits; the rest come later. It may yield more at any time, or none:

    def likeliest_token(context):
        _, logits = yield [context]
        return int(logits[0].argmax())

There is no thread in the background. Whichever caller is waiting takes the next step, for all the jobs.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator, Iterable
from functools import cached_property
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from constrained.generation.context import Context
from constrained.generation.model import Model
from constrained.generation.readers import Reader, reader_for

_T = TypeVar("_T")

Steps = Generator[list[Context], tuple[list[Context], Any], _T]


class Job(Generic[_T]):
    def __init__(self, steps: Steps[_T]) -> None:
        self.is_done = False
        self.wanted: dict[Context, None] = {}
        """An ordered set."""
        self._steps = steps
        self._value: _T
        self._error: BaseException | None = None
        self._resume(None)

    def result(self) -> _T:
        """What the generator returned, or else raise what it raised."""
        assert self.is_done
        if self._error is not None:
            raise self._error
        return self._value

    def fail(self, error: BaseException) -> None:
        if not self.is_done:
            self._error, self.is_done = error, True

    def cancel(self) -> None:
        """Give up the job's rows at the next step. Any thread may call this."""
        self.fail(RuntimeError("the job was cancelled"))

    def receive(self, finished: list[Context], logits: Any) -> None:
        rows = [row for row, context in enumerate(finished) if context in self.wanted]
        if rows and not self.is_done:
            own = [finished[row] for row in rows]
            for context in own:
                del self.wanted[context]
            self._resume((own, logits if len(rows) == len(finished) else logits[rows]))

    def _resume(self, message: Any) -> None:
        try:
            self.wanted |= dict.fromkeys(self._steps.send(message))
            assert self.wanted, "a job that wants nothing would never be resumed"
        except StopIteration as stop:
            self._value, self.is_done = stop.value, True
        except Exception as error:
            self.fail(error)
        except BaseException:  # A Ctrl-C belongs to the thread that took the step.
            self.fail(RuntimeError("the job was interrupted"))
            raise


def together(work: Iterable[Steps[_T]]) -> Steps[list[_T]]:
    """Several jobs as one, so that they share passes through the model."""
    jobs = [Job(steps) for steps in work]
    while wanted := [context for job in jobs if not job.is_done for context in job.wanted]:
        finished, logits = yield wanted
        for job in jobs:
            job.receive(finished, logits)
    return [job.result() for job in jobs]


class Scheduler:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._reader: Reader | None = None
        self._jobs: list[Job[Any]] = []
        self._stepper: int | None = None
        """The thread that is taking a step."""
        self._stepped = threading.Condition()

    @cached_property
    def _nested(self) -> Scheduler:
        """For a job that runs jobs of its own, as a validator may. They can't wait for its step to end."""
        return Scheduler(self._model)

    def submit(self, steps: Steps[_T]) -> Job[_T]:
        """Run a job up to its first wish. It joins the batch at the next step."""
        if self._stepper == threading.get_ident():
            return self._nested.submit(steps)
        job = Job(steps)
        with self._stepped:
            self._jobs.append(job)
        return job

    def run(self, steps: Steps[_T]) -> _T:
        job = self.submit(steps)
        try:
            self.run_until(lambda: job.is_done)
        finally:
            job.cancel()
        return job.result()

    def run_until(self, is_ready: Callable[[], object]) -> None:
        """Take steps, or wait for another thread's. `is_ready` must hold once the caller's jobs are done."""
        if self._stepper == threading.get_ident():
            self._nested.run_until(is_ready)
            return
        while True:
            with self._stepped:
                self._stepped.wait_for(lambda: is_ready() or self._stepper is None)
                jobs = self._jobs = [job for job in self._jobs if not job.is_done]
                if is_ready():
                    return
                self._stepper = threading.get_ident()
            try:
                self._step(list(jobs))
            finally:
                with self._stepped:
                    self._stepper = None
                    self._stepped.notify_all()

    def _step(self, jobs: list[Job[Any]]) -> None:
        # A batch is in doubt after a fault or an interruption. A new reader reads the contexts again.
        reader, self._reader = self._reader, None
        try:
            reader = reader or reader_for(self._model)
            finished, logits = reader.read([context for job in jobs for context in job.wanted])
        except Exception as error:
            # It may be one job's fault, or too much for memory. The others try again without the longest.
            max(jobs, key=lambda job: max(context.length for context in job.wanted)).fail(error)
            return
        self._reader = reader
        for job in jobs:
            job.receive(finished, logits)


_shared: WeakValueDictionary[int, Scheduler] = WeakValueDictionary()
_sharing = threading.Lock()


def shared_scheduler(model: Model) -> Scheduler:
    """The one scheduler of all who use a model at present. It keeps the model alive, and so its id."""
    with _sharing:
        return _shared.setdefault(id(model), Scheduler(model))
