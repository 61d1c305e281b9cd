"""The normal form of a set of JSON values: one part for each type."""

from dataclasses import dataclass
from functools import cache

from constrained.frontends.json_schema.algebra.arrays import ALL_ARRAYS, ArrayShape
from constrained.frontends.json_schema.algebra.formulas import Formula
from constrained.frontends.json_schema.algebra.numbers import ALL_NUMBERS, INTEGERS, Numbers
from constrained.frontends.json_schema.algebra.objects import ALL_OBJECTS, ObjectShape
from constrained.frontends.json_schema.algebra.strings import ALL_STRINGS, NO_STRINGS, Strings
from constrained.grammar.nodes import NOTHING

ALL_LITERALS = frozenset(["null", "true", "false"])


@dataclass(slots=True, eq=False)
class Values(Formula):
    """A union over the JSON types; the literals are `null`, `true` and `false`. Treated as immutable."""

    literals: frozenset[str] = frozenset()
    numbers: Numbers = ()
    strings: Strings = NO_STRINGS
    arrays: tuple[ArrayShape, ...] = ()
    objects: tuple[ObjectShape, ...] = ()

    def listed_scalars(self) -> list[object] | None:
        """All the values, if the set is a finite list of strings and numbers."""
        if self.literals or self.arrays or self.objects or self.strings.language is not NOTHING:
            return None
        if any(interval.low != interval.high for interval in self.numbers):
            return None
        return [*self.strings.texts, *(interval.low[0] for interval in self.numbers)]


NO_VALUES = Values()
ALL_VALUES = Values(ALL_LITERALS, ALL_NUMBERS, ALL_STRINGS, ALL_ARRAYS, ALL_OBJECTS)
TYPE_NAMES = ("null", "boolean", "integer", "number", "string", "array", "object")


@cache
def values_of_types(names: frozenset[str]) -> Values:
    return Values(
        frozenset(["null"] * ("null" in names) + ["true", "false"] * ("boolean" in names)),
        ALL_NUMBERS if "number" in names else INTEGERS if "integer" in names else (),
        ALL_STRINGS if "string" in names else NO_STRINGS,
        ALL_ARRAYS if "array" in names else (),
        ALL_OBJECTS if "object" in names else (),
    )


VALUES_OF_TYPE = {name: values_of_types(frozenset([name])) for name in TYPE_NAMES}
