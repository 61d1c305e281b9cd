"""A text tried on a draft: how far it fits, what could come next, and its tree."""

import codecs
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from constrained.authoring.drafts import DraftDocument, RegexDocument
from constrained.authoring.trees import BranchReader
from constrained.engines import State
from constrained.frontends.regex import match_span

_MOST_CONTINUATIONS = 24
_MOST_NODES = 50_000
_JSON_LEXEME = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?|[\[\]{}]|[^\s,\[\]{}]+')
_JSON_TYPES = {"{": "object", "[": "array", '"': "string", "t": "boolean", "f": "boolean", "n": "null"}


class TreeRow(NamedTuple):
    """A node of a tree that is listed in pre-order."""

    label: str
    start: int
    end: int
    depth: int


class Trial(NamedTuple):
    fits: int
    """How many characters can begin a sentence. All that follows describes that place."""
    can_stop: bool
    expected: list[str]
    """What could come next, in words."""
    continuations: list[str]
    """Texts that could come next, if there are few: each runs up to the next choice."""
    tree: list[TreeRow]
    """Empty unless the whole text matches."""
    is_tree_cut: bool


def try_text(document: DraftDocument, text: str) -> Trial:
    fits, state = document.matcher.longest_prefix(text)
    expected = document.matcher.expected(text[:fits], state) if state.can_continue else []
    tree = (
        list(islice(_tree(document, text), _MOST_NODES + 1)) if fits == len(text) and state.can_stop else []
    )
    return Trial(
        fits, state.can_stop, expected, _continuations(state), tree[:_MOST_NODES], len(tree) > _MOST_NODES
    )


def _continuations(start: State) -> list[str]:
    texts: list[str] = []
    pending = [(b"", start)]
    for before, state in pending:
        for byte in state.next_bytes():
            data = before + bytes([byte])
            following = state.after_bytes(data[-1:])
            assert following is not None
            if text := codecs.getincrementaldecoder("utf-8")().decode(data + following.forced_bytes()):
                texts.append(text)
            else:  # There is a choice inside the first character.
                pending.append((data, following))
            if len(texts) > _MOST_CONTINUATIONS:
                return []
    return sorted(texts)


def _tree(document: DraftDocument, text: str) -> Iterator[TreeRow]:
    if isinstance(document, RegexDocument):
        return _groups(document.pattern, text)
    if document.is_schema:
        return _json_values(text)
    return (TreeRow(each.rule, *each.span, each.depth) for each in BranchReader(document.root).read(text))


def _groups(pattern: str, text: str) -> Iterator[TreeRow]:
    """The groups that took part in the match, each under those whose spans hold it."""
    match = match_span(pattern, text)
    names = {0: "match"} | {number: name for name, number in match.re.groupindex.items()}
    spans = [
        (*match.span(number), number) for number in range(match.re.groups + 1) if match.start(number) >= 0
    ]
    outer_ends: list[int] = []
    for start, end, number in sorted(spans, key=lambda span: (span[0], -span[1])):
        while outer_ends and outer_ends[-1] < end:
            outer_ends.pop()
        yield TreeRow(names.get(number, f"group {number}"), start, end, len(outer_ends))
        outer_ends.append(end)


def _json_values(text: str) -> Iterator[TreeRow]:
    """The values in valid JSON, under their keys or types. They say more than a compiled schema's rules."""
    rows: list[TreeRow] = []
    open_rows: list[int] = []
    key = None
    for lexeme in _JSON_LEXEME.finditer(text):
        if lexeme[2]:
            key = lexeme[1]
        elif lexeme[0] in ("]", "}"):
            row = open_rows.pop()
            rows[row] = rows[row]._replace(end=lexeme.end())
        else:
            rows.append(
                TreeRow(key or _JSON_TYPES.get(lexeme[0][0], "number"), *lexeme.span(), len(open_rows))
            )
            key = None
            if lexeme[0] in ("[", "{"):
                open_rows.append(len(rows) - 1)
    return iter(rows)
