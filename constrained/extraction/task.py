"""`extract`: a prompt, a format and the loop, put together so that the values come out right."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from typing import Any, Generic, Literal, TypedDict, TypeVar, Unpack, overload

from constrained.errors import ServerError
from constrained.extraction.answering import Settings, Streamed
from constrained.extraction.asynchronous import awaited, iterated
from constrained.extraction.calibration import Calibration, calibration_for
from constrained.extraction.details import Details, details_of
from constrained.extraction.documents import Document, Splitter, read_documents
from constrained.extraction.dropping import without_doubtful
from constrained.extraction.examples import Examples
from constrained.extraction.fields import Outline
from constrained.extraction.formats import AnswerFormat, Field
from constrained.extraction.hosts import DEFAULT_MODEL, responder_for
from constrained.extraction.images import Picture, image_parts, is_image
from constrained.extraction.partial import partial_values
from constrained.extraction.progress import progress_bar
from constrained.extraction.prompt import Prompt, Template, checked_texts
from constrained.extraction.reader import Brief, Reader
from constrained.extraction.tree import Value
from constrained.generation import Message
from constrained.generation.request import require_count
from constrained.limits import Limits
from constrained.sampling import Sampler

_T = TypeVar("_T")
_V = TypeVar("_V")
_Text = str | Picture
_Partial = dict[str, Any] | list[Any]


class _ExtractOptions(TypedDict, total=False):
    model: Any
    examples: Iterable[tuple[str, Any]]
    instructions: str | None
    prompt: Template | None
    images: Any
    quote: str | Iterable[Field]
    sampler: Sampler | None
    max_tokens: int
    on_limit: Literal["raise", "close"]
    retries: int
    batch_size: int
    jump_forward: bool
    registry: Any
    limits: Limits | None
    min_confidence: float
    chunk_tokens: int | None
    progress: bool


@overload
def extract(  # type: ignore[overload-overlap]
    schema: type[_T], texts: _Text, /, *, details: Literal[True], **options: Unpack[_ExtractOptions]
) -> Details[_T]: ...
@overload
def extract(
    schema: type[_T], texts: Iterable[_Text], /, *, details: Literal[True], **options: Unpack[_ExtractOptions]
) -> list[Details[_T]]: ...
@overload
def extract(  # type: ignore[overload-overlap]
    schema: type[_T], texts: _Text, /, *, details: Literal[False] = ..., **options: Unpack[_ExtractOptions]
) -> _T: ...
@overload
def extract(
    schema: type[_T],
    texts: Iterable[_Text],
    /,
    *,
    details: Literal[False] = ...,
    **options: Unpack[_ExtractOptions],
) -> list[_T]: ...
@overload
def extract(
    schema: Any, texts: _Text | Iterable[_Text], /, *, details: bool = ..., **options: Unpack[_ExtractOptions]
) -> Any: ...
def extract(
    schema: Any,
    texts: _Text | Iterable[_Text],
    /,
    *,
    details: bool = False,
    **options: Unpack[_ExtractOptions],
) -> Any:
    """Turn a text into a validated object, or a list of texts into a list of them.

    A Pillow image, or the `Path` of an image, may take the place of a text.
    `schema` is any type that pydantic takes, a JSON Schema, or the `Path` of one. The options are those
    of `ExtractionTask`. Output that is cut off raises `IncompleteOutput`, unless `on_limit="close"`.
    """
    return ExtractionTask(schema, details=details, **options)(texts)


@overload
def extract_stream(
    schema: type[_T], text: _Text, /, *, details: Literal[True], **options: Unpack[_ExtractOptions]
) -> Iterator[Details[_T] | _Partial]: ...
@overload
def extract_stream(
    schema: type[_T], text: _Text, /, *, details: Literal[False] = ..., **options: Unpack[_ExtractOptions]
) -> Iterator[_T | _Partial]: ...
@overload
def extract_stream(
    schema: Any, text: _Text, /, *, details: bool = ..., **options: Unpack[_ExtractOptions]
) -> Iterator[Any]: ...
def extract_stream(
    schema: Any, text: _Text, /, *, details: bool = False, **options: Unpack[_ExtractOptions]
) -> Iterator[Any]:
    """Yield the object as it grows, as plain data that is not validated, and last the validated one."""
    return ExtractionTask(schema, details=details, **options).stream(text)


@overload
async def extract_async(  # type: ignore[overload-overlap]
    schema: type[_T], texts: _Text, /, *, details: Literal[False] = ..., **options: Unpack[_ExtractOptions]
) -> _T: ...
@overload
async def extract_async(
    schema: type[_T],
    texts: Iterable[_Text],
    /,
    *,
    details: Literal[False] = ...,
    **options: Unpack[_ExtractOptions],
) -> list[_T]: ...
@overload
async def extract_async(
    schema: Any, texts: _Text | Iterable[_Text], /, *, details: bool = ..., **options: Unpack[_ExtractOptions]
) -> Any: ...
async def extract_async(
    schema: Any,
    texts: _Text | Iterable[_Text],
    /,
    *,
    details: bool = False,
    **options: Unpack[_ExtractOptions],
) -> Any:
    """`extract`, without blocking the event loop. Calls that overlap share the model's batches."""
    return await awaited(lambda: extract(schema, texts, details=details, **options))


