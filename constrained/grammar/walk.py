"""Walks over grammars of any depth, without recursion."""

from collections.abc import Callable, Generator, Hashable, Iterable
from copy import copy
from typing import TypeVar

from constrained.grammar.nodes import (
    EMPTY,
    Ahead,
    Behind,
    Capture,
    Chars,
    Choice,
    Complement,
    Intersection,
    JsonString,
    Node,
    Repeat,
    Rule,
    Sealed,
    Sequence,
    Shortest,
    Terminal,
    Text,
)

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


def evaluate(
    root: Key, visit: Callable[[Key], Generator[Key, Value, Value]], known: dict[Key, Value] | None = None
) -> Value:
    """Runs a recursive function, written with `yield key` for each call to itself, once per key.

    To end a cycle, `visit` puts a stand-in into `known` before it yields.
    """
    known = {} if known is None else known
    stack = [] if root in known else [(root, visit(root))]
    answer = None
    while stack:
        key, running = stack[-1]
        try:
            wanted = next(running) if answer is None else running.send(*answer)
        except StopIteration as finished:
            known[key] = finished.value
            answer = (known[stack.pop()[0]],)
        else:
            answer = (known[wanted],) if wanted in known else None
            if answer is None:
                stack.append((wanted, visit(wanted)))
    return known[root]


def each(keys: Iterable[Key]) -> Generator[Key, Value, list[Value]]:
    """For `values = yield from each(keys)` in a `visit`, since a comprehension can't yield."""
    values = []
    for key in keys:
        values.append((yield key))
    return values


def children(node: Node) -> tuple[Node, ...]:
    """The nodes that make up a node's text. Assertions and `Members` count as leaves."""
    if isinstance(node, Sequence | Choice | Intersection):
        return node.parts
    if isinstance(node, Repeat | Rule | Terminal | Capture | Sealed | Complement | Shortest | JsonString):
        return (node.body,)
    return ()


def reachable(root: Node, below: Callable[[Node], Iterable[Node]] = children) -> list[Node]:
    """Each node once, in breadth-first order."""
    found, seen = [root], {root}
    for node in found:
        for child in below(node):
            if child not in seen:
                seen.add(child)
                found.append(child)
    return found


def own_nodes(rule: Rule, below: Callable[[Node], Iterable[Node]] = children) -> list[Node]:
    """The nodes of a rule's body, down to the names of rules."""
    return reachable(rule.body, lambda node: () if isinstance(node, Rule) else below(node))


def may_be_empty(regular: Node) -> bool:
    """False only if the node surely does not match the empty text; exact for a plain regex."""

    def visit(node: Node) -> Generator[Node, bool, bool]:
        if isinstance(node, Text):
            return not node.text
        if isinstance(node, Chars | JsonString):
            return False
        if isinstance(node, Complement) or (isinstance(node, Repeat) and not node.least):
            return True
        answers: list[bool] = yield from each(children(node))
        return any(answers) if isinstance(node, Choice) else all(answers)

    return evaluate(regular, visit)


def rewritten(root: Node, replace: Callable[[Node], Node | None]) -> Node:
    """A copy of the parser's part of a grammar. Where `replace` gives a node, that is copied instead."""
    known: dict[Node, Node] = {}

    def visit(node: Node) -> Generator[Node, Node, Node]:
        if (other := replace(node)) is not None:
            return (yield other)
        if isinstance(node, Sequence | Choice):
            return type(node)(tuple((yield from each(node.parts))))
        if not isinstance(node, Repeat | Rule | Capture | Sealed):
            return node
        twin = known[node] = copy(node)
        twin.body = yield node.body
        return twin

    return evaluate(root, visit, known)


def without_assertions(root: Node) -> Node:
    """A copy of a regex, or of rules, without anchors and lookaround. It matches at least the same texts."""

    def replacement(node: Node) -> Node | None:
        return (
            EMPTY if isinstance(node, Ahead | Behind) else node.body if isinstance(node, Terminal) else None
        )

    return rewritten(root, replacement)


def has_assertions(body: Node) -> bool:
    """Whether a terminal's body holds anchors or lookaround of its own."""
    nodes = reachable(body, lambda node: () if isinstance(node, Terminal) else children(node))
    return any(isinstance(node, Ahead | Behind) for node in nodes)
