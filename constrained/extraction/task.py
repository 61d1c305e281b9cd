"""`extract`: a prompt, a format and the loop, put together so that the values come out right."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, TypeVar, Unpack, overload

from constrained.errors import ConstrainedError, IncompleteOutput, LimitError
from constrained.extraction.fields import Outline
from constrained.extraction.formats import CAPTURE, AnswerFormat, Field
from constrained.extraction.hosts import DEFAULT_MODEL, text_model
from constrained.extraction.partial import partial_values
from constrained.extraction.prompt import Prompt, Template, checked_texts, correction, require_content
from constrained.formatter import Formatter
from constrained.generation import Message, Request, Result, TextModel, generate, stream
from constrained.generation.model import output_room
from constrained.generation.request import require_count
from constrained.limits import Limits
from constrained.sampling import Sampler

_T = TypeVar("_T")
_RETRY_TEMPERATURE = 0.7


class _ExtractOptions(TypedDict, total=False):
    model: Any
    examples: Iterable[tuple[str, Any]]
    instructions: str | None
    prompt: Template | None
    quote: str | Iterable[Field]
    sampler: Sampler | None
    max_tokens: int
    on_limit: Literal["raise", "close"]
    retries: int
    batch_size: int
    jump_forward: bool
    registry: Any
    limits: Limits | None


@overload
def extract(schema: type[_T], texts: str, /, **options: Unpack[_ExtractOptions]) -> _T: ...  # type: ignore[overload-overlap]
@overload
def extract(schema: type[_T], texts: Iterable[str], /, **options: Unpack[_ExtractOptions]) -> list[_T]: ...
@overload
def extract(schema: Any, texts: str | Iterable[str], /, **options: Unpack[_ExtractOptions]) -> Any: ...
def extract(schema: Any, texts: str | Iterable[str], /, **options: Unpack[_ExtractOptions]) -> Any:
    """Turn a text into a validated object, or a list of texts into a list of them.

    `schema` is any type that pydantic takes, a JSON Schema, or the `Path` of one. The options are those
    of `ExtractionTask`. Output that is cut off raises `IncompleteOutput`, unless `on_limit="close"`.
    """
    return ExtractionTask(schema, **options)(texts)


def extract_stream(schema: Any, text: str, /, **options: Unpack[_ExtractOptions]) -> Iterator[Any]:
    """Yield the object as it grows, as plain data that is not validated, and last the validated one."""
    return ExtractionTask(schema, **options).stream(text)


@dataclass
class Attempt:
    """One text, on its way to a value or an error."""

    text: str
    chat: list[Message]
    sampler: Sampler | None
    number: int = 0
    value: Any = None
    error: Exception | None = None
    is_settled: bool = False
    was_closed: bool = False
    """Whether the token budget may have cut the value short."""


class ExtractionTask:
    """One schema with its prompt and model, to be called on many texts. It pickles if its arguments do.

    Args:
        schema: Any type that pydantic takes, a JSON Schema, or the `Path` of one.
        model: A name or folder for transformers, which is loaded at the first call; a loaded model,
            `(model, tokenizer)` pair or pipeline of transformers; an RWKV pipeline; or any `TextModel`.
        examples: Pairs of a text and its answer. They come before each text as turns of the chat.
        instructions: More for the model to read before each text.
        prompt: Replaces the wording: a text with `{text}` and perhaps `{fields}`, or a function of the text.
        quote: String fields, such as `"items.sku"`, that must stand verbatim in the text. Each is a `Quote`.
        sampler: By default greedy, with no penalty, since a penalty corrupts what the model copies.
        max_tokens: How long an answer may be.
        on_limit: What becomes of a longer one: an `IncompleteOutput`, or a valid value that is cut short.
        retries: How many more times to ask, with the error's message, if a validator refuses the answer.
        batch_size: How many texts the model reads at once.
        jump_forward: Whether keys and punctuation are fed to the model in one pass, and not drawn.
        registry: A `referencing.Registry` of the other schemas that `$ref` may name.
        limits: What the format may cost.
    """

    def __init__(
        self,
        schema: Any,
        /,
        *,
        model: Any = DEFAULT_MODEL,
        examples: Iterable[tuple[str, Any]] = (),
        instructions: str | None = None,
        prompt: Template | None = None,
        quote: str | Iterable[Field] = (),
        sampler: Sampler | None = None,
        max_tokens: int = 512,
        on_limit: Literal["raise", "close"] = "raise",
        retries: int = 0,
        batch_size: int = 8,
        jump_forward: bool = True,
        registry: Any = None,
        limits: Limits | None = None,
    ) -> None:
        require_count("max_tokens", max_tokens, least=1)
        require_count("retries", retries, least=0)
        require_count("batch_size", batch_size, least=1)
        if not isinstance(sampler, Sampler | None):
            raise TypeError(f"sampler must be a Sampler, not a {type(sampler).__name__}")
        if on_limit not in ("raise", "close"):
            raise ValueError(f"on_limit must be 'raise' or 'close', not {on_limit!r}")
        self._format = AnswerFormat(schema, registry, quote)
        self._prompt = Prompt(Outline(self._format.json_schema), examples, instructions, prompt)
        self._model = model
        self._sampler = sampler
        self._max_tokens = max_tokens
        # "raise" needs no token budget, which would only turn some answers that fit into cut-short ones.
        self._budget = max_tokens if on_limit == "close" else None
        self._retries = retries
        self._batch_size = batch_size
        self._jump_forward = jump_forward
        self._limits = limits
        self._loaded: tuple[TextModel, Formatter] | None = None

    def __call__(self, texts: str | Iterable[str], /, *, return_errors: bool = False) -> Any:
        """The object for a text, or a list of them for a list of texts.

        With `return_errors`, a text that fails gives its exception in place of an object, and the rest go on.
        """
        values = []
        for number, attempt in enumerate(self._settled(checked_texts(texts))):
            if attempt.error is not None and not return_errors:
                if not isinstance(texts, str):
                    attempt.error.add_note(f"in text {number}")
                raise attempt.error
            values.append(attempt.value if attempt.error is None else attempt.error)
        return values[0] if isinstance(texts, str) else values

    def stream(self, text: str, /) -> Iterator[Any]:
        """Yield the object as it grows, as plain data, and last the validated one. A retry starts anew."""
        if not isinstance(text, str):
            raise TypeError(f"a stream is for one text, not for a {type(text).__name__}")
        attempt = self._first_attempt(text, 0)
        while not attempt.is_settled:
            yield from partial_values(self._pieces(attempt))
        if attempt.error is not None:
            raise attempt.error
        yield attempt.value

    def messages(self, text: str, /) -> list[Message]:
        """The chat that the model gets for a text."""
        return self._prompt.chat(text)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_loaded": None}

    def _load(self) -> tuple[TextModel, Formatter]:
        if self._loaded is None:
            model = text_model(self._model)
            builder = self._format.unquoted
            self._loaded = (
                model,
                builder.build(model.vocabulary, max_tokens=self._budget, limits=self._limits),
            )
        return self._loaded

    def _settled(self, texts: list[str]) -> Iterator[Attempt]:
        for start in range(0, len(texts), self._batch_size):
            batch = enumerate(texts[start : start + self._batch_size], start)
            attempts = [self._first_attempt(text, number) for number, text in batch]
            while pending := [attempt for attempt in attempts if not attempt.is_settled]:
                self._run(pending)
            yield from attempts

    def _first_attempt(self, text: str, number: int) -> Attempt:
        try:
            require_content(text)
        except ValueError as error:
            return Attempt(text, [], None, error=error, is_settled=True)
        return Attempt(text, self.messages(text), self._sampler and self._sampler.row(number))

    def _request(self, attempt: Attempt) -> Request:
        prompt = self._load()[0].encode_chat(attempt.chat)
        return Request(
            prompt,
            formatter=self._formatter(attempt.text, len(prompt)),
            sampler=attempt.sampler,
            max_tokens=self._max_tokens,
            jump_forward=self._jump_forward,
        )

    def _formatter(self, text: str, prompt_length: int) -> Formatter:
        model, shared = self._load()
        budget, room = self._budget, output_room(model, prompt_length)
        if budget is not None and room is not None:
            budget = min(budget, room)
        if budget == self._budget and not self._format.quoted:
            return shared.clone()
        try:
            return self._format.builder(text).build(model.vocabulary, max_tokens=budget, limits=self._limits)
        except LimitError as error:
            if error.limit != "max_tokens" or budget == self._budget:
                raise
            raise ValueError(
                f"the prompt has {prompt_length} tokens, which leaves too little room for an answer "
                f"in the model's context of {model.context_length}"
            ) from None

    def _run(self, attempts: list[Attempt]) -> None:
        model, _ = self._load()
        try:
            requests = [self._request(attempt) for attempt in attempts]
            results = generate(model, requests)
        except (ConstrainedError, ValueError) as error:
            # One text, such as one too long for the model, must not take the others with it.
            if len(attempts) == 1:
                attempts[0].error, attempts[0].is_settled = error, True
            else:
                for attempt in attempts:
                    self._run([attempt])
            return
        for attempt, request, result in zip(attempts, requests, results, strict=True):
            self._record_result(attempt, request, result)

    def _pieces(self, attempt: Attempt) -> Iterator[str]:
        request = self._request(attempt)
        for chunk in stream(self._load()[0], request):
            if chunk.result is not None:
                self._record_result(attempt, request, chunk.result)
            if chunk.result is None or attempt.error is not None:
                yield chunk.text

    def _record_result(self, attempt: Attempt, request: Request, result: Result) -> None:
        """Give an attempt its value or error, or set it up for a retry."""
        assert request.formatter is not None
        attempt.error, attempt.is_settled = None, True
        if not request.formatter.is_completed():
            attempt.error = IncompleteOutput(self._why_incomplete(result), text=result.text)
            return
        try:
            attempt.value = request.formatter.captures[CAPTURE]
            attempt.was_closed = request.formatter.budget_forced
        except Exception as error:  # A validator may raise anything.
            attempt.error = error
            if attempt.number < self._retries:
                attempt.number, attempt.is_settled = attempt.number + 1, False
                attempt.chat = [*attempt.chat, *correction(result.text, error)]
                if self._sampler is None:  # Greedy, a small model would just repeat itself.
                    attempt.sampler = Sampler(temperature=_RETRY_TEMPERATURE, seed=attempt.number)

    def _why_incomplete(self, result: Result) -> str:
        if result.finish_reason != "length":
            cause = f"a {result.finish_reason.replace('_', ' ')} of the sampler"
        elif len(result.tokens) < self._max_tokens:
            cause = "the end of the model's context; shorten the text"
        else:
            cause = f"max_tokens={self._max_tokens}"
        return f"the answer was cut off after {result.text[-60:]!r} by {cause}"
