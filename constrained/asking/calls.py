"""`ask`: a chat, a format and a model, put together. It also streams, and has async forms."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, Literal, TypeVar, overload

from constrained.asking.formats import format_of
from constrained.asking.messages import checked_chat, with_instruction
from constrained.asking.turns import Permissions, TurnFormat
from constrained.extraction.answering import Question, Settings, Streamed, answer, in_order
from constrained.extraction.asynchronous import awaited, iterated
from constrained.extraction.hosts import DEFAULT_MODEL, responder_for
from constrained.extraction.local import LocalResponder
from constrained.formatter import FormatterBuilder, Reply
from constrained.generation.scheduler import Steps
from constrained.limits import Limits
from constrained.sampling import Sampler

_T = TypeVar("_T")
_Prompt = str | Iterable[Any]
_Tools = Iterable[Any] | Mapping[str, Any]

_ANSWER_TOKENS = 1024
_OTHER_APIS = {
    "max_completion_tokens": "max_tokens",
    "max_new_tokens": "max_tokens",
    "parallel_tool_calls": "max_calls",
    "reasoning_effort": "max_reasoning",
    "response_format": "the first argument",
    "stop": "a builder's text(until=...)",
    "stream": "ask_stream",
    "system": "a message of the role 'system'",
}
"""What takes the place of an option that callers know from elsewhere."""


@overload
def ask(format: Any, prompt: _Prompt, /, *, tools: _Tools, **options: Any) -> Reply: ...
@overload
def ask(format: type[_T], prompt: _Prompt, /, *, tools: None = None, **options: Any) -> _T: ...
@overload
def ask(format: Any, prompt: _Prompt, /, *, tools: None = None, **options: Any) -> Any: ...
def ask(
    format: Any,
    prompt: _Prompt,
    /,
    *,
    model: Any = DEFAULT_MODEL,
    images: Any = (),
    tools: _Tools | None = None,
    tool_choice: str | Mapping[str, Any] = "auto",
    max_calls: int | None = None,
    max_reasoning: int = 0,
    max_tokens: int | None = None,
    on_limit: Literal["raise", "close"] = "raise",
    retries: int = 0,
    describe_format: bool = True,
    template: Any = None,
    jump_forward: bool = True,
    registry: Any = None,
    limits: Limits | None = None,
    sampler: Sampler | None = None,
    **settings: Any,
) -> Any:
    """A model's answer to a prompt or a chat, in a format. With `tools`, a `Reply` with calls or the answer.

    Args:
        format: A type, a JSON Schema, a compiled regex, the `Path` of a grammar or a schema, a built-in
            grammar's name, or a `FormatterBuilder`. `str` is free text.
        prompt: A text, or OpenAI's messages, which may hold tool calls, their results and images.
        model: As for `extract`.
        images: For the user's last message: Pillow images, or the `Path` or the bytes of each.
        tools: As for `FormatterBuilder.tools`. They are never run. An empty list gives a `Reply` too.
        tool_choice: "auto", "required", "none", a tool's name, or any of OpenAI's forms.
        max_calls: The most calls in the reply.
        max_reasoning: How many characters a reasoning model may think for before it answers.
        max_tokens: How long the whole turn may be; by default, 1,024 more than `max_reasoning`.
        on_limit: What becomes of a longer one: an `IncompleteOutput`, or a valid reply that is cut short.
        retries: How many more times to ask, with the error's message, if a validator refuses the reply.
        describe_format: Whether the prompt gets a list of a type's or a schema's fields.
        template: A chat template in the place of the model's own: its text, its `Path` or a tokenizer.
        jump_forward: Whether text that the format forces is fed to the model in one pass, and not drawn.
        registry: A `referencing.Registry` of the other schemas that `$ref` may name.
        limits: What the format may cost.
        sampler: By default greedy.
        settings: Those of a `Sampler`, such as `temperature` and `seed`, in the place of one.
    """
    options = {name: value for name, value in locals().items() if name in _OPTIONS}
    return Call(format, prompt, options | settings).result()


_OPTIONS: dict[str, Any] = dict(ask.__kwdefaults__ or {})


def ask_stream(format: Any, prompt: _Prompt, /, **options: Any) -> Iterator[Any]:
    """Yield the answer as it grows, not validated, and last what `ask` returns. The options are the same."""
    return Call(format, prompt, options).stream()


@overload
async def ask_async(format: Any, prompt: _Prompt, /, *, tools: _Tools, **options: Any) -> Reply: ...
@overload
async def ask_async(format: type[_T], prompt: _Prompt, /, *, tools: None = None, **options: Any) -> _T: ...
@overload
async def ask_async(format: Any, prompt: _Prompt, /, *, tools: None = None, **options: Any) -> Any: ...
async def ask_async(format: Any, prompt: _Prompt, /, **options: Any) -> Any:
    """`ask`, without blocking the event loop. Calls that overlap share the model's batches."""
    return await awaited(lambda: ask(format, prompt, **options))


