"""Lookbehinds that hold a lookahead, as `(?<=\\bto\\b)` does. The IR allows no `Ahead` inside a `Behind`.

An assertion at the end of a lookbehind is moved out of it. One that tests a single character, and has a
character after it, never reads past the lookbehind, so a `Terminal` around the body can limit its scope.
"""

from collections.abc import Iterator

from constrained.frontends.regex import assertions
from constrained.grammar import charsets
from constrained.grammar.nodes import (
    ANY_TEXT,
    EMPTY,
    Ahead,
    Behind,
    Chars,
    Choice,
    Complement,
    Node,
    Repeat,
    Sequence,
    Terminal,
    Text,
    choice,
    sequence,
)


def exact_lookbehind(body: Node, *, negated: bool) -> Node | None:
    """The assertion, or None if the IR can't express it."""
    if not _lookaheads(body):
        return assertions.lookbehind(body, negated=negated)
    options = []
    for alternative in body.parts if isinstance(body, Choice) else (body,):
        parts = list(alternative.parts) if isinstance(alternative, Sequence) else [alternative]
        moved: list[Node] = []
        while parts and not any(isinstance(node, Text | Chars) for node in _descendants(parts[-1])):
            moved.append(parts.pop())
        inside = sequence(*parts)
        if not (lookaheads := _lookaheads(inside)):
            options.append(sequence(assertions.lookbehind(inside, negated=False), *moved))
        elif all(map(_sees_one_character, lookaheads)) and _ends_in_a_character(inside):
            options.append(sequence(Behind(Terminal(sequence(ANY_TEXT, inside))), *moved))
        else:
            return None
    return assertions.lookahead(choice(options), negated=True) if negated else choice(options)


def _descendants(root: Node, into: tuple[type[Behind | Complement], ...] = ()) -> Iterator[Node]:
    """The nodes that make up a match, and those inside the given kinds of node."""
    pending, seen = [root], set()
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            yield node
            if isinstance(node, Sequence | Choice):
                pending += node.parts
            elif isinstance(node, Repeat | Behind | Complement) and type(node) in (Repeat, *into):
                pending.append(node.body)


def _lookaheads(root: Node) -> list[Ahead]:
    return [node for node in _descendants(root, (Behind, Complement)) if isinstance(node, Ahead)]


def _sees_one_character(assertion: Ahead) -> bool:
    body = assertion.body
    if isinstance(body, Repeat) and body.most == 1:
        body = body.body
    match body:
        case Sequence((first, rest)):
            return rest is ANY_TEXT and charsets.from_node(first) is not None
    return body is EMPTY


def _ends_in_a_character(root: Node) -> bool:
    pending = [root]
    while pending:
        match pending.pop():
            case Sequence(parts):
                pending.append(parts[-1])
            case Choice(parts):
                pending += parts
            case Repeat(body, least) if least:
                pending.append(body)
            case node if node is EMPTY or not isinstance(node, Text | Chars):
                return False
    return True
