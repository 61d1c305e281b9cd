"""Print a lowered grammar as GBNF text that stays within the limits of llama.cpp's parser.

That parser makes a rule for each group and each optional copy of a repetition. It refuses a repetition that
makes 2,000 rules, and reads a larger upper bound as none at all. So large counts are split into blocks, and a
group that would multiply too many rules gets a name.
"""

import re
from collections import Counter
from collections.abc import Generator
from typing import NamedTuple

from constrained.grammar import charsets
from constrained.grammar.nodes import (
    ANY_CHAR,
    Chars,
    Choice,
    Node,
    Ranges,
    Repeat,
    Rule,
    Sequence,
    Text,
    Token,
    choice,
    repeat,
    sequence,
)
from constrained.grammar.walk import children, each, evaluate, reachable
from constrained.printer.quoting import POSTFIX

_MAX_COUNT = 1000
_MAX_DEPTH = 12
_MAX_CHAIN = 100
_SHORT_ENOUGH_TO_REPEAT = 24
_ESCAPES = {"\n": r"\n", "\t": r"\t", "\r": r"\r"}
_CHOICE, _SEQUENCE, _ATOM = range(3)


class _Source(NamedTuple):
    text: str
    binds: int = _ATOM
    rules: int = 0
    """How many rules llama.cpp makes for it."""
    depth: int = 0
    """How deeply its groups are nested."""
    chain: int = 0
    """How many optional items it begins with, also in the rules that it names."""


def printed(root: Node) -> str:
    return _Printer(root).rules()


class _Printer:
    def __init__(self, root: Node) -> None:
        self.uses = Counter(part for node in reachable(root) for part in children(node))
        self.root = Rule("root", root.body if isinstance(root, Rule) and not self.uses[root] else root)
        self.known: dict[Node, _Source] = {}
        self.definitions: dict[str, str] = {}
        self.numbers: Counter[str] = Counter()
        self.names_by_text: dict[str, str] = {}

    def rules(self) -> str:
        evaluate(self.root, self.visit, self.known)
        return "".join(f"{name} ::= {body}\n" for name, body in self.definitions.items())

    def visit(self, node: Node) -> Generator[Node, _Source, _Source]:
        if isinstance(node, Rule):
            reference = self.known[node] = _Source(self.fresh_name(node.name))
            self.definitions[reference.text] = (yield node.body).text
            return reference
        if isinstance(node, Repeat) and max(node.least, node.most or 0) > _MAX_COUNT:
            source = yield _in_blocks(Rule("item", node.body), node.least, node.most)
        elif isinstance(node, Repeat):
            source = self.repetition((yield node.body), node.least, node.most)
        elif isinstance(node, Choice):
            source = _joined(" | ", (yield from each(node.parts)), _CHOICE)
        elif isinstance(node, Sequence):
            source = self.concatenation((yield from each(node.parts)))
        else:
            source = _Source(_leaf(node))
        is_worth_sharing = len(source.text) > _SHORT_ENOUGH_TO_REPEAT or source.rules > 2
        if (self.uses[node] > 1 and is_worth_sharing) or source.depth > _MAX_DEPTH:
            return self.named(source)
        return source

    def concatenation(self, parts: list[_Source]) -> _Source:
        chain = 0
        for number, part in enumerate(parts):
            chain += part.chain
            if not part.text.endswith("?"):
                break
            if sum(later.chain for later in parts[number + 1 : number + 2]) >= _MAX_CHAIN:
                # llama.cpp's search for left recursion gives up 256 rules deep, as in an object with so many
                # optional keys. It does not look past an optional item that has a name.
                parts[number] = self.named(part)
        return _joined(" ", [_grouped(part, _SEQUENCE) for part in parts], _SEQUENCE)._replace(chain=chain)

    def repetition(self, body: _Source, least: int, most: int | None) -> _Source:
        item = _grouped(body, _ATOM)
        if item.rules * max(least, most or 1) > _MAX_COUNT:
            item = self.named(body)
        counts = f"{least}" if least == most else f"{least},{most or ''}"
        text = item.text + POSTFIX.get((least, most), f"{{{counts}}}")
        rules = item.rules + (1 if most is None else most - least)
        return _Source(text, _SEQUENCE, rules, item.depth, chain=int(not least))

    def named(self, source: _Source) -> _Source:
        if source.text not in self.names_by_text:
            name = self.names_by_text[source.text] = self.fresh_name("part")
            self.definitions[name] = source.text
        return _Source(self.names_by_text[source.text], chain=source.chain)

    def fresh_name(self, wanted: str) -> str:
        name = stem = re.sub(r"[^A-Za-z0-9]+", "-", wanted).strip("-") or "part"
        if not stem[0].isalpha():
            name = stem = f"part-{stem}"
        while name in self.definitions:
            self.numbers[stem] += 1
            name = f"{stem}-{self.numbers[stem] + 1}"
        self.definitions[name] = ""
        return name


def _in_blocks(item: Node, least: int, most: int | None) -> Node:
    """A repetition in terms of blocks of `_MAX_COUNT` items. A text falls into blocks in one way only."""
    block = Rule("block", repeat(item, _MAX_COUNT, _MAX_COUNT))

    def exactly(count: int) -> Node:
        blocks, rest = divmod(count, _MAX_COUNT)
        return sequence(repeat(block, blocks, blocks), repeat(item, rest, rest))

    if most is None:
        return sequence(exactly(least), repeat(item, 0, None))
    blocks, rest = divmod(most - least, _MAX_COUNT)
    fewer_blocks = sequence(repeat(block, 0, blocks - 1), repeat(item, 0, _MAX_COUNT - 1))
    all_blocks = sequence(repeat(block, blocks, blocks), repeat(item, 0, rest))
    return sequence(exactly(least), choice([fewer_blocks, all_blocks]))


def _joined(separator: str, parts: list[_Source], binds: int) -> _Source:
    text = separator.join(part.text for part in parts)
    return _Source(text, binds, sum(part.rules for part in parts), max(part.depth for part in parts))


def _grouped(source: _Source, binds: int) -> _Source:
    if source.binds >= binds:
        return source
    return _Source(f"({source.text})", _ATOM, source.rules + 1, source.depth + 1)


def _leaf(node: Node) -> str:
    if isinstance(node, Token):
        return f"<[{node.id}]>"
    if isinstance(node, Chars):
        return _character_class(node.ranges)
    assert isinstance(node, Text)
    return '"' + "".join("\\" + char if char in '"\\' else _visible(char) for char in node.text) + '"'


def _character_class(ranges: Ranges) -> str:
    if ranges == ANY_CHAR.ranges:
        return "."
    # Under `[^é]`, llama.cpp refuses a token that is only the first byte of `è`. So only ASCII is negated.
    others = charsets.negate(ranges)
    negated = others[-1][1] < 0x80
    members = []
    for first, last in others if negated else ranges:
        low, high = (_class_member(chr(code)) for code in (first, last))
        members.append(low if first == last else low + high if first + 1 == last else f"{low}-{high}")
    return f"[{'^' * negated}{''.join(members)}]"


def _class_member(char: str) -> str:
    # Older releases of llama.cpp have no escape `\-`.
    return "\\" + char if char in "[]\\" else _in_hex(char) if char in "^-" else _visible(char)


def _visible(char: str) -> str:
    return char if char.isprintable() else _ESCAPES.get(char) or _in_hex(char)


def _in_hex(char: str) -> str:
    code = ord(char)
    return rf"\x{code:02X}" if code < 0x80 else rf"\u{code:04X}" if code < 0x10000 else rf"\U{code:08X}"
