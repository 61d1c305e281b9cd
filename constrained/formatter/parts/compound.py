"""Parts that get their grammar only in a format: they hold other parts, or name a special token."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from constrained.errors import GrammarError
from constrained.formatter.parts.basic import ChoiceExtractor, Part, fresh_nonterminal
from constrained.formatter.parts.extractor import Extractor
from constrained.grammar import nodes
from constrained.grammar.nodes import EMPTY, MAX_COUNT, Node
from constrained.limits import Limits
from constrained.vocabulary import Vocabulary

Piece = Extractor | str


@dataclass(frozen=True)
class Setting:
    """What a format gives its parts. A part on its own has no vocabulary."""

    node_of: Callable[[Piece], Node]
    limits: Limits
    vocabulary: Vocabulary | None = None


class Match(NamedTuple):
    """One place of a part in the output."""

    part: Extractor
    value: Callable[[], Any]


class Compound(Part):
    _is_leaf = False

    @abstractmethod
    def _link(self, setting: Setting) -> Node: ...

    def _pieces(self) -> Iterable[Piece]:
        """What `_link` may ask the nodes of."""
        return ()

    def _combined(self, text: str, inner: list[Match]) -> Any:
        """The value, given the parts that lie directly inside."""
        return self._value(text)

    def _compile(self, limits: Limits) -> Node:
        from constrained.formatter.parts.linker import link

        return link([self], {part.kbnf_reference: part for part in with_inner_parts(self)}, limits)

    def extract(self, input_str: str) -> tuple[str, Any] | None:
        from constrained.formatter.captures.reader import value_of

        if (found := super().extract(input_str)) is None:
            return None
        return found[0], value_of(self._grammar(), input_str[: len(input_str) - len(found[0])])


def pieces_of(part: Extractor) -> Iterable[Piece]:
    if isinstance(part, ChoiceExtractor):
        return part._choices
    return part._pieces() if isinstance(part, Compound) else ()


def with_inner_parts(part: Extractor) -> list[Extractor]:
    """Each part once, after those that it holds."""
    found: dict[str, Extractor] = {}

    def visit(piece: Piece) -> None:
        if isinstance(piece, Extractor) and piece.kbnf_reference not in found:
            for inner in pieces_of(piece):
                visit(inner)
            found[piece.kbnf_reference] = piece

    visit(part)
    return list(found.values())


def check_count(name: str, count: int | None, *, may_be_none: bool = True) -> None:
    if count is None and may_be_none:
        return
    if not isinstance(count, int) or isinstance(count, bool):
        raise TypeError(f"{name} must be an integer, not {count!r}")
    if not 0 <= count < MAX_COUNT // 2:
        raise GrammarError(f"{name} must be from 0 to {MAX_COUNT // 2 - 1}, not {count}")


def check_range(least_name: str, least: int, most_name: str, most: int | None) -> None:
    check_count(least_name, least, may_be_none=False)
    check_count(most_name, most)
    if most is not None and most < least:
        raise GrammarError(f"{most_name}={most} is less than {least_name}={least}")


class Template(Compound):
    """Text and parts in a row. With one part, its value is that part's; otherwise it is the text."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        super().__init__(fresh_nonterminal("template"))
        self._row = tuple(pieces)

    def _pieces(self) -> Iterable[Piece]:
        return self._row

    def _link(self, setting: Setting) -> Node:
        return nodes.sequence(*map(setting.node_of, self._row))

    def _combined(self, text: str, inner: list[Match]) -> Any:
        return inner[0].value() if len(inner) == 1 else text


class OptionalPart(Compound):
    def __init__(self, body: Template, capture_name: str | None) -> None:
        super().__init__(fresh_nonterminal("optional"), capture_name)
        self._body = body

    def _pieces(self) -> Iterable[Piece]:
        return (self._body,)

    def _link(self, setting: Setting) -> Node:
        return nodes.optional(setting.node_of(self._body))

    def _combined(self, text: str, inner: list[Match]) -> Any:
        return inner[0].value() if inner else None


class RepeatPart(Compound):
    def __init__(
        self, body: Template, separator: Template, least: int, most: int | None, capture_name: str | None
    ) -> None:
        super().__init__(fresh_nonterminal("repeat"), capture_name)
        check_range("min_count", least, "max_count", most)
        self._body, self._separator = body, separator
        self._least, self._most = least, most

    def _pieces(self) -> Iterable[Piece]:
        return self._body, self._separator

    def _link(self, setting: Setting) -> Node:
        body, least, most = setting.node_of(self._body), self._least, self._most
        if most == 0:
            return EMPTY
        if not self._separator._row:
            return nodes.repeat(body, least, most)
        another = nodes.sequence(setting.node_of(self._separator), body)
        some = nodes.sequence(body, nodes.repeat(another, max(least - 1, 0), most and most - 1))
        return some if least else nodes.optional(some)

    def _combined(self, text: str, inner: list[Match]) -> Any:
        return [match.value() for match in inner if match.part is self._body]
