"""Parse a text under a grammar: for a program, and as the list of rules that the commands show."""

import os
from functools import lru_cache
from typing import NamedTuple

from constrained.authoring.matching import Matcher, mismatch_error
from constrained.formatter.captures import trees
from constrained.formatter.captures.parser import Output
from constrained.formatter.captures.trees import ParseTree
from constrained.formatter.parts.part import checked_text
from constrained.frontends.grammar_file import GrammarSource
from constrained.frontends.rules import Syntax
from constrained.grammar.nodes import Lexeme, Node, Rule
from constrained.grammar.walk import reachable
from constrained.limits import DEFAULT_LIMITS, Limits

_MOST_CHARACTERS = 100


def parse(
    grammar: str | os.PathLike[str],
    text: str,
    *,
    start: str | None = None,
    syntax: Syntax | None = None,
    limits: Limits | None = None,
) -> ParseTree:
    """The parse tree of a text. One that does not match raises `GrammarError`, with its line and column.

    Args:
        grammar: The text of a grammar, a built-in grammar's name, or the `Path` of a file.
        text: A sentence of the grammar.
        start: The rule to begin with; by default `start`, or in GBNF `root`.
        syntax: By default it follows from the file's suffix, or from the grammar's text.
        limits: Bounds on the time and memory that the grammar may take.
    """
    key = GrammarSource.of(grammar, syntax), start, limits or DEFAULT_LIMITS
    source, matcher, reader = _compiled(*key)
    if source.is_stale():
        _compiled.cache_clear()
        source, matcher, reader = _compiled(*key)
    if mismatch := matcher.mismatch(checked_text(text, "the text")):
        raise mismatch_error(mismatch, text, None)
    return reader.tree(Output([text.encode()]))


@lru_cache(maxsize=4)
def _compiled(
    source: GrammarSource, start: str | None, limits: Limits
) -> tuple[GrammarSource, Matcher, trees.TreeReader]:
    rules = source.rules(limits)
    root = rules.root(start)
    return source, Matcher(root, rules, limits), trees.TreeReader(root, limits)


class Branch(NamedTuple):
    rule: str
    text: str
    """Only the first 100 characters, since in a deep tree the whole texts take quadratic memory."""
    depth: int
    span: tuple[int, int]


class BranchReader:
    def __init__(self, root: Node) -> None:
        self._reader = trees.TreeReader(root, DEFAULT_LIMITS, literals=False)

    def read(self, sentence: str) -> list[Branch]:
        """Each named node of the parse tree, from left to right and outer before inner."""
        return [
            Branch(name, sentence[start : min(end, start + _MOST_CHARACTERS)], depth, (start, end))
            for depth, node in self._reader.tree(Output([sentence.encode()])).walk()
            for name, start, end in [(node.name, node.start, node.end)]
            if name
        ]

    def rules_used(self, sentence: str) -> set[str]:
        """Also those that a tree leaves out. A terminal counts as using all that it is made of."""
        found = self._reader.derivations(Output([sentence.encode()]))
        for each in found:
            found += each.children
        nodes = {each.node for each in found}
        sources = {node.source for node in nodes if isinstance(node, Lexeme) and node.source}
        nodes.update(inner for source in sources for inner in reachable(source))
        return {node.name for node in nodes if isinstance(node, Rule)}
