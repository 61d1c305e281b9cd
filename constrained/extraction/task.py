"""`extract`: a prompt, a format and the loop, put together so that the values come out right."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, TypeVar, Unpack, overload

from constrained.extraction.answering import (
    Question,
    Responder,
    Settings,
    Streamed,
    answer,
    captured_value,
    in_order,
)
from constrained.extraction.fields import Outline
from constrained.extraction.formats import AnswerFormat, Field
from constrained.extraction.hosts import DEFAULT_MODEL, responder_for
from constrained.extraction.partial import partial_values
from constrained.extraction.prompt import Prompt, Template, checked_texts, require_content
from constrained.generation import Message
from constrained.generation.request import require_count
from constrained.generation.scheduler import Steps
from constrained.limits import Limits
from constrained.sampling import Sampler

_T = TypeVar("_T")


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
    value: Any = None
    error: Exception | None = None
    was_closed: bool = False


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
        self._settings = Settings(max_tokens, on_limit, retries, jump_forward, limits)
        require_count("batch_size", batch_size, least=1)
        if not isinstance(sampler, Sampler | None):
            raise TypeError(f"sampler must be a Sampler, not a {type(sampler).__name__}")
        self._format = AnswerFormat(schema, registry, quote)
        self._prompt = Prompt(Outline(self._format.json_schema), examples, instructions, prompt)
        self._model = model
        self._sampler = sampler
        self._batch_size = batch_size
        self._loaded: Responder | None = None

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
        with Streamed(self._responder(), lambda on_text: self._read(text, 0, on_text)) as streamed:
            for pieces in streamed.attempts():
                yield from (value for value in partial_values(pieces) if not streamed.is_over)
        yield streamed.job.result().value

    def messages(self, text: str, /) -> list[Message]:
        """The chat that the model gets for a text."""
        return self._prompt.chat(text)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_loaded": None}

    def _responder(self) -> Responder:
        if self._loaded is None:
            self._loaded = responder_for(self._model)
        return self._loaded

    def _settled(self, texts: list[str]) -> Iterator[Attempt]:
        work = (self._read(text, number, lambda _: None) for number, text in enumerate(texts))
        for job in in_order(self._responder(), work, self._batch_size) if texts else ():
            try:
                yield job.result()
            except Exception as error:
                if getattr(error, "limit", None) == "max_tokens":
                    raise
                yield Attempt(error=error)

    def _read(self, text: str, number: int, on_text: Callable[[str | None], object]) -> Steps[Attempt]:
        require_content(text)
        sampler = self._sampler and self._sampler.row(number)
        question = Question(self.messages(text), self._format.builder(text), self._settings, sampler, text)
        return (
            yield from answer(
                self._responder(),
                question,
                lambda reply: Attempt(captured_value(reply), None, reply.closed_from is not None),
                on_text,
            )
        )
