"""A format reads like the text that it describes: literal text, with placeholders for its parts."""

from __future__ import annotations

import builtins
import os
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal, SupportsIndex, TypeVar

from constrained.chat import ChatTemplate
from constrained.engines import native
from constrained.errors import GrammarError
from constrained.formatter.captures.reader import CaptureReader
from constrained.formatter.following.formatter import CompiledFormat, Formatter
from constrained.formatter.parts import basic
from constrained.formatter.parts.composed import ComposedGrammar
from constrained.formatter.parts.compound import ChoiceExtractor, Compound, OptionalPart, RepeatPart, Template
from constrained.formatter.parts.extractor import Extractor
from constrained.formatter.parts.linker import link
from constrained.formatter.parts.markers import Marker, Markers, ReasoningPart, TextPart, TokenPart
from constrained.formatter.parts.part import Part, checked_text, fresh_nonterminal
from constrained.formatter.parts.quotes import QuotingJsonPart
from constrained.formatter.parts.structural_tag import StructuralTagPart
from constrained.formatter.parts.tools.checking import check_syntax
from constrained.formatter.parts.tools.choice import ReplyRules
from constrained.formatter.parts.tools.definitions import tools_in
from constrained.formatter.parts.tools.templated import TemplatedReply
from constrained.formatter.parts.tools.triggered import TriggeredReply
from constrained.formatter.parts.turns import TemplatedReasoning
from constrained.frontends.grammar_file import GrammarSource
from constrained.grammar.nodes import Node
from constrained.limits import DEFAULT_LIMITS, Limits
from constrained.printer.gbnf import Gbnf, to_gbnf
from constrained.vocabulary import Vocabulary
from constrained.vocabulary.kbnf import is_kbnf_vocabulary

_Extractor = TypeVar("_Extractor", bound=Extractor)
_Regex = str | re.Pattern[str]
_PLACEHOLDER = re.compile(r"\$\{([^${}]*)\}")


class _UnknownPlaceholder(GrammarError, KeyError):
    """Also a KeyError, which is what Formatron programs catch."""

    __str__ = Exception.__str__


class _BuilderMisuse(GrammarError, AssertionError):
    """Also an AssertionError, which is what Formatron programs catch."""


