"""Print a grammar as readable KBNF. A node that is used twice, or nested deeply, gets a rule of its own."""

import re
import string
import unicodedata
from collections import Counter
from itertools import accumulate

from constrained.errors import GrammarError
from constrained.grammar.costs import least_costs, parser_children
from constrained.grammar.nodes import (
    Chars,
    Choice,
    Node,
    Repeat,
    Rule,
    Sequence,
    Shortest,
    Substrings,
    Terminal,
    Text,
    Token,
)
from constrained.grammar.walk import reachable
from constrained.limits import DEFAULT_LIMITS, Limits
from constrained.printer.plain import to_plain
from constrained.printer.quoting import POSTFIX, quoted, quoted_regex

_WIDTH = 100
_MAX_DEPTH = 12
_SHORT_ENOUGH_TO_REPEAT = 24


def to_kbnf(root: Node, *, start: str = "start", limits: Limits = DEFAULT_LIMITS) -> str:
    """Rules whose `start` matches the same texts, or a `GrammarError` that says why KBNF has none.

    Any `start` but the default also prefixes the other rules' names, so that results can be joined.
    """
    return _Printer(to_plain(root, limits, for_reading=True), start).rules()


class _Printer:
    def __init__(self, root: Node, start: str) -> None:
        self.productive = least_costs(root, lambda leaf: 1)
        if root not in self.productive:
            raise GrammarError("no text matches this format")
        self.uses = Counter(part for node in reachable(root, self.parts) for part in self.parts(node))
        # The kbnf package can't run a start rule that is left-recursive, so none refers to it.
        first = Rule(start, root.body if isinstance(root, Rule) and not self.uses[root] else root)
        self.names: dict[Node, str] = {first: start}
        self.prefix = "" if start == "start" else f"{start}_"
        self.taken = {start}
        self.numbers: Counter[str] = Counter()
        self.pending: list[Node] = [first]

    def rules(self) -> str:
        return "".join(self.definition(node) for node in self.pending)

    def definition(self, node: Node) -> str:
        name = self.names[node]
        alternatives = self.reference(node.body, 0) if isinstance(node, Rule) else self.alternatives(node, 0)
        line = f"{name} ::= {' | '.join(alternatives)};\n"
        if len(line) <= _WIDTH:
            return line
        return f"{name} ::= " + f"\n{' ' * len(name)}   | ".join(alternatives) + ";\n"

    def parts(self, node: Node) -> list[Node]:
        return [part for part in parser_children(node) if part in self.productive]

    def is_shared(self, node: Node) -> bool:
        if isinstance(node, Rule):
            return True
        if self.uses[node] < 2:
            return False
        inner = node.body if isinstance(node, Repeat) else node
        return bool(parser_children(inner)) or len(_string(inner)) > _SHORT_ENOUGH_TO_REPEAT

    def alternatives(self, node: Node, depth: int) -> list[str]:
        """The node written out, whether or not it has a name."""
        parts = self.parts(node)
        if isinstance(node, Choice):
            return [each for part in parts for each in self.reference(part, depth + 1)]
        if isinstance(node, Sequence):
            return [" ".join(self.item(part, depth + 1) for part in parts)]
        if not isinstance(node, Repeat):
            return [_string(node)]
        if not parts:
            return ['""']
        return [self.item(node.body, depth + 1, atomic=True) + POSTFIX[node.least, node.most]]

    def reference(self, node: Node, depth: int) -> list[str]:
        is_deep = depth > _MAX_DEPTH and parser_children(node)
        return [self.name(node)] if self.is_shared(node) or is_deep else self.alternatives(node, depth)

    def item(self, node: Node, depth: int, *, atomic: bool = False) -> str:
        alternatives = self.reference(node, depth)
        source = " | ".join(alternatives)
        if node in self.names or not (len(alternatives) > 1 or (atomic and parser_children(node))):
            return source
        # The kbnf package pairs brackets even inside quotes.
        return f"({source})" if _is_balanced(source) else self.name(node)

    def name(self, node: Node) -> str:
        if node not in self.names:
            name = stem = self.prefix + stem_of(node)
            while name in self.taken:
                self.numbers[stem] += 1
                name = f"{stem}_{self.numbers[stem] + 1}"
            self.names[node] = name
            self.taken.add(name)
            self.pending.append(node)
        return self.names[node]


def stem_of(node: Node) -> str:
    """A rule's name, or else that of the one punctuation mark in a terminal, such as `comma`."""
    name = node.name if isinstance(node, Rule) else "part"
    if isinstance(node, Terminal):
        parts = reachable(node)
        marks = {each.text for each in parts if isinstance(each, Text)}
        is_blank = all(
            chr(each.ranges[-1][1]) <= " " for each in parts if isinstance(each, Chars) and each.ranges
        )
        if is_blank and len(marks) == 1 and (mark := marks.pop()) in set(string.punctuation):
            name = unicodedata.name(mark).lower()
    return re.sub(r"\W|^(?=\d|$)", "_", name, flags=re.ASCII)


def _string(leaf: Node) -> str:
    if isinstance(leaf, Token):
        raise GrammarError(f"KBNF has no special tokens, and this format holds token {leaf.id}")
    if isinstance(leaf, Text | Substrings):
        return "#substrs" * isinstance(leaf, Substrings) + quoted(leaf.text)
    assert isinstance(leaf, Terminal | Shortest)
    return ("#e" if isinstance(leaf, Shortest) else "#") + quoted_regex(leaf.body)


def _is_balanced(source: str) -> bool:
    depths = list(accumulate((1 if mark == "(" else -1 for mark in re.findall("[()]", source)), initial=0))
    return min(depths) == depths[-1] == 0
