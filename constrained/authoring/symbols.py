"""Where a grammar's rules are defined and used, for an editor to navigate by."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from constrained.authoring.drafts import DraftDocument, real_path
from constrained.authoring.examples import named_rules
from constrained.frontends.rules import Rules

_DIRECTIVE = re.compile(r"^[ \t]*%", re.MULTILINE)
_WORD = re.compile(r"\w+(?:-\w+)*")


class Symbol(NamedTuple):
    """A rule, by the file that defines it and its name there."""

    file: Path
    name: str


class Meaning(NamedTuple):
    """What a name stands for in a file."""

    symbol: Symbol
    naming: Symbol
    """Where it got this name: at its definition, or at an import that gave it an alias."""


class Mention(NamedTuple):
    start: int
    name: str
    meaning: Meaning
    is_definition: bool

    @property
    def symbol(self) -> Symbol:
        return self.meaning.symbol

    @property
    def end(self) -> int:
        return self.start + len(self.name)


class Definition(NamedTuple):
    """A rule's whole text."""

    start: int
    end: int
    head: Mention


class Stretch(NamedTuple):
    start: int
    end: int
    kind: Literal["comment", "string", "regexp"]


@dataclass
class Index:
    """One file's names. Each list is in the order of the text."""

    path: Path
    text: str
    mentions: list[Mention] = field(default_factory=list)
    definitions: list[Definition] = field(default_factory=list)
    stretches: list[Stretch] = field(default_factory=list)
    """Its comments and terminals."""
    scope: dict[str, Meaning] = field(default_factory=dict)
    """The names that it defines or imports."""
    built_in: set[str] = field(default_factory=set)
    """The imported names that no file defines, such as Lark's `common.WS`."""
    words: set[str] = field(default_factory=set)
    """All outside comments and terminals, and so also a template's parameters."""
    is_whole: bool = True
    """False after a syntax error, since the parser then skips the rest of the rule, with its names."""

    def mention_at(self, offset: int) -> Mention | None:
        """The cursor may stand just after the name."""
        return next((each for each in self.mentions if each.start <= offset <= each.end), None)

    def is_inside_text(self, offset: int) -> bool:
        """Whether the cursor is in a comment or a terminal. A line comment includes the end of its line."""
        return any(
            start < offset < end + (kind == "comment" and not self.text.startswith("(*", start))
            for start, end, kind in self.stretches
        )

    def definitions_of(self, symbol: Symbol) -> list[Definition]:
        return [each for each in self.definitions if each.head.symbol == symbol]


def index_of(document: DraftDocument) -> Index:
    index = Index(real_path(document.path), document.text)
    if not document.is_grammar:
        return index
    rules = document.rules
    index.is_whole = not rules.errors
    index.scope = {name: _meaning(rules, name) for name in [*rules.definitions, *rules.imports]}
    index.built_in = {
        alias.text for file, name, alias in rules.imports.values() if not file and name == alias
    }
    places = [(at, name, False) for name, offsets in rules.uses.items() for at in offsets]
    places += [(at, name, False) for name, at in named_rules(rules)]
    places += [(*each.alias, False) for each in rules.imports.values()]
    places += [(at, name, True) for name, offsets in rules.definitions.items() for at in offsets]
    mentions = {
        at: Mention(at, name, index.scope.get(name) or _meaning(rules, name), is_definition)
        for at, name, is_definition in places
        if index.text.startswith(name, at)  # An import of a whole file spells out none of its names.
    }
    for file, name, alias in rules.imports.values():
        if file in rules.modules and name != alias:
            mentions[name.offset] = Mention(*name, _meaning(rules.modules[file], name.text), False)
    index.mentions = sorted(mentions.values())
    index.stretches = sorted(set(_stretches(rules)))
    code = _code(index)
    index.words = set(_WORD.findall(code))
    index.definitions = list(_definitions(index, code))
    return index


def _meaning(rules: Rules, name: str) -> Meaning:
    here = Symbol(real_path(rules.source.file or ""), name)
    origin = rules.imports.get(name)
    if origin is None or origin.file not in rules.modules:
        return Meaning(here, here)
    there = _meaning(rules.modules[origin.file], origin.name.text)
    return there if origin.name == origin.alias else Meaning(there.symbol, here)


def _stretches(rules: Rules) -> Iterator[Stretch]:
    text = rules.source.text
    for offset, comment in rules.comments.items():
        before = 2 if text.endswith(("(*", "//"), 0, offset) else 1
        after = 2 if text.endswith("(*", 0, offset) else 0
        yield Stretch(offset - before, offset + len(comment) + after, "comment")
    for span in rules.terminals.values():
        yield Stretch(
            span.offset, span.offset + len(span.text), "string" if span.text[0] in "\"'" else "regexp"
        )


def _code(index: Index) -> str:
    """The text with blanks for its comments, and quotation marks for its terminals."""
    code = list(index.text)
    for start, end, kind in index.stretches:
        code[start:end] = (" " if kind == "comment" else '"') * (end - start)
    return "".join(code)


def _definitions(index: Index, code: str) -> Iterator[Definition]:
    """A rule runs up to the next rule or directive, without the comments and blanks before that."""
    heads = [mention for mention in index.mentions if mention.is_definition]
    starts = [head.start for head in heads]
    limits = sorted([*starts, *(found.start() for found in _DIRECTIVE.finditer(code)), len(code)])
    for head in heads:
        body = code[head.start : limits[bisect_right(limits, head.start)]]
        body = re.sub(r"\n[ \t?!]*\Z", "", body)  # In Lark, these marks come before the next rule's name.
        yield Definition(head.start, head.start + len(body.rstrip()), head)
