"""Choose a grammar's terminals, so that the parser runs between words and not between characters.

Only speed changes, never the language. Rules and loops over characters are merged into terminals,
which the lexer runs. But masks are cached by the regex that remains of a terminal: if `[a-z]+ ","`
and `[a-z]+ ";"` were two terminals, the token trie would be walked for `[a-z]+` twice. So a rule or
regex with a loop stays a terminal of its own, and nothing is appended to a dense loop (see `density`).

The exception is a loop that may end almost anywhere, as in `.* "</a>"`. It takes the literal text
after it, so that the parser need not run at every character.
"""

from collections.abc import Generator
from typing import NamedTuple

from constrained.grammar import charsets, density
from constrained.grammar.deadline import Deadline, check_deadline
from constrained.grammar.density import Density
from constrained.grammar.loops import body_with_loops
from constrained.grammar.nodes import (
    NOTHING,
    Capture,
    Chars,
    Choice,
    Lexed,
    Members,
    Node,
    Repeat,
    Rule,
    Sealed,
    Sequence,
    Terminal,
    Text,
    Token,
    choice,
    repeat,
    sequence,
)
from constrained.grammar.walk import each, evaluate
from constrained.limits import DEFAULT_LIMITS, Limits

_MAX_SIZE = 1000
_MAX_DEPTH = 50
_MAX_DENSE_LOOPS = 2


class _Piece(NamedTuple):
    """A simplified node, with what decides whether it merges with its neighbours."""

    node: Node
    """As the parser should see it."""
    regex: Node | None = None
    """The same texts, to go inside a larger terminal; None if they can't or shouldn't."""
    density: Density = Density()
    size: int = 1
    """The number of nodes in the regex, counting a shared node at each use."""
    depth: int = 1
    is_fragment: bool = False
    """Whether it is less than a word, and so merges with its neighbours."""


def simplify(node: Node, limits: Limits = DEFAULT_LIMITS) -> Node:
    """A grammar for the same language, without captures. The given one is not changed."""
    while isinstance(node, Capture):
        node = node.body
    if isinstance(node, Sealed | Terminal | Text | Lexed):
        return node
    pieces: dict[Node, _Piece] = {}

    def visit(node: Node) -> Generator[Node, _Piece, _Piece]:
        check_deadline()
        if isinstance(node, Sequence):
            return _sequence((yield from each(node.parts)))
        if isinstance(node, Choice):
            return _choice((yield from each(node.parts)))
        if isinstance(node, Repeat):
            return _repeat((yield node.body), node.least, node.most)
        if isinstance(node, Capture):
            return (yield node.body)
        if isinstance(node, Rule):
            rule = Rule(node.name, NOTHING)
            pieces[node] = _Piece(rule)  # A recursive use of the rule is not regular.
            body = yield body_with_loops(node)
            rule.body = body.node
            if body.regex is None:
                return pieces[node]
            return body._replace(is_fragment=False) if body.density.loops else body
        if isinstance(node, Sealed | Members | Token | Lexed):
            return _Piece(node)
        estimate = density.of_regex(node)
        return _Piece(node, node, estimate, is_fragment=not estimate.loops)

    with Deadline(limits.compile_seconds / 2):
        return evaluate(node, visit, pieces).node


def _sequence(parts: list[_Piece]) -> _Piece:
    words: list[_Piece] = []
    run: list[_Piece] = []
    size = 0
    for part in parts:
        last = run[-1] if run else None
        if last and last.density.ends_anywhere and _is_terminal(last) and isinstance(part.node, Text):
            closer, part = _split_closer(part.node.text, last.density)
            words.append(_concatenation([*run, closer], merge=True)._replace(is_fragment=False))
            run, size = [], 0
        elif last and not (_may_join(last, part) and size + part.size <= _MAX_SIZE):
            words.append(_concatenation(run, merge=True))
            run, size = [], 0
        if not isinstance(part.node, Text) or part.node.text:
            run.append(part)
            size += part.size
    if run or not words:
        words.append(_concatenation(run, merge=True))
    return _concatenation(words, merge=False)


def _may_join(last: _Piece, part: _Piece) -> bool:
    return last.is_fragment and part.is_fragment and not last.density.dense_loops


def _is_terminal(piece: _Piece) -> bool:
    return piece.regex is not None and not isinstance(piece.node, Sequence | Choice | Repeat)


def _split_closer(text: str, loop: Density) -> tuple[_Piece, _Piece]:
    """Split the literal after a loop into the prefix that joins the loop's terminal, and the rest.

    One character that the loop can't match is enough, and lets other formats share the terminal.
    """
    cut = len(text) if charsets.intersect(charsets.of(text[:1]), loop.ends_anywhere) else 1
    closer, rest = Text(text[:cut]), Text(text[cut:])
    return _Piece(closer, closer, is_fragment=True), _Piece(rest, rest, is_fragment=True)


def _concatenation(parts: list[_Piece], *, merge: bool) -> _Piece:
    if len(parts) == 1:
        return parts[0]
    regexes = [part.regex for part in parts if part.regex]
    if len(regexes) < len(parts):
        return _Piece(sequence(*[part.node for part in parts]))
    texts = [regex.text for regex in regexes if isinstance(regex, Text)]
    is_text = len(texts) == len(parts) and sum(map(len, texts)) <= _MAX_SIZE
    regex = Text("".join(texts)) if is_text else sequence(*regexes)
    node = None if merge else sequence(*[part.node for part in parts])
    return _regular(node, regex, density.of_sequence([part.density for part in parts]), parts)


def _choice(parts: list[_Piece]) -> _Piece:
    fragments = [part for part in parts if part.is_fragment and not part.density.dense_loops]
    words = [part for part in parts if not part.is_fragment or part.density.dense_loops]
    if fragments:
        words.insert(0, _alternation(fragments, merge=True))
    return _alternation(words, merge=False)


def _alternation(parts: list[_Piece], *, merge: bool) -> _Piece:
    if len(parts) == 1:
        return parts[0]
    regexes = [part.regex for part in parts if part.regex]
    node = None if merge else choice([part.node for part in parts])
    if node and len(regexes) < len(parts):
        return _Piece(node)
    return _regular(node, choice(regexes), density.of_choice([part.density for part in parts]), parts)


def _repeat(body: _Piece, least: int, most: int | None) -> _Piece:
    if body.regex is None:
        return _Piece(repeat(body.node, least, most))
    inner = body.density
    if most == 1:
        merge = body.is_fragment and not inner.dense_loops
    else:
        # Left to the parser, a loop around an open end could start again at every character.
        merge = not inner.dense_loops or (inner.ends_dense and inner.dense_loops <= _MAX_DENSE_LOOPS)
    node = None if merge else repeat(body.node, least, most)
    return _regular(node, repeat(body.regex, least, most), density.of_repeat(inner, most), [body])


def _regular(node: Node | None, regex: Node, estimate: Density, parts: list[_Piece]) -> _Piece:
    """The piece made of these parts; without a node, it is one terminal."""
    size = 1 + sum(part.size for part in parts)
    depth = 1 + max((part.depth for part in parts), default=0)
    whole = node or (regex if isinstance(regex, Text | Chars | Terminal) else Terminal(regex))
    if size > _MAX_SIZE or depth > _MAX_DEPTH:
        return _Piece(whole)
    return _Piece(whole, regex, estimate, size, depth, is_fragment=node is None)