class FormatterBuilder:
    """Collects a format. Make parts with its methods, and place them in the text with f-strings.

    Each part takes a `capture_name`, under which `Formatter.captures` gives its value.
    """

    def __init__(self) -> None:
        self._template: list[builtins.str | Extractor] = []
        self._parts: dict[builtins.str, Extractor] = {}
        self._capture_names: set[builtins.str] = set()

    def append_str(self, string: builtins.str) -> None:
        r"""Add text and the parts placed in it. `\$` is a dollar sign that starts no placeholder."""
        self._template += self._split(string)

    def append_line(self, line: builtins.str) -> None:
        """Add text and a newline."""
        self.append_str(checked_text(line, "a template") + "\n")

    def append_multiline_str(self, lines: builtins.str) -> None:
        """Add text, without the indent that the lines after the first have in common."""
        first, newline, rest = checked_text(lines, "a template").partition("\n")
        self.append_str(first + newline + textwrap.dedent(rest))

    def regex(self, regex: _Regex, *, capture_name: builtins.str | None = None) -> Extractor:
        """Text that matches a regex in full. Captures the match object."""
        return self._add(basic.RegexPart(regex, capture_name))

    def regex_complement(self, regex: _Regex, *, capture_name: builtins.str | None = None) -> Extractor:
        """Text that is not empty and has no match of a regex anywhere in it. Captures the text."""
        return self._add(basic.ComplementPart(regex, capture_name))

    def str(
        self,
        *,
        stop: builtins.str | Iterable[builtins.str] | None = None,
        capture_name: builtins.str | None = None,
    ) -> Extractor:
        """Any text up to and including its first stop; without stops, any text on one line.

        Captures a match object for the whole text.
        """
        stops = [stop] if isinstance(stop, str) else stop or []
        return self._add(basic.FreeTextPart(stops, capture_name))

    def substr(
        self,
        string: builtins.str,
        *,
        capture_name: builtins.str | None = None,
        extract_empty_substring: bool = False,
    ) -> Extractor:
        """Any substring of a text. Captures it; an empty one as None, or as "" with the flag."""
        name = fresh_nonterminal("substr")
        return self._add(
            basic.SubstringExtractor(
                string, capture_name, name, extract_empty_substring=extract_empty_substring
            )
        )

    def choose(
        self, *extractors: Extractor | builtins.str, capture_name: builtins.str | None = None
    ) -> Extractor:
        """One of these parts or plain texts. Captures the value of the one chosen."""
        return self._add(ChoiceExtractor(extractors, capture_name, fresh_nonterminal("choice")))

    def json(
        self,
        schema: Any,
        *,
        capture_name: builtins.str | None = None,
        key_order: Literal["schema", "any"] = "schema",
        whitespace: Literal["flexible", "spaced", "compact"] = "flexible",
        extra_keys: bool = True,
        registry: Any = None,
        quotes: Mapping[Any, builtins.str] | None = None,
    ) -> Extractor:
        """A JSON value. Captures plain data for a JSON Schema, and a validated object for a type.

        Args:
            schema: A JSON Schema (a dict, a bool or the `Path` of a file), or any type that pydantic takes.
            key_order: Whether an object's keys come in the schema's order, or in any.
            whitespace: Any JSON whitespace in short runs, what `json.dumps` writes, or none.
            extra_keys: Whether keys that the schema permits but does not name may appear.
            registry: A `referencing.Registry` of the other schemas that `$ref` may name.
            quotes: For a field such as `"items.sku"`, the source that it must quote. It is read as a `Quote`.
        """
        options = {
            "key_order": key_order,
            "whitespace": whitespace,
            "extra_keys": extra_keys,
            "registry": registry,
        }
        if quotes:
            return self._add(QuotingJsonPart(schema, options, capture_name, quotes))
        return self._add(basic.JsonPart(schema, options, capture_name))

    def grammar(
        self,
        text_or_path: builtins.str | os.PathLike[builtins.str],
        start: builtins.str | None = None,
        *,
        syntax: Literal["kbnf", "gbnf", "lark"] | None = None,
        rules: Mapping[builtins.str, Extractor | builtins.str] | None = None,
        captures: Mapping[builtins.str, builtins.str] | Iterable[builtins.str] = (),
        capture_name: builtins.str | None = None,
    ) -> Extractor:
        """A sentence of a grammar. Captures the text.

        Args:
            text_or_path: The text of a grammar, a built-in grammar's name, or the `Path` of a file.
            start: The rule to begin with; by default `start`, or in GBNF `root`.
            syntax: By default it follows from the file's suffix, or from the grammar's text.
            rules: Parts or plain texts, which take the place of the rules of these names.
            captures: Rules whose text to capture: under their own names, or as `{capture name: rule}`.
        """
        source = GrammarSource.of(text_or_path, syntax)
        if not rules and not captures:
            return self._add(basic.GrammarPart(source, start, capture_name))
        return self._add(ComposedGrammar(source, start, capture_name, rules or {}, captures))

    def token(self, name_or_id: builtins.str | int, *, capture_name: builtins.str | None = None) -> Extractor:
        """A special token. One that the vocabulary has as text stands for its text. Captures the argument."""
        return self._add(TokenPart(name_or_id, capture_name))

    def text(
        self,
        *,
        until: Marker | Iterable[Marker] | None = None,
        max_length: int | None = None,
        capture_name: builtins.str | None = None,
    ) -> Extractor:
        """Any text, and the first marker after it. Captures the text without the marker.

        Args:
            until: A text or a `token()`, or several. A text that names a special token is that token too.
            max_length: After this many characters, the marker is forced.
        """
        return self._add(TextPart(Markers(until, "until"), max_length, capture_name))

    def optional(
        self, part: Extractor | builtins.str, *, capture_name: builtins.str | None = None
    ) -> Extractor:
        """A part or a template, or nothing. Captures its value, or None.

        A template's value is that of its part if it has just one, and otherwise its text.
        """
        return self._add(OptionalPart(self._as_template(part), capture_name))

    def repeat(
        self,
        part: Extractor | builtins.str,
        *,
        min_count: int = 0,
        max_count: int | None = None,
        separator: Extractor | builtins.str = "",
        capture_name: builtins.str | None = None,
    ) -> Extractor:
        """A part or a template, several times. Captures a list of its values, as does each part inside."""
        return self._add(
            RepeatPart(
                self._as_template(part), self._as_template(separator), min_count, max_count, capture_name
            )
        )

    def reasoning(
        self,
        *,
        start: Marker | None = "<think>",
        end: Marker = "</think>",
        max_length: int | None = None,
        template: Any = None,
        capture_name: builtins.str | None = None,
    ) -> Extractor:
        """Any text between two tags, and a little whitespace after them. Captures the text between.

        Args:
            start: The opening tag; None where the prompt already ends with it.
            end: The closing tag.
            max_length: After this many characters, the closing tag is forced.
            template: A chat template, as for `tools`. It gives the tags, and any header of the answer.
        """
        if template is not None:
            _check_unused_with_template(start=start != "<think>", end=end != "</think>")
            return self._add(TemplatedReasoning(ChatTemplate.of(template), max_length, capture_name))
        return self._add(
            ReasoningPart(Markers(start, "start"), Markers(end, "end"), max_length, capture_name)
        )

    def tools(
        self,
        tools: Iterable[Any] | Mapping[builtins.str, Any],
        *,
        template: Any = None,
        answer: Any = None,
        tool_choice: builtins.str | Mapping[builtins.str, Any] = "auto",
        trigger: Marker | Iterable[Marker] = "<tool_call>",
        end: Marker | None = "</tool_call>",
        min_calls: int = 0,
        max_calls: int | None = None,
        max_length: int | None = None,
        max_reasoning: int | None = None,
        arguments_key: builtins.str = "arguments",
        key_order: Literal["schema", "any"] = "schema",
        whitespace: Literal["flexible", "spaced", "compact"] = "flexible",
        capture_name: builtins.str | None = None,
    ) -> Extractor:
        """A reply of text, tool calls or a typed answer. Captures a `Reply`. No tool is ever called.

        Args:
            tools: Functions, classes, or definitions such as `{"name": ..., "parameters": schema}`; or
                functions, types and schemas by name.
            template: The model's chat template, which shows the syntax of its calls: the text, its `Path`,
                or a tokenizer. Without one, a trigger starts `{"name": ..., "arguments": ...}`.
            answer: A type, a schema or a part. A reply without calls is then this, and not free text.
            tool_choice: "auto", "required", "none", a tool's name, or any of OpenAI's forms.
            trigger: What comes before each call, without a template.
            end: What comes after each call, if anything does, without a template.
            min_calls: How many calls there must be.
            max_calls: The part ends with the call that reaches this number.
            max_length: The most characters in each stretch of free text.
            max_reasoning: The most characters in the reasoning block, if not `max_length`.
            arguments_key: The key of the arguments in a call, without a template.
            key_order: As for `json`. Optional arguments may come anywhere, and with a template all may.
            whitespace: As for `json`.
        """
        options: dict[builtins.str, Any] = {
            "key_order": key_order,
            "whitespace": whitespace,
            "registry": None,
        }
        if not (answer is None or isinstance(answer, Extractor)):
            answer = basic.JsonPart(answer, dict(options), None)
        rules = ReplyRules(tools_in(tools), min_calls, max_calls, max_length, answer, max_reasoning)
        rules, options = rules.under(tool_choice), options | {"optional_anywhere": True}
        if template is None:
            markers = Markers(trigger, "trigger"), Markers(end, "end")
            return self._add(TriggeredReply(rules, *markers, arguments_key, options, capture_name))
        _check_unused_with_template(
            trigger=trigger != "<tool_call>",
            end=end != "</tool_call>",
            arguments_key=arguments_key != "arguments",
        )
        check_syntax(template := ChatTemplate.of(template))
        return self._add(TemplatedReply(rules, template, options, capture_name))

    def structural_tag(self, spec: Any, *, capture_name: builtins.str | None = None) -> Extractor:
        """Text that fits one of XGrammar's structural tags, as vLLM and SGLang send them. Captures the text.

        Args:
            spec: A dict, its JSON text or XGrammar's own object, in the current or the legacy form.
        """
        return self._add(StructuralTagPart(spec, capture_name))

    def extractor(self, create_extractor: Callable[[builtins.str], _Extractor]) -> _Extractor:
        """A custom part. The function gets a fresh name for the part's KBNF rule."""
        extractor = create_extractor(fresh_nonterminal("extractor"))
        if not isinstance(extractor, Extractor):
            raise TypeError(f"create_extractor must return an Extractor, not {type(extractor).__name__}")
        return self._add(extractor)

    def build(
        self,
        vocabulary: Vocabulary,
        decode: Callable[[list[int]], builtins.str] | None = None,
        engine_config: Any = None,
        *,
        engine: Literal["native", "kbnf"] = "native",
        eager: bool = False,
        max_tokens: int | None = None,
        limits: Limits | None = None,
    ) -> Formatter:
        """Make a formatter. The builder can be built again, or extended.

        Args:
            vocabulary: A `Vocabulary` or a `kbnf.Vocabulary`.
            decode: Unused, since text comes from the vocabulary's bytes. Formatron programs pass it.
            engine_config: A `kbnf.Config`, for the kbnf engine.
            engine: The C++ core, or the kbnf package.
            eager: Whether the first whole sentence ends the output, as it does without end tokens.
            max_tokens: The token budget: every output is complete within it. The end token is not counted.
            limits: Bounds on the time and memory that the format may take.
        """
        if not isinstance(vocabulary, Vocabulary):
            vocabulary = _converted(vocabulary)
        limits = _checked_limits(limits)
        if max_tokens is not None:
            max_tokens = _checked_budget(max_tokens, engine)
        grammar = self._linked(limits, vocabulary, is_native=engine == "native")
        if engine == "native":
            start = native.start_state(grammar, vocabulary, limits, max_tokens)
        elif engine == "kbnf":
            from constrained.engines import kbnf  # It loads torch.

            start = kbnf.start_state(grammar, vocabulary, limits, engine_config)
        else:
            raise ValueError(f"engine must be 'native' or 'kbnf', not {engine!r}")
        eager = eager or not vocabulary.eos_token_ids
        return Formatter(CompiledFormat(grammar, vocabulary, start, eager, CaptureReader(grammar, limits)))

    def to_gbnf(
        self, *, loosen: bool = False, vocabulary: Vocabulary | None = None, limits: Limits | None = None
    ) -> Gbnf:
        """The format as GBNF, for llama.cpp and other hosts. What GBNF can't say raises `GrammarError`.

        Args:
            loosen: Leave out what GBNF can't say, and list it in the result's `lost`.
            vocabulary: The model's, if the format holds a `token()`.
            limits: Bounds on the time and memory that the format may take.
        """
        if vocabulary is not None and not isinstance(vocabulary, Vocabulary):
            vocabulary = _converted(vocabulary)
        limits = _checked_limits(limits)
        return to_gbnf(self._linked(limits, vocabulary), loosen=loosen, limits=limits)

    def _linked(self, limits: Limits, vocabulary: Vocabulary | None, *, is_native: bool = False) -> Node:
        if not self._template:
            raise _BuilderMisuse("the format is empty: add text or parts to it with append_str")
        return link(self._template, self._parts, limits, vocabulary, is_native=is_native)

    def _split(self, string: builtins.str) -> list[builtins.str | Extractor]:
        pieces: list[builtins.str | Extractor] = []
        position = 0
        for match in _PLACEHOLDER.finditer(checked_text(string, "a template")):
            part = self._parts.get(match[1])
            if part is None and string.endswith("\\", 0, match.start()):
                continue  # Before a real part, as in f"C:\\{name}", a backslash is only text.
            if part is None:
                reason = rf"{match[0]} is not a part of this builder; for plain text, write \{match[0]}"
                raise _UnknownPlaceholder(reason, source=string, offset=match.start())
            pieces += string[position : match.start()].replace("\\$", "$"), part
            position = match.end()
        pieces.append(string[position:].replace("\\$", "$"))
        return [piece for piece in pieces if piece != ""]

    def _as_template(self, piece: Extractor | builtins.str) -> Template:
        return Template([piece] if isinstance(piece, Extractor) else self._split(piece))

    def _add(self, part: _Extractor) -> _Extractor:
        reference, name = part.kbnf_reference, part.capture_name
        if self._parts.get(reference) is part:
            return part
        names = (
            [name, *(each.capture_name for each in part._captured)]
            if isinstance(part, ComposedGrammar)
            else [name]
        )
        for name in names:
            if name is not None and not (isinstance(name, str) and name.isidentifier()):
                raise _BuilderMisuse(f"capture_name must be an identifier, not {name!r}")
        is_custom = isinstance(part, ChoiceExtractor) or not isinstance(part, Part)
        if is_custom and not _PLACEHOLDER.fullmatch(str(part)):
            raise GrammarError(f"the reference {reference} holds $, {{ or }}; put it in a rule of its own")
        if isinstance(part, ChoiceExtractor):
            self._add_inner(part._pieces, "a choice")
        elif isinstance(part, ComposedGrammar):
            self._add_inner(part._pieces, "a rule's replacement")
        elif isinstance(part, Compound):
            for piece in part._pieces:
                if isinstance(piece, Extractor):
                    self._add(piece)
        elif isinstance(part, Part):
            part._prepare()
        for name in filter(None, names):
            if name in self._capture_names or names.count(name) > 1:
                raise _BuilderMisuse(
                    f"capture_name {name!r} is taken; to capture a list, place one part several times"
                )
        if reference in self._parts:
            raise GrammarError(f"two extractors have the reference {reference}")
        self._capture_names.update(filter(None, names))
        self._parts[reference] = part
        return part

    def _add_inner(self, pieces: Iterable[Extractor | builtins.str], role: builtins.str) -> None:
        for piece in pieces:
            if isinstance(piece, Extractor):
                self._add(piece)
            elif any(reference in self._parts for reference in _PLACEHOLDER.findall(piece)):
                raise GrammarError(f"{role} is plain text or a part, and cannot hold a placeholder")


