"""Sets of arrays: unions of shapes, whose items are formulas."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from constrained.frontends.json_schema.algebra.counts import exceeds, tighter
from constrained.frontends.json_schema.algebra.formulas import FALSE, TRUE, Formula, all_of, negate


class Contains(NamedTuple):
    """From the index `start` on, `least` to `most` items are in `item`."""

    item: Formula
    least: int = 1
    most: int | None = None
    start: int = 0


@dataclass(slots=True, eq=False)
class ArrayShape:
    prefix: tuple[Formula, ...] = ()
    rest: Formula = TRUE
    least: int = 0
    most: int | None = None
    contains: tuple[Contains, ...] = ()
    unique: bool = False

    def item(self, index: int) -> Formula:
        return self.prefix[index] if index < len(self.prefix) else self.rest

    def size(self) -> int:
        return len(self.prefix) + len(self.contains)

    def meet(self, other: ArrayShape) -> ArrayShape:
        longest = max(len(self.prefix), len(other.prefix))
        return ArrayShape(
            tuple(all_of(self.item(index), other.item(index)) for index in range(longest)),
            all_of(self.rest, other.rest),
            max(self.least, other.least),
            tighter(self.most, other.most),
            tuple(dict.fromkeys(self.contains + other.contains)),
            self.unique or other.unique,
        )

    def violations(self, with_duplicates: bool) -> list[ArrayShape]:
        """The complement, as a union of shapes.

        No shape can say "has duplicates". So `uniqueItems` adds every array of two or more items if
        `with_duplicates` (an outer approximation), and otherwise none (an inner one).
        """
        found = [ArrayShape(most=self.least - 1)] if self.least else []
        if self.most is not None:
            found.append(ArrayShape(least=self.most + 1))
        for index, item in enumerate(self.prefix):
            if item is not TRUE:
                found.append(ArrayShape((*[TRUE] * index, negate(item)), least=index + 1))
        if self.rest is FALSE:
            found.append(ArrayShape(least=len(self.prefix) + 1))
        elif self.rest is not TRUE:
            found.append(ArrayShape(contains=(Contains(negate(self.rest), start=len(self.prefix)),)))
        for wanted in self.contains:
            if wanted.least:
                found.append(ArrayShape(contains=(wanted._replace(least=0, most=wanted.least - 1),)))
            if wanted.most is not None:
                found.append(ArrayShape(contains=(wanted._replace(least=wanted.most + 1, most=None),)))
        if self.unique and with_duplicates:
            found.append(ArrayShape(least=2))
        return found

    def is_empty(self, is_empty: Callable[[Formula], bool]) -> bool:
        """True only if the shape is provably empty."""
        if exceeds(self.least, self.most):
            return True
        if any(is_empty(self.item(index)) for index in range(min(self.least, len(self.prefix) + 1))):
            return True
        return any(
            exceeds(wanted.start + wanted.least, self.most)
            or (wanted.start >= len(self.prefix) and is_empty(all_of(self.rest, wanted.item)))
            for wanted in self.contains
            if wanted.least
        )


ALL_ARRAYS = (ArrayShape(),)
