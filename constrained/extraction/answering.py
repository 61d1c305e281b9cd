"""Put a question to a model, and get a validated answer in a format. `extract` and `ask` both do it so.

A `Responder` stands for one kind of model. Its work comes as jobs (see `generation.scheduler`), so that
many questions can be under way at once.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from constrained.formatter import Formatter, FormatterBuilder
from constrained.generation import Message
from constrained.generation.context import Context
from constrained.generation.request import require_count
from constrained.generation.scheduler import Job, Steps
from constrained.limits import Limits
from constrained.sampling import Sampler

_T = TypeVar("_T")
_RETRY_TEMPERATURE = 0.7

CAPTURE = "value"

cancellation: ContextVar[threading.Event | None] = ContextVar("cancellation", default=None)
"""In the worker thread of an async call, an event that is set once nobody wants the result."""


@dataclass(frozen=True)
class Settings:
    """The options that hold for every question of a task."""

    max_tokens: int
    on_limit: Literal["raise", "close"]
    retries: int
    jump_forward: bool
    limits: Limits | None

    def __post_init__(self) -> None:
        require_count("max_tokens", self.max_tokens, least=1)
        require_count("retries", self.retries, least=0)
        if self.on_limit not in ("raise", "close"):
            raise ValueError(f"on_limit must be 'raise' or 'close', not {self.on_limit!r}")


@dataclass(frozen=True)
class Turn:
    """What the model may do in its turn besides answering."""

    answer: FormatterBuilder | None
    """The format of the answer alone; None for free text."""
    tools: list[dict[str, Any]]
    """OpenAI's definitions."""
    tool_choice: str
    """A tool's name, or else "auto", "required" or "none"."""
    max_calls: int | None
    max_reasoning: int | None
    """None if the answer's own format has a place for the reasoning."""


class EncodedChat(NamedTuple):
    tokens: list[int]
    beginning: Context | None
    """A part of the tokens that the model may have read already."""


@dataclass(frozen=True)
class Question:
    chat: list[Message]
    format: FormatterBuilder
    settings: Settings
    sampler: Sampler | None = None
    own_text: str = ""
    """The text with which this chat starts to differ from the task's others."""
    wants_probabilities: bool = False
    wants_stream: bool = False
    encoded: EncodedChat | None = None
    """The chat, if it has been encoded for a local model."""
    turn: Turn | None = None
    """If it is given, `format` spans the whole turn, with reasoning and calls in the model's own syntax."""
    template: Any = None
    """A chat template in the place of a local model's own."""


@dataclass(frozen=True)
class Reply:
    """What the model wrote. It is whole and fits the format, but no validator has seen it."""

    text: str
    formatter: Formatter
    """It has read the text."""
    closed_from: int | None = None
    """The offset in the text from which the token budget may have cut it short."""
    draws: list[tuple[int, int, float]] | None = None
    """If they were wanted: each drawn token's start and end in the text, and its log-probability."""
    reasoning: str | None = None
    """What a server reported apart from the text."""


class Responder(Protocol):
    def reply(self, question: Question, on_text: Callable[[str | None], object]) -> Steps[Reply]:
        """Pass on the text as it comes, and None if it starts anew. Raises `IncompleteOutput` if cut off."""

    def submit(self, steps: Steps[_T], /) -> Job[_T]:
        """Start a job, and return at once."""

    def run_until(self, is_ready: Callable[[], object], /) -> None:
        """Let the jobs go on until the condition holds. Another thread may make it hold."""


def captured_value(reply: Reply) -> Any:
    return reply.formatter.captures[CAPTURE]


def answer(
    responder: Responder,
    question: Question,
    read: Callable[[Reply], _T],
    on_text: Callable[[str | None], object] = lambda _: None,
    retry: Question | None = None,
) -> Steps[_T]:
    """What `read` makes of a reply. If it raises, the model is told why, and asked again as `retry`.

    `on_text` gets None before each new attempt.
    """
    attempts = 0
    while True:
        reply = yield from responder.reply(question, on_text)
        try:
            return read(reply)
        except Exception as error:  # A validator may raise anything.
            if (attempts := attempts + 1) > question.settings.retries:
                raise
            chat = [*question.chat, *correction(reply.text, error, question.turn)]
        question = retry = retry or question
        # Greedy, a small model would just repeat itself.
        sampler = question.sampler or Sampler(temperature=_RETRY_TEMPERATURE, seed=attempts)
        question = replace(question, chat=chat, sampler=sampler, encoded=None)
        on_text(None)


def correction(answer: str, error: Exception, turn: Turn | None, is_json: bool = True) -> list[Message]:
    """The turns that tell the model why its answer was refused."""
    problems = getattr(error, "errors", None)
    if callable(problems):  # pydantic's own message repeats the input and links to its docs.
        reason = "; ".join(": ".join([*map(str, problem["loc"]), problem["msg"]]) for problem in problems())
    else:
        reason = str(error)
    # Asked for JSON, a model whose call was refused would answer, and not call again.
    may_call = turn is not None and turn.tool_choice != "none"
    request = "Try again." if may_call or not is_json else "Answer again with corrected JSON."
    return [
        {"role": "assistant", "content": answer},
        {"role": "user", "content": f"That is wrong: {reason}\n{request}"},
    ]


def in_order(responder: Responder, work: Iterable[Steps[_T]], at_once: int) -> Generator[Job[_T], None, None]:
    """Run jobs, and yield each once it is done, in their order. A finished job's place goes to the next."""
    started: deque[Job[_T]] = deque()
    running: list[Job[_T]] = []
    waiting = iter(work)
    try:
        while True:
            while started and started[0].is_done:
                yield started.popleft()
            running = [job for job in running if not job.is_done]
            if len(running) < at_once and (steps := next(waiting, None)) is not None:
                started.append(responder.submit(steps))
                running.append(started[-1])
            elif running:
                _wait(responder, lambda: any(job.is_done for job in running))  # noqa: B023
            elif not started:
                return
    finally:
        for job in started:
            job.cancel()


def _wait(responder: Responder, is_ready: Callable[[], object]) -> None:
    cancelled = cancellation.get() or threading.Event()
    responder.run_until(lambda: is_ready() or cancelled.is_set())
    if cancelled.is_set():
        raise CancelledError


class Streamed:
    """One job whose text is taken as it comes. Use it in a `with`, so that leaving early stops the job."""

    def __init__(
        self, responder: Responder, work: Callable[[Callable[[str | None], object]], Steps[Any]]
    ) -> None:
        self._responder = responder
        self._pieces: deque[str | None] = deque()
        self.job = responder.submit(work(self._pieces.append))

    def __enter__(self) -> Streamed:
        return self

    def __exit__(self, *_: object) -> None:
        self.job.cancel()

    @property
    def is_over(self) -> bool:
        """Whether the job is done, and all its text has been taken."""
        return self.job.is_done and not self._pieces

    def attempts(self) -> Iterator[Iterator[str]]:
        """The pieces of each attempt's text. Take all of one attempt before the next."""
        while not self.is_over:
            yield self._attempt()

    def _attempt(self) -> Iterator[str]:
        while True:
            _wait(self._responder, lambda: self._pieces or self.job.is_done)
            if not self._pieces or (piece := self._pieces.popleft()) is None:
                return
            yield piece
