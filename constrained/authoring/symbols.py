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


class Symbol(NamedTuple):
    """A rule, by the file that defines it and its name there."""

    file: Path
    name: str


class Mention(NamedTuple):
    start: int
    name: str
    symbol: Symbol
    is_definition: bool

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
    scope: dict[str, Symbol] = field(default_factory=dict)
    """The names that it defines or imports."""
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
    index.scope = {name: Symbol(index.path, name) for name in rules.definitions}
    places = [(at, name, False) for name, offsets in rules.uses.items() for at in offsets]
    places += [(at, name, False) for name, at in named_rules(rules)]
    places += [(at, name, True) for name, offsets in rules.definitions.items() for at in offsets]
    mentions = {
        at: Mention(at, name, index.scope.get(name, Symbol(index.path, name)), is_definition)
        for at, name, is_definition in places
    }
    index.mentions = sorted(mentions.values())
    index.stretches = sorted(set(_stretches(rules)))
    index.definitions = list(_definitions(index))
    return index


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


def _definitions(index: Index) -> Iterator[Definition]:
    """A rule runs up to the next rule or directive, without the comments and blanks before that."""
    code = list(index.text)  # With blanks for comments, and filler for terminals.
    for start, end, kind in index.stretches:
        code[start:end] = (" " if kind == "comment" else "x") * (end - start)
    text = "".join(code)
    heads = [mention for mention in index.mentions if mention.is_definition]
    starts = [head.start for head in heads]
    limits = sorted([*starts, *(found.start() for found in _DIRECTIVE.finditer(text)), len(text)])
    for head in heads:
        body = text[head.start : limits[bisect_right(limits, head.start)]]
        body = re.sub(r"\n[ \t?!]*\Z", "", body)  # In Lark, these marks come before the next rule's name.
        yield Definition(head.start, head.start + len(body.rstrip()), head)
