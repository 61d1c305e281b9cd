"""The parts that hold no others: literals, regexes, free text, substrings, grammars and JSON."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from constrained.errors import GrammarError, SchemaError
from constrained.formatter.parts.part import LinkContext, Part, checked_text, fresh_nonterminal
from constrained.frontends.grammar_file import GrammarSource
from constrained.frontends.json_schema import compile_schema, read_output, read_schema
from constrained.frontends.regex import match_span, parse_regex
from constrained.grammar import nodes
from constrained.grammar.nodes import Node
from constrained.limits import Limits

_WHOLE_TEXT = re.compile(".*", re.DOTALL)
_INLINE_FLAGS = {"a": re.ASCII, "i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}
_LINE_CHAR = nodes.Chars(((0, 9), (11, 0xD7FF), (0xE000, 0x10FFFF)))
_SOME_TEXT = nodes.Repeat(nodes.ANY_CHAR, 1, None)


class LiteralExtractor(Part):
    """Exactly this text."""

    def __init__(self, literal: str) -> None:
        super().__init__(fresh_nonterminal("literal"))
        self._literal = checked_text(literal, "a literal")

    def _compile(self, limits: Limits) -> Node:
        return nodes.Text(self._literal)


def _pattern_text(pattern: str | re.Pattern[str]) -> str:
    if not isinstance(pattern, re.Pattern):
        return checked_text(pattern, "a regex")
    flags = "".join(letter for letter, flag in _INLINE_FLAGS.items() if pattern.flags & flag)
    return (f"(?{flags})" if flags else "") + checked_text(pattern.pattern, "a regex")


class RegexPart(Part):
    def __init__(self, pattern: str | re.Pattern[str], capture_name: str | None) -> None:
        super().__init__(fresh_nonterminal("regex"), capture_name)
        self._pattern = _pattern_text(pattern)

    def _compile(self, limits: Limits) -> Node:
        return parse_regex(self._pattern, limits=limits)

    def _value(self, text: str) -> Any:
        return match_span(self._pattern, text)


class ComplementPart(Part):
    def __init__(self, pattern: str | re.Pattern[str], capture_name: str | None) -> None:
        super().__init__(fresh_nonterminal("regex_complement"), capture_name)
        self._pattern = _pattern_text(pattern)

    def _compile(self, limits: Limits) -> Node:
        holds_a_match = parse_regex(self._pattern, search=True, limits=limits)
        return nodes.Terminal(nodes.Intersection((_SOME_TEXT, nodes.Complement(holds_a_match))))


class FreeTextPart(Part):
    def __init__(self, stops: Iterable[str], capture_name: str | None) -> None:
        super().__init__(fresh_nonterminal("str"), capture_name)
        self._stops = [checked_text(stop, "a stop") for stop in stops]
        if "" in self._stops:
            raise GrammarError("a stop cannot be empty: the text would end before it began")

    def _compile(self, limits: Limits) -> Node:
        if not self._stops:
            return nodes.Terminal(nodes.Repeat(_LINE_CHAR, 0, None))
        stop = nodes.choice(map(nodes.Text, self._stops))
        return nodes.Terminal(nodes.Shortest(nodes.sequence(nodes.ANY_TEXT, stop)))

    def _value(self, text: str) -> Any:
        return _WHOLE_TEXT.match(text)


class SubstringExtractor(Part):
    """Any substring of this text. An empty one captures None, or "" with the flag."""

    def __init__(
        self,
        string: str,
        capture_name: str | None,
        nonterminal: str,
        *,
        extract_empty_substring: bool = False,
    ) -> None:
        super().__init__(nonterminal, capture_name)
        self._string = checked_text(string, "the text to quote")
        self.extract_empty_substring = extract_empty_substring

    def _compile(self, limits: Limits) -> Node:
        return nodes.Substrings(self._string)

    def _value(self, text: str) -> Any:
        return text if text or self.extract_empty_substring else None

    def extract(self, input_str: str) -> tuple[str, Any] | None:
        """The rest of the text, and its longest prefix that is a substring; None if that has no value."""
        found = super().extract(input_str)
        return found if found and found[1] is not None else None


class GrammarPart(Part):
    _names_tokens = False

    def __init__(self, source: GrammarSource, start: str | None, capture_name: str | None) -> None:
        super().__init__(fresh_nonterminal("grammar"), capture_name)
        self._source = source
        self._start = start

    def _compile(self, limits: Limits) -> Node:
        rules = self._source.rules(limits)
        self._names_tokens = any(each.tokens for each in rules.with_modules())
        return rules.root(self._start)

    def _link(self, context: LinkContext) -> Node:
        grammar = self._grammar(context.limits)
        if not self._names_tokens:
            return grammar
        rules = self._source.rules(context.limits)
        rules.bind_tokens(context.vocabulary)
        return rules.root(self._start)


class JsonPart(Part):
    def __init__(self, source: Any, options: dict[str, Any], capture_name: str | None) -> None:
        super().__init__(fresh_nonterminal("json"), capture_name)
        if isinstance(source, str | bytes):
            raise SchemaError("a schema is a dict, a bool, a type or a Path; for JSON text, use json.loads")
        if not isinstance(source, dict) and isinstance(source, os.PathLike):
            options["file"] = Path(source)
            source = read_schema(options["file"])
        self._source = source
        self._options = options
        self._described: Any = None

    def _description(self) -> Any:
        """The schema and parser of a Python type; None for a plain schema."""
        if self._described is None and not isinstance(self._source, dict | bool):
            from constrained.frontends.python_types import describe  # It loads pydantic.

            self._described = describe(self._source)
        return self._described

    def _compile(self, limits: Limits, **changes: Any) -> Node:
        options, described = self._options | changes, self._description()
        if described and options["registry"] is None:
            options = options | {"registry": described.registry}
        return compile_schema(self._schema(), limits=limits, **options)

    def _schema(self) -> Any:
        described = self._description()
        return described.schema if described else self._source

    def _value(self, text: str) -> Any:
        described = self._description()
        return described.parse(text) if described else read_output(text)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_described": None}
