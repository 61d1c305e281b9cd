"""A grammar in the form that the kbnf package runs correctly.

That form has no brackets, no empty or unproductive rules, and no rule that is merely another's name. The
package also has no end token and no special tokens, and finishes at the first sentence. So NUL serves
as an escape, in the grammar and the vocabulary alike: doubled it is itself, and with another byte it
marks the end or a special token. Every sentence then ends with the end token.
"""

from constrained.errors import GrammarError
from constrained.grammar import charsets
from constrained.grammar.costs import least_costs
from constrained.grammar.nodes import (
    EMPTY,
    Choice,
    Node,
    Ranges,
    Repeat,
    Rule,
    Sequence,
    Terminal,
    Text,
    Token,
    choice,
    sequence,
)
from constrained.limits import Limits
from constrained.printer.plain import to_plain
from constrained.printer.quoting import quoted, quoted_regex
from constrained.printer.spelling import respelled

END = b"\0\1"

_NUL = charsets.of("\0")
_Symbol = int | str
"""The number of a rule, or a KBNF string."""
_Alternative = tuple[_Symbol, ...]


def escaped(data: bytes) -> bytes:
    return data.replace(b"\0", b"\0\0")


def special(token: int) -> bytes:
    return b"\0\2%d;" % token


def rules_for(grammar: Node, limits: Limits) -> tuple[str, set[int]]:
    """The KBNF text, and the special tokens that it names."""
    root = to_plain(grammar, limits, for_reading=False)
    lengths = least_costs(root, lambda leaf: int(leaf is not EMPTY))
    if root not in lengths:
        raise GrammarError("no text matches this format")
    rules = _EpsilonFreeRules(lengths)
    start = rules.without_empty((root, quoted(END.decode())))
    return rules.text(start), {node.id for node in lengths if isinstance(node, Token)}


class _EpsilonFreeRules:
    """Each node's rule matches the node's texts, except the empty one."""

    def __init__(self, lengths: dict[Node, int]) -> None:
        self.lengths = lengths
        self.symbols: dict[Node, _Symbol] = {node: _symbol(node, at) for at, node in enumerate(lengths)}
        self.bodies: dict[int, list[_Alternative]] = {}
        self.count = len(lengths)
        for node, symbol in self.symbols.items():
            if isinstance(symbol, int):
                self.bodies[symbol] = self.alternatives(node, symbol)
        self.drop_unproductive()

    def alternatives(self, node: Node, number: int) -> list[_Alternative]:
        if isinstance(node, Sequence):
            return self.without_empty(node.parts)
        if isinstance(node, Choice):
            return [(self.symbols[part],) for part in node.parts if part in self.symbols]
        if not isinstance(node, Rule | Repeat) or node.body not in self.symbols:
            return []
        body = self.symbols[node.body]
        return [(body,), (number, body)] if isinstance(node, Repeat) and node.most is None else [(body,)]

    def without_empty(self, parts: tuple[Node | str, ...]) -> list[_Alternative]:
        """The nonempty alternatives of a sequence. Prefixes become rules, to keep their number small."""
        ways: list[_Alternative] = [()]
        for part in parts:
            is_optional = not isinstance(part, str) and not self.lengths[part]
            if len(ways) > 2:
                self.bodies[self.count] = [way for way in ways if way]
                ways = [(self.count,), *(way for way in ways if not way)]
                self.count += 1
            symbol = part if isinstance(part, str) else self.symbols[part]
            ways = [(*way, symbol) for way in ways] + (ways if is_optional else [])
        return [way for way in ways if way]

    def drop_unproductive(self) -> None:
        """Remove the rules that matched only the empty text, and so match nothing here."""
        nodes = {number: Rule("", EMPTY) for number in self.bodies}
        for number, ways in self.bodies.items():
            nodes[number].body = choice(
                sequence(*[nodes[symbol] for symbol in way if isinstance(symbol, int)]) for way in ways
            )
        productive = least_costs(Choice(tuple(nodes.values())), lambda leaf: 0)
        self.bodies = {number: ways for number, ways in self.bodies.items() if nodes[number] in productive}

    def flattened(self, ways: list[_Alternative]) -> list[_Alternative]:
        """The productive alternatives, with unit productions (`a ::= b`) replaced by what they derive."""
        pending, seen, found = list(ways), set(ways), []
        for way in pending:
            if any(isinstance(symbol, int) and symbol not in self.bodies for symbol in way):
                continue
            if len(way) > 1 or isinstance(way[0], str):
                found.append(way)
                continue
            fresh = [each for each in dict.fromkeys(self.bodies[way[0]]) if each not in seen]
            seen.update(fresh)
            pending += fresh
        return found

    def text(self, start: list[_Alternative]) -> str:
        lines = []
        pending, seen = [("start", start)], set[_Symbol]()
        for name, ways in pending:
            ways = self.flattened(ways)
            for symbol in (symbol for way in ways for symbol in way):
                if isinstance(symbol, int) and symbol not in seen:
                    seen.add(symbol)
                    pending.append((f"r{symbol}", self.bodies[symbol]))
            written = (
                " ".join(f"r{each}" if isinstance(each, int) else each for each in way) for way in ways
            )
            lines.append(f"{name} ::= {' | '.join(written)};\n")
        return "".join(lines)


def _symbol(node: Node, number: int) -> _Symbol:
    if isinstance(node, Text) and node.text:
        return quoted(escaped(node.text.encode()).decode())
    if isinstance(node, Terminal):
        return "#" + quoted_regex(respelled(node.body, _with_nul_doubled))
    return quoted(special(node.id).decode()) if isinstance(node, Token) else number


def _with_nul_doubled(ranges: Ranges) -> Node:
    if ranges[0][0]:
        return charsets.to_node(ranges)
    return choice([Text("\0\0"), charsets.to_node(charsets.subtract(ranges, _NUL))])
