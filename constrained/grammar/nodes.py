"""The nodes of the IR. A grammar is its root node.

Each node stands for a set of texts, made of Unicode scalar values (no surrogates), which engines
spell as UTF-8. Nodes compare by identity, may be shared, and never change once built, except that
a `Rule` gets its body late: it is the only way to form a cycle.

`Sequence`, `Choice` and `Repeat` belong to the parser, unless they lie inside a `Terminal` or one
of the other regular nodes. The native core reads these classes by their names and fields.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

Ranges = tuple[tuple[int, int], ...]
"""Code points as inclusive ranges: ascending, disjoint and free of surrogates."""


class Node:
    __slots__ = ()


@dataclass(slots=True, eq=False)
class Text(Node):
    text: str


@dataclass(slots=True, eq=False)
class Chars(Node):
    """Any one of these characters."""

    ranges: Ranges


@dataclass(slots=True, eq=False)
class Sequence(Node):
    parts: tuple[Node, ...]


@dataclass(slots=True, eq=False)
class Choice(Node):
    parts: tuple[Node, ...]


@dataclass(slots=True, eq=False)
class Repeat(Node):
    """`least` to `most` times the body; None is no upper bound. Counts are below `MAX_COUNT`."""

    body: Node
    least: int
    most: int | None


# Regular nodes. Below them lie only other regular nodes and the five above.


@dataclass(slots=True, eq=False)
class Terminal(Node):
    """A regular expression that runs without the parser. Its assertions see only its own span."""

    body: Node


@dataclass(slots=True, eq=False)
class Intersection(Node):
    parts: tuple[Node, ...]


@dataclass(slots=True, eq=False)
class Complement(Node):
    """Every text that the body does not match."""

    body: Node


@dataclass(slots=True, eq=False)
class Shortest(Node):
    """The body's matches that have no shorter match, the empty one included, as a prefix."""

    body: Node


@dataclass(slots=True, eq=False)
class Substrings(Node):
    """Any substring of the text, even the empty one."""

    text: str


@dataclass(slots=True, eq=False)
class Ahead(Node):
    """Asserts that the body matches *all* the rest of the nearest `Terminal` around it.

    So `(?=a)` is `Ahead(a ANY_TEXT)`, `(?!a)` is `Ahead(Complement(a ANY_TEXT))` and `\\Z` is
    `Ahead(EMPTY)`. The body may hold further assertions of both kinds.
    """

    body: Node


@dataclass(slots=True, eq=False)
class Behind(Node):
    """Asserts that the body matches *all* that the nearest `Terminal` around it has read so far.

    So `(?<=a)` is `Behind(ANY_TEXT a)` and `\\A` is `Behind(EMPTY)`. The body may hold `Behind`,
    but not `Ahead`.
    """

    body: Node


@dataclass(slots=True, eq=False)
class JsonString(Node):
    """A JSON string, with its quotes and under any escapes, whose decoded value matches the body."""

    body: Node


@dataclass(slots=True, eq=False)
class Multiple(Node):
    """The rest of a decimal number that, times `10**scale`, is a whole multiple of `modulus`.

    The digits so far leave `remainder`. Next come `least` to `most` more digits, and then, unless
    `places` is 0, an optional point with up to that many digits.
    """

    modulus: int
    remainder: int
    least: int
    most: int
    scale: int
    places: int


# The parser's nodes.


class Role(Enum):
    """What becomes of a rule in a parse tree."""

    BRANCH = auto()
    INLINE = auto()
    """Its children take its place."""
    INLINE_IF_ONE = auto()
    ALIAS = auto()
    """It takes the place of the rule around it."""
    LEAF = auto()
    """It has no name and no children, like a literal."""
    COLUMNS = auto()
    """Inline. Its body is a choice among the columns of one indented block, the most usual first."""


@dataclass(slots=True, eq=False, repr=False)
class Rule(Node):
    """A named node. Names are for people: two rules may share one."""

    name: str
    body: Node
    role: Role = Role.BRANCH
    priority: int = 0
    """In an ambiguous text, a parse tree prefers the rule with the higher one."""

    def __repr__(self) -> str:
        return f"Rule({self.name!r})"


@dataclass(slots=True, eq=False)
class Token(Node):
    """A special token. It has no bytes, so no text, wildcard or complement matches it."""

    id: int


@dataclass(slots=True, eq=False)
class Capture(Node):
    """Matches what the body does, and marks that span of the output with a label."""

    body: Node
    label: object


@dataclass(slots=True, eq=False)
class Sealed(Node):
    """A body that is already simplified and holds no captures, so that passes may skip it."""

    body: Node


