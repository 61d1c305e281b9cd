"""Replace each character of a plain regex with its encodings, such as the escapes of a JSON string."""

from collections import defaultdict
from collections.abc import Callable, Generator
from functools import lru_cache

from constrained.grammar import charsets
from constrained.grammar.nodes import Chars, Choice, Node, Ranges, Repeat, Text, choice, repeat, sequence
from constrained.grammar.walk import children, each, evaluate

_UNESCAPED = charsets.negate(charsets.spanning("\x00\x1f", '"', "\\"))
_SHORT_ESCAPES = dict(zip('"\\/\b\f\n\r\t', '"\\/bfnrt', strict=True))
_FIRST_ASTRAL, _FIRST_HIGH, _FIRST_LOW, _BLOCK = 0x10000, 0xD800, 0xDC00, 0x400


def respelled(regex: Node, spell: Callable[[Ranges], Node]) -> Node:
    """The regex with each character or class replaced by its spellings."""

    def visit(node: Node) -> Generator[Node, Node, Node]:
        if isinstance(node, Text):
            return sequence(*[spell(charsets.of(char)) for char in node.text])
        if isinstance(node, Chars):
            return spell(node.ranges)
        parts: list[Node] = yield from each(children(node))
        if isinstance(node, Repeat):
            return repeat(parts[0], node.least, node.most)
        return choice(parts) if isinstance(node, Choice) else sequence(*parts)

    return evaluate(regex, visit)


@lru_cache(maxsize=1024)
def in_json_string(ranges: Ranges) -> Node:
    """Every way that JSON writes one of these characters."""
    letters = (
        letter for char, letter in _SHORT_ESCAPES.items() if charsets.intersect(charsets.of(char), ranges)
    )
    units = [_hex(_window(ranges, 0, _FIRST_ASTRAL), 4)]
    astral = _window(ranges, _FIRST_ASTRAL, _BLOCK * _BLOCK)
    for lows, blocks in _blocks_by_content(astral, _BLOCK).items():
        highs = tuple((_FIRST_HIGH + block, _FIRST_HIGH + block) for block in blocks)
        lows = tuple((_FIRST_LOW + first, _FIRST_LOW + last) for first, last in lows)
        units.append(sequence(_hex(highs, 4), Text("\\u"), _hex(lows, 4)))
    escape = choice([charsets.to_node(charsets.of(letters)), sequence(Text("u"), choice(units))])
    return choice([charsets.to_node(charsets.intersect(ranges, _UNESCAPED)), sequence(Text("\\"), escape)])


def _hex(numbers: Ranges, digits: int) -> Node:
    """A regex for these numbers, written with `digits` hex digits of either case."""
    if numbers and charsets.size(numbers) == 16**digits:
        return repeat(_digits(list(range(16))), digits, digits)
    rests = _blocks_by_content(numbers, 16 ** (digits - 1))
    return choice([sequence(_digits(leads), _hex(rest, digits - 1)) for rest, leads in rests.items()])


def _digits(values: list[int]) -> Node:
    return charsets.to_node(charsets.of("".join(f"{value:x}{value:X}" for value in values)))


def _blocks_by_content(numbers: Ranges, width: int) -> dict[Ranges, list[int]]:
    """Split the numbers into blocks of `width`, and group the blocks that hold the same offsets."""
    contents: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for first, last in numbers:
        for block in range(first // width, last // width + 1):
            start = block * width
            contents[block].append((max(first - start, 0), min(last - start, width - 1)))
    groups: dict[Ranges, list[int]] = defaultdict(list)
    for block, content in contents.items():
        groups[tuple(content)].append(block)
    return groups


def _window(numbers: Ranges, start: int, width: int) -> Ranges:
    inside = charsets.intersect(numbers, ((start, start + width - 1),))
    return tuple((first - start, last - start) for first, last in inside)