def extract_stream_async(
    schema: Any, text: _Text, /, *, details: bool = False, **options: Unpack[_ExtractOptions]
) -> AsyncIterator[Any]:
    """`extract_stream`, for `async for`."""
    return iterated(lambda: extract_stream(schema, text, details=details, **options))


class ExtractionTask(Generic[_T]):
    """One schema with its prompt and model, to be called on many texts. It pickles if its arguments do.

    Args:
        schema: Any type that pydantic takes, a JSON Schema, or the `Path` of one.
        model: A name, a folder or a GGUF file, which is loaded at the first call; a loaded model of
            transformers, llama-cpp-python, MLX or RWKV; any `TextModel`; or `(OpenAI(...), "name")`.
        examples: Pairs of a text and its answer. The prompt has the ten that are most like each text.
        instructions: More for the model to read before each text.
        prompt: Replaces the wording: a text with `{text}` and perhaps `{fields}`, or a function of the text.
        images: Shown with each text, which may then be empty: Pillow images, `Path`s or files' bytes.
        quote: Fields, such as `"items.sku"`, that must stand in the text: strings, numbers, dates and times.
        sampler: By default greedy, with no penalty, since a penalty corrupts what the model copies.
        max_tokens: How long an answer may be.
        on_limit: What becomes of a longer one: an `IncompleteOutput`, or a valid value that is cut short.
        retries: How many more times to ask, with the error's message, if a validator refuses the answer.
        batch_size: How many texts the model reads at once.
        jump_forward: Whether keys and punctuation are fed to the model in one pass, and not drawn.
        registry: A `referencing.Registry` of the other schemas that `$ref` may name.
        limits: What the format may cost.
        details: Whether each value comes as `Details`, with a confidence and a place for each field.
        min_confidence: Optional values with a lower confidence, from 0 to 1, are left out.
        chunk_tokens: A longer text is read in overlapping pieces, as one beyond the model's context is.
        progress: Whether long work shows a progress bar, if standard error is a terminal.
    """

    @overload
    def __init__(
        self: ExtractionTask[Details[_V]],
        schema: type[_V],
        /,
        *,
        details: Literal[True],
        **options: Unpack[_ExtractOptions],
    ) -> None: ...
    @overload
    def __init__(
        self: ExtractionTask[_V],
        schema: type[_V],
        /,
        *,
        details: Literal[False] = ...,
        **options: Unpack[_ExtractOptions],
    ) -> None: ...
    @overload
    def __init__(
        self: ExtractionTask[Any], schema: Any, /, *, details: bool = ..., **options: Unpack[_ExtractOptions]
    ) -> None: ...
    def __init__(
        self,
        schema: Any,
        /,
        *,
        model: Any = DEFAULT_MODEL,
        examples: Iterable[tuple[str, Any]] = (),
        instructions: str | None = None,
        prompt: Template | None = None,
        images: Any = (),
        quote: str | Iterable[Field] = (),
        sampler: Sampler | None = None,
        max_tokens: int = 512,
        on_limit: Literal["raise", "close"] = "raise",
        retries: int = 0,
        batch_size: int = 8,
        jump_forward: bool = True,
        registry: Any = None,
        limits: Limits | None = None,
        details: bool = False,
        min_confidence: float = 0.0,
        chunk_tokens: int | None = None,
        progress: bool = True,
    ) -> None:
        settings = Settings(max_tokens, on_limit, retries, jump_forward, limits)
        require_count("batch_size", batch_size, least=1)
        if chunk_tokens is not None:
            require_count("chunk_tokens", chunk_tokens, least=1)
        if not isinstance(sampler, Sampler | None):
            raise TypeError(f"sampler must be a Sampler, not a {type(sampler).__name__}")
        if not (isinstance(min_confidence, int | float) and 0 <= min_confidence <= 1):
            raise ValueError(f"min_confidence must be a number from 0 to 1, not {min_confidence!r}")
        format = AnswerFormat(schema, registry, quote, limits)
        wording = Prompt(Outline(format.json_schema), instructions, prompt)
        needs_confidence = details or min_confidence > 0
        self._brief = Brief(
            format, wording, Examples.checked(examples, format.view), settings, sampler, needs_confidence
        )
        self._model = model
        self._images = image_parts(images)
        self._batch_size = batch_size
        self._gives_details = details
        self._min_confidence = min_confidence
        self._chunk_tokens = chunk_tokens
        self._shows_progress = progress

    @overload
    def __call__(self, texts: _Text, /, *, return_errors: Literal[False] = ...) -> _T: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, texts: Iterable[_Text], /, *, return_errors: Literal[False] = ...) -> list[_T]: ...
    @overload
    def __call__(self, texts: _Text, /, *, return_errors: bool) -> _T | Exception: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, texts: Iterable[_Text], /, *, return_errors: bool) -> list[_T | Exception]: ...
    def __call__(self, texts: _Text | Iterable[_Text], /, *, return_errors: bool = False) -> Any:
        """The object for a text, or a list of them for a list of texts.

        With `return_errors`, a text that fails gives its exception in place of an object, and the rest go on.
        """
        listed, values = checked_texts(texts, takes_images=True), list[Any]()
        is_one = isinstance(texts, str) or is_image(texts)
        with (
            progress_bar(len(listed), is_wanted=self._shows_progress) as advance,
            closing(self._outcomes(listed, advance)) as outcomes,
        ):
            for outcome in outcomes:
                if isinstance(outcome, Exception) and not return_errors:
                    if not is_one:
                        outcome.add_note(f"in text {len(values)}")
                    raise outcome
                values.append(outcome if isinstance(outcome, Exception) else self._result(outcome))
        return values[0] if is_one else values

    def stream(self, text: _Text, /) -> Iterator[_T | _Partial]:
        """Yield the object as it grows, as plain data, and last the validated one. A retry starts anew."""
        if not (isinstance(text, str) or is_image(text)):
            raise TypeError(f"a stream is for one text, not for a {type(text).__name__}")
        document, reader = self._splitter.split(text), self._reader
        if not document.is_whole:
            tree = yield from document.growing(reader, self._batch_size)
        else:
            with Streamed(
                reader.responder,
                lambda on_text: reader.read(document.source, 0, images=document.images, on_text=on_text),
            ) as streamed:
                for pieces in streamed.attempts():
                    yield from (value for value in partial_values(pieces) if not streamed.is_over)
            tree = streamed.job.result()
        yield self._result(self._finished(tree, document))

    async def call_async(self, texts: _Text | Iterable[_Text], /, *, return_errors: bool = False) -> Any:
        """A call of the task, without blocking the event loop."""
        return await awaited(lambda: self(texts, return_errors=return_errors))

    def stream_async(self, text: _Text, /) -> AsyncIterator[_T | _Partial]:
        """`stream`, for `async for`."""
        return iterated(lambda: self.stream(text))

    def messages(self, text: str, /) -> list[Message]:
        """The chat that the model gets for a text."""
        return self._brief.chat(text)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name not in ("_reader", "_splitter")}

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self._brief, responder_for(self._model))

    @cached_property
    def _splitter(self) -> Splitter:
        return Splitter(self._reader, self._chunk_tokens, self._images)

    @cached_property
    def _calibration(self) -> Calibration:
        return calibration_for(self._reader, self._batch_size)

    def _outcomes(
        self, texts: Sequence[_Text], advance: Callable[[float], object], calibrates: bool = False
    ) -> Generator[Details[Any] | Exception, None, None]:
        """An error that any other text would meet too is raised.

        With `calibrates`, any confidences are calibrated though the task does not need them.
        """
        if not texts:
            return
        with closing(read_documents(texts, self._splitter, self._batch_size, advance)) as results:
            for result in results:
                try:
                    if isinstance(result, Exception):
                        raise result
                    outcome: Details[Any] | Exception = self._finished(
                        *result, calibrates and self._reader.local is not None
                    )
                except Exception as error:  # A validator may raise anything.
                    if isinstance(error, ServerError) or getattr(error, "limit", None) == "max_tokens":
                        raise
                    outcome = error
                yield outcome

    def _finished(self, tree: Value, document: Document, calibrates: bool = False) -> Details[Any]:
        if (calibrates or self._brief.needs_confidence) and not document.images:
            self._calibration.apply(tree)
        tree = without_doubtful(tree, self._min_confidence, self._brief.format)
        return details_of(self._brief.format.value(tree, document.source), tree)

    def _result(self, details: Details[Any]) -> Any:
        return details if self._gives_details else details.value