@dataclass(slots=True, eq=False)
class Option:
    """One way to write a member, and the clauses that it satisfies."""

    body: Node
    satisfies: tuple[int, ...] = ()


@dataclass(slots=True, eq=False)
class Slot:
    """A member that appears at most once: its key, then one of its options."""

    key: Node
    options: tuple[Option, ...]
    required: bool = False
    absence_satisfies: tuple[int, ...] = ()


@dataclass(slots=True, eq=False)
class Extra:
    """Members that may appear many times: a key from a regular set, then one of the options.

    With a `capacity`, which is the number of keys in the set or less, no key comes twice. Keys
    are JSON, and are compared without regard to whitespace or escapes. Extras have no key in common.
    """

    key: Node
    options: tuple[Option, ...]
    capacity: int | None = None


@dataclass(slots=True, eq=False)
class Members(Node):
    """The inside of a JSON object or set: `least` to `most` members with separators between.

    The first `ordered` slots keep their order. The other slots may come anywhere, and the extras
    anywhere after the last ordered slot that is required.

    A clause is a condition such as "has key a, or lacks key b". Each of the clauses, numbered from 0,
    must be satisfied by some member or by some absent slot.
    """

    slots: tuple[Slot, ...]
    extras: tuple[Extra, ...]
    separator: Node
    ordered: int
    least: int = 0
    most: int | None = None
    clauses: int = 0


MAX_COUNT = 2**32 - 1
EMPTY = Text("")
NOTHING = Choice(())
ANY_CHAR = Chars(((0, 0xD7FF), (0xE000, 0x10FFFF)))
ANY_TEXT = Repeat(ANY_CHAR, 0, None)


# The lexer layer.


@dataclass(slots=True, eq=False)
class Gap:
    """What may stand between two lexemes: any number of the `ignored` ones, which have no gap themselves."""

    ignored: tuple[Lexeme, ...] = ()
    classes: tuple[Chars, ...] = ()
    """If a lookbehind sees the last character of an earlier lexeme: a partition of all characters, such
    that no lookbehind tells two members of one class apart."""
    exceptions: tuple[tuple[Lexeme, Lexeme], ...] = ()
    """Fewer lexemes compete here than elsewhere. One that equals the first of a pair in its pattern, rivals
    and exclusions takes those of the second."""


@dataclass(slots=True, eq=False)
class Lexeme(Node):
    """A text that the pattern matches, that is not `excluded`, and that is no shorter than any match of
    `rivals` from the same place. All three are regular. The assertions of `pattern` and `rivals` see the
    text around the lexeme, up to the nearest edge of the region.
    """

    pattern: Node
    rivals: Node = NOTHING
    excluded: Node = NOTHING
    gap: Gap | None = None
    """What may follow it. None keeps the gap before it."""
    source: Node | None = None
    """The rule or terminal that it was made from, for parse trees and captures; None if it is only layout."""


@dataclass(slots=True, eq=False, repr=False)
class Lexed(Node):
    """A region whose leaves are `Lexeme`s and `Embedded` nodes, with gaps between them and at both ends.

    It is a leaf to the passes that don't know it. The only counts in it are those of `?`, `*` and `+`.
    """

    body: Node
    gap: Gap
    """The one at its start."""
    source: Node = NOTHING
    """The rules as they were written."""


@dataclass(slots=True, eq=False, repr=False)
class Embedded(Node):
    """In a region, a grammar that is not lexed, such as JSON or a special token. Both its ends are edges."""

    body: Node
    gap: Gap


def sequence(*parts: Node) -> Node:
    """The concatenation of the parts, simplified where one is `EMPTY` or `NOTHING`."""
    if NOTHING in parts:
        return NOTHING
    if EMPTY in parts:
        parts = tuple(part for part in parts if part is not EMPTY)
    return Sequence(parts) if len(parts) > 1 else parts[0] if parts else EMPTY


def choice(parts: Iterable[Node]) -> Node:
    """The alternation of the parts, without those that are `NOTHING`."""
    kept = tuple([part for part in parts if part is not NOTHING])
    return Choice(kept) if len(kept) > 1 else kept[0] if kept else NOTHING


def repeat(body: Node, least: int, most: int | None) -> Node:
    if most is not None and most < least:
        return NOTHING
    if most == 0 or body is NOTHING:
        return NOTHING if least else EMPTY
    return body if least == most == 1 else Repeat(body, least, most)


def optional(body: Node) -> Node:
    return repeat(body, 0, 1)
