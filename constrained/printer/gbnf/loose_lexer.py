"""Loosen a lexed region: each lexeme is any match of its pattern but a keyword, followed by any ignored text.

That forgets which match the lexer would take, so `ifx` may be read as `if` and `x`. But the rules stay about
as few as they were written.
"""

from collections import Counter, defaultdict
from functools import cache

from constrained.grammar.costs import parser_children
from constrained.grammar.lexed.product import Product
from constrained.grammar.nodes import (
    ANY_TEXT,
    EMPTY,
    NOTHING,
    Ahead,
    Behind,
    Complement,
    Embedded,
    Intersection,
    Lexed,
    Lexeme,
    Node,
    Rule,
    Sequence,
    Shortest,
    Text,
    choice,
    repeat,
    sequence,
)
from constrained.grammar.walk import has_assertions, may_be_empty, reachable, rewritten


def with_loose_lexer(region: Lexed) -> Node:
    return _Writer(region).root()


class _Writer:
    """Its only state is whether the text has ended, as after Python's last line if that has no newline.

    If `\\z` were dropped with the other assertions, any line could end without one.
    """

    def __init__(self, region: Lexed) -> None:
        self._region = region
        nodes = [region, *reachable(region.body, parser_children)]
        gaps = dict.fromkeys(leaf.gap for leaf in nodes if isinstance(leaf, Lexeme | Embedded | Lexed))
        self._ignored_anywhere = tuple(lexeme for gap in gaps if gap for lexeme in gap.ignored)
        self._exclusions: dict[tuple[Node, Node], dict[Node, None]] = defaultdict(dict)
        """For a pattern and what it excludes, what it excludes instead where fewer lexemes compete."""
        for usual, other in (pair for gap in gaps if gap for pair in gap.exceptions):
            self._exclusions[usual.pattern, usual.excluded][other.excluded] = None
        self._word, self._gap = cache(_word), cache(_gap)
        self._product = Product(self._cross)
        uses = Counter(part for node in nodes for part in parser_children(node))
        self._shared = {
            node: Rule("part", Sequence(node.parts))
            for node, count in uses.items()
            if count > 1 and isinstance(node, Sequence)
        }
        """The product would copy these for each rule that uses them, as 96 columns do an indented block."""

    def root(self) -> Node:
        bodies = self._product.run(self._region.body, False)
        return sequence(self._gap_after(self._region), choice(bodies.values()))

    def _cross(self, node: Node, has_ended: bool) -> dict[bool, Node] | None:
        if node in self._shared:
            return self._product.of(self._shared[node], has_ended)
        if isinstance(node, Embedded):  # For `\z`, the text ends before it.
            return {False: sequence(node.body, self._gap_after(node))}
        if not isinstance(node, Lexeme):
            return None
        if has_ended:
            return {True: EMPTY} if may_be_empty(node.pattern) else {}
        exclusions = (node.excluded, *self._exclusions[node.pattern, node.excluded])
        name = node.source.name if isinstance(node.source, Rule) else "word"
        word = self._word(node.pattern, exclusions, name)
        return (
            {True: word} if _ends_the_text(node.pattern) else {False: sequence(word, self._gap_after(node))}
        )

    def _gap_after(self, leaf: Lexeme | Embedded | Lexed) -> Node:
        ignored = leaf.gap.ignored if leaf.gap else self._ignored_anywhere
        return self._gap(tuple(dict.fromkeys(lexeme.pattern for lexeme in ignored)))


def _word(pattern: Node, exclusions: tuple[Node, ...], name: str) -> Node:
    word = _context_free(pattern)
    if NOTHING not in exclusions and not any(map(has_assertions, exclusions)):
        word = Intersection((word, choice(map(Complement, exclusions))))
    return word if isinstance(word, Text) else Rule(name, word)


def _gap(patterns: tuple[Node, ...]) -> Node:
    return Rule("gap", repeat(choice(map(_context_free, patterns)), 0, None)) if patterns else EMPTY


def _ends_the_text(pattern: Node) -> bool:
    while isinstance(pattern, Sequence | Rule):
        pattern = pattern.body if isinstance(pattern, Rule) else pattern.parts[-1]
    return isinstance(pattern, Ahead) and pattern.body is EMPTY


def _context_free(pattern: Node) -> Node:
    """A superset of the pattern without the assertions, which may look at the text around the lexeme."""

    def replacement(node: Node) -> Node | None:
        if isinstance(node, Ahead | Behind):
            return EMPTY
        if not isinstance(node, Intersection | Shortest | Complement) or not has_assertions(node):
            return None
        if isinstance(node, Intersection):
            return Intersection(tuple(map(_context_free, node.parts)))
        return node.body if isinstance(node, Shortest) else ANY_TEXT

    return rewritten(pattern, replacement)