def ask_stream_async(format: Any, prompt: _Prompt, /, **options: Any) -> AsyncIterator[Any]:
    """`ask_stream`, for `async for`."""
    return iterated(lambda: ask_stream(format, prompt, **options))


class Call:
    """Checks the arguments of `ask`, and only then loads the model."""

    def __init__(self, given_format: Any, prompt: Any, given: dict[str, Any]) -> None:
        options = _OPTIONS | given
        sampler = _sampler(options["sampler"], {name: given[name] for name in given.keys() - _OPTIONS.keys()})
        format, tools = format_of(given_format, options["registry"]), options["tools"]
        self._gives_reply = tools is not None
        permissions = Permissions(
            list(tools) if isinstance(tools, Iterator) else tools,
            options["tool_choice"] or "auto",
            options["max_calls"],
            options["max_reasoning"],
        )
        turn = permissions.turn(format.builder)
        max_tokens = options["max_tokens"]
        settings = Settings(
            _ANSWER_TOKENS + permissions.max_reasoning if max_tokens is None else max_tokens,
            options["on_limit"],
            options["retries"],
            options["jump_forward"],
            options["limits"],
        )
        chat = checked_chat(prompt, options["images"])
        if options["describe_format"] and format.description:
            if turn.tool_choice == "none":
                chat = with_instruction(chat, format.description, role="user")
            elif turn.tool_choice == "auto":
                chat = with_instruction(
                    chat, f"When you need no more tools: {format.description}", role="system"
                )

        self.responder = responder_for(options["model"])
        question = Question(
            list(chat), FormatterBuilder(), settings, sampler, turn=turn, template=options["template"]
        )
        if isinstance(self.responder, LocalResponder):
            template = self.responder.template_for(question)
            self._format = TurnFormat(format, permissions, template, permissions.max_reasoning)
        elif question.template is None:
            self._format = TurnFormat(format, permissions, None, 0)
        else:
            raise ValueError("a server renders its own chat template, so template= can't be used")
        self.question = replace(question, format=self._format.builder)

    def result(self) -> Any:
        (job,) = in_order(self.responder, [self.steps(self.question)], 1)
        return self._value(job.result())

    def stream(self) -> Iterator[Any]:
        question = replace(self.question, wants_stream=True)
        with Streamed(self.responder, lambda on_text: self.steps(question, on_text)) as streamed:
            for pieces in streamed.attempts():
                for reply in self._format.growing(pieces):
                    if (self._gives_reply or reply.text) and not streamed.is_over:
                        yield self._value(reply)
        yield self._value(streamed.job.result())

    def steps(
        self, question: Question, on_text: Callable[[str | None], object] = lambda _: None
    ) -> Steps[Reply]:
        return answer(self.responder, question, self._format.read, on_text)

    def _value(self, reply: Reply) -> Any:
        return reply if self._gives_reply else reply.answer


def _sampler(sampler: Any, settings: dict[str, Any]) -> Sampler | None:
    settings = {name: value for name, value in settings.items() if value is not None}
    for name in settings:
        if name in _OTHER_APIS or (near := get_close_matches(name, _OPTIONS, 1, cutoff=0.85)):
            raise TypeError(f"there is no option {name!r}; use {_OTHER_APIS.get(name) or near[0]}")
    if not isinstance(sampler, Sampler | None):
        raise TypeError(f"sampler must be a Sampler, not a {type(sampler).__name__}")
    if sampler is not None and settings:
        raise TypeError(
            f"{min(settings)} can't be given with a sampler; use sampler.clone({min(settings)}=...)"
        )
    return Sampler(**settings) if settings else sampler
