"""A format for the completions of llama-cpp-python. For our own loop, see `llama_cpp_model`.

The host calls a logits processor from C, prints any error and goes on without the mask. So the
processor keeps its error, ends the output, and raises the error at the end of a `with` block, or
else from `captures`.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Mapping
from types import TracebackType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from constrained.errors import IncompleteOutput
from constrained.formatter import Formatter, FormatterBuilder
from constrained.integrations.support.extras import needs_extra
from constrained.integrations.support.rows import FormatPosition, mask_rows
from constrained.integrations.support.vocabularies import cached_vocabulary
from constrained.vocabulary import Vocabulary
from constrained.vocabulary.queries import token_of

with needs_extra("llama-cpp"):
    import llama_cpp

__all__ = ["FormatterLogitsProcessor", "create_engine_vocabulary", "create_formatter_logits_processor"]


def create_engine_vocabulary(llama: Any) -> Vocabulary:
    """The vocabulary of a `Llama`, with every token that ends its generation as an end token."""
    return cached_vocabulary(llama, None, lambda: _read_vocabulary(llama))


def create_formatter_logits_processor(
    llama: Any, formatter_builder: FormatterBuilder, *, max_tokens: int | None = None
) -> FormatterLogitsProcessor:
    """A processor for one completion at a time. `max_tokens` is a budget within which each is whole."""
    formatter = formatter_builder.build(create_engine_vocabulary(llama), max_tokens=max_tokens)
    return FormatterLogitsProcessor(llama, formatter)


class FormatterLogitsProcessor:
    """Each completion runs in a `with` block of its own, which gives the list that the host takes.

    Outside of one, an error waits for `captures`, and a prompt that extends the last output by one
    token passes for its next step.
    """

    def __init__(self, llama: Any, formatter: Formatter) -> None:
        if llama.draft_model is not None:
            raise ValueError(
                "with a draft_model, llama-cpp-python hides which token is being drawn; leave it out"
            )
        if formatter.vocabulary is not create_engine_vocabulary(llama):
            raise ValueError("build the formatter on create_engine_vocabulary(llama)")
        self._llama = llama
        self._end_token: int = llama.token_eos()
        self._start = self._row = FormatPosition.start(formatter.clone(), [self._end_token])
        self._drawn: list[int] = []
        """The tokens of the latest completion, but for its last, which the host never shows."""
        self._seen: NDArray[np.intc] | None = None
        self._error: BaseException | None = None

    def __enter__(self) -> Any:
        self._seen, self._error = None, None
        return _Processors([self])

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._raise_kept_error()
        if self._seen is None and error is None:
            raise ValueError(
                "the processor was never called, so the output is not constrained; "
                "pass it as logits_processor, and read a stream inside the with block"
            )

    def captures(self, result: Mapping[str, Any] | str) -> dict[str, Any]:
        """The captures of the latest completion or chat completion; `IncompleteOutput` if it was cut off."""
        formatter = self.replay(result)
        if _choice(result).get("finish_reason") == "length" and not formatter.is_completed():
            raise IncompleteOutput("the output was cut off; raise max_tokens or n_ctx", text=formatter.text)
        formatter.finish()
        return formatter.captures

    def replay(self, result: Mapping[str, Any] | str) -> Formatter:
        """A formatter that has read the latest completion. It is completed unless that was cut off.

        The text of a stream will do too, but it does not tell an end from a cut where both could be.
        """
        self._raise_kept_error()
        choice, formatter = _choice(result), self._start.formatter.clone()
        _read_text(
            formatter, choice["message"]["content"] if "message" in choice else choice["text"], self._drawn
        )
        if choice.get("finish_reason") != "length" and formatter.can_stop():
            formatter.finish()
        return formatter

    def __iter__(self) -> Iterator[FormatterLogitsProcessor]:
        """Lets the processor stand in for a list; the host would swallow the TypeError otherwise."""
        yield self

    def __call__(self, input_ids: NDArray[np.intc], scores: NDArray[np.float32]) -> NDArray[np.float32]:
        """The masked scores. After an error they allow only the end token."""
        if self._error is None:
            try:
                return self._masked(input_ids, scores)
            except BaseException as error:  # Ctrl-C too.
                self._error = error
        ending = np.full(len(scores), -np.inf, dtype=np.float32)
        ending[self._end_token] = 0.0
        return ending

    def _raise_kept_error(self) -> None:
        error, self._error = self._error, None
        if error is not None:
            self._seen = None
            raise error

    def _masked(self, input_ids: NDArray[np.intc], scores: NDArray[np.float32]) -> NDArray[np.float32]:
        if self._seen is None or not np.array_equal(input_ids[:-1], self._seen):
            self._row, self._drawn = self._start, []
        else:
            self._drawn.append(int(input_ids[-1]))
            self._row = self._row.after(self._drawn[-1:])
            if self._row.is_broken:
                raise ValueError(
                    f"token {input_ids[-1]} was drawn against the mask; is another grammar in force?"
                )
        self._seen = input_ids.copy()
        masked = np.array([scores])
        mask_rows(masked, [self._row], self._model_logits)
        row: NDArray[np.float32] = masked[0]
        return row

    def _model_logits(self) -> NDArray[np.float32] | None:
        """The logits before `logit_bias` and other processors, which work on a copy."""
        logits = llama_cpp.llama_get_logits_ith(self._llama.ctx, -1)
        return np.ctypeslib.as_array(logits, (1, self._llama.n_vocab())) if logits else None


class _Processors(list[Any]):
    def extend(self, others: Any) -> Any:
        """To add `logit_bias`, the host takes this method's result for the list, and None would drop it."""
        return _Processors([*others, *self])


def _choice(result: Mapping[str, Any] | str) -> Any:
    return {"text": result} if isinstance(result, str) else result["choices"][0]


def _read_text(formatter: Formatter, text: str, drawn: list[int]) -> None:
    """Read by tokens where they are known: special ones leave no text, and a budget counts them all."""
    data, position, tokens = text.encode(), 0, formatter.vocabulary.tokens
    for token in drawn:
        piece = tokens.get(token, b"")
        if not data.startswith(piece, position):  # The host has taken off a stop string or half a character.
            break
        formatter.accept_token(token)
        position += len(piece)
    rest = data[position:]
    if (last := token_of(formatter.vocabulary, rest)) is not None:
        formatter.accept_token(last)
    else:
        formatter.accept_bytes(rest)


def _read_vocabulary(llama: Any) -> Vocabulary:
    vocab, size, buffer = llama._model.vocab, llama.n_vocab(), ctypes.create_string_buffer(256)

    def piece(token: int, *, special: bool) -> bytes:
        nonlocal buffer
        while (length := llama_cpp.llama_token_to_piece(vocab, token, buffer, len(buffer), 0, special)) < 0:
            buffer = ctypes.create_string_buffer(-length)
        return ctypes.string_at(buffer, length)

    tokens = [piece(token, special=False) for token in range(size)]
    names = {piece(token, special=True): token for token, data in enumerate(tokens) if not data}
    for token, data in enumerate(tokens):
        # The host garbles tokens that overflow its buffer; shorter ones can spell the same text.
        if len(data) > 32 and llama.detokenize([token]) != data:
            tokens[token] = b""
    return Vocabulary(
        tokens,
        eos_token_ids=[token for token in range(size) if llama_cpp.llama_vocab_is_eog(vocab, token)],
        special_tokens={name.decode(errors="replace"): token for name, token in names.items() if name},
    )
