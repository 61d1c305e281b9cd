"""The base class of the built-in parts.

A part keeps the arguments that it was made with. From them it compiles its grammar, and it turns
the text that the grammar matched into a value.
"""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from constrained.errors import GrammarError, LimitError
from constrained.formatter.captures.reader import Child
from constrained.formatter.parts.extractor import Extractor, NonterminalExtractor
from constrained.grammar.nodes import Node
from constrained.grammar.queries import Recognizer, symbols_of
from constrained.limits import DEFAULT_LIMITS, Limits
from constrained.vocabulary import Vocabulary

Piece = Extractor | str
"""A part, or literal text."""


@dataclass(frozen=True)
class LinkContext:
    """What a part may need from the format around it. A part that is used alone gets no vocabulary."""

    node_of: Callable[[Piece], Node]
    limits: Limits
    vocabulary: Vocabulary | None = None
    is_native: bool = False
    """Whether the grammar is for the native engine, and will not be written out as rules."""


def fresh_nonterminal(kind: str) -> str:
    """A name that no other builder, copy of a builder or user's text has."""
    return f"__{kind}_{os.urandom(8).hex()}"


def checked_text(text: str, role: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"{role} must be a str, not {type(text).__name__}")
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError as error:
            reason = f"{role} holds a lone surrogate, which UTF-8 cannot spell"
            raise GrammarError(reason, source=text, offset=error.start) from None
    return text


class Part(NonterminalExtractor):
    """A subclass defines `_compile`, and `_value` unless its value is just its text."""

    _default: Node | LimitError | None = None
    _is_leaf = True
    """Whether the part's grammar holds no captures of other parts."""
    _is_transparent = False
    """Whether the part takes the value of the part that matched inside it, if one did."""
    _token_names: Mapping[int, str] = {}
    """The special tokens that stand in the part's text, by these names. Others are left out of it."""

    @abstractmethod
    def _compile(self, limits: Limits) -> Node: ...

    def _link(self, context: LinkContext) -> Node:
        """The part's grammar inside a format."""
        return self._grammar(context.limits)

    def _value(self, text: str) -> Any:
        return text

    def _combined(self, text: str, inner: list[Child]) -> Any:
        """The value, given the parts that matched directly inside this one."""
        try:
            return self._value(text)
        except Exception as error:
            if not any(note.endswith(text) for note in getattr(error, "__notes__", ())):
                error.add_note(f"while reading this part of the output: {text}")
            raise

    def _repeated_names(self) -> list[str]:
        return []

    def _prepare(self) -> Node | LimitError:
        """Compile under the default limits, once. A LimitError is kept: `build` may raise the limit."""
        if self._default is None:
            try:
                self._default = self._compile(DEFAULT_LIMITS)
            except LimitError as error:
                self._default = error
        return self._default

    def _grammar(self, limits: Limits = DEFAULT_LIMITS) -> Node:
        if limits is not DEFAULT_LIMITS and limits != DEFAULT_LIMITS:
            return self._compile(limits)
        prepared = self._prepare()
        if isinstance(prepared, LimitError):
            raise prepared.with_traceback(None)
        return prepared

    def extract(self, input_str: str) -> tuple[str, Any] | None:
        """The rest of the text, and the value of the longest prefix of it that matches."""
        data = input_str.encode()
        ends = Recognizer(self._grammar()).ends(symbols_of(data))
        return (data[ends[-1] :].decode(), self._value(data[: ends[-1]].decode())) if ends else None

    @property
    def kbnf_definition(self) -> str:
        """The part's grammar as KBNF rules."""
        from constrained.printer.kbnf import to_kbnf

        return to_kbnf(self._grammar(), start=self.nonterminal)

    def __getstate__(self) -> dict[str, Any]:
        # The IR can be too deep for pickle, and is compiled again on demand.
        return self.__dict__ | {"_default": None}
