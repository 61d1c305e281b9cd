"""The normal form of a set of JSON values: one part for each type."""

from dataclasses import dataclass

from constrained.frontends.json_schema.algebra.arrays import ALL_ARRAYS, ArrayShape
from constrained.frontends.json_schema.algebra.formulas import Formula
from constrained.frontends.json_schema.algebra.numbers import ALL_NUMBERS, Numbers
from constrained.frontends.json_schema.algebra.objects import ALL_OBJECTS, ObjectShape
from constrained.frontends.json_schema.algebra.strings import ALL_STRINGS, NO_STRINGS, Strings
from constrained.grammar.nodes import NOTHING

ALL_WORDS = frozenset(["null", "true", "false"])


@dataclass(slots=True, eq=False)
class Values(Formula):
    """Never changed once made."""

    words: frozenset[str] = frozenset()
    numbers: Numbers = ()
    strings: Strings = NO_STRINGS
    arrays: tuple[ArrayShape, ...] = ()
    objects: tuple[ObjectShape, ...] = ()

    def listed_scalars(self) -> list[object] | None:
        """All the values, if they are no more than a list of strings and numbers."""
        if self.words or self.arrays or self.objects or self.strings.language is not NOTHING:
            return None
        if any(span.low != span.high for span in self.numbers):
            return None
        return [*self.strings.texts, *(span.low[0] for span in self.numbers)]


NO_VALUES = Values()
ALL_VALUES = Values(ALL_WORDS, ALL_NUMBERS, ALL_STRINGS, ALL_ARRAYS, ALL_OBJECTS)