def _check_unused_with_template(**is_given: bool) -> None:
    for name in filter(is_given.get, is_given):
        raise _BuilderMisuse(f"{name} cannot be given with a template, which shows the model's own")


def _checked_limits(limits: Limits | None) -> Limits:
    if limits is not None and not isinstance(limits, Limits):
        raise TypeError(f"limits must be a Limits, not {type(limits).__name__}")
    return limits or DEFAULT_LIMITS


def _checked_budget(max_tokens: Any, engine: builtins.str) -> int:
    if isinstance(max_tokens, bool) or not isinstance(max_tokens, SupportsIndex):
        raise TypeError(f"max_tokens must be an integer, not {max_tokens!r}")
    if (tokens := max_tokens.__index__()) < 0:
        raise ValueError(f"max_tokens cannot be negative, but is {tokens}")
    if engine == "kbnf":
        raise _BuilderMisuse("max_tokens needs the native engine: kbnf cannot tell how far the end is")
    return min(tokens, native.MOST_TOKENS)


def _converted(vocabulary: Any) -> Vocabulary:
    if not is_kbnf_vocabulary(vocabulary):
        raise TypeError(
            f"build takes a Vocabulary, not a {type(vocabulary).__name__}; "
            "make one with Vocabulary(...) or Vocabulary.from_tokenizer(...)"
        )
    return _from_kbnf(vocabulary)


# kbnf's class takes no weak references, so the latest few are kept alive.
_from_kbnf = lru_cache(maxsize=4)(Vocabulary)
