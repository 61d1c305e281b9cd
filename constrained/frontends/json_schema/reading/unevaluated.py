"""`unevaluatedProperties` and `unevaluatedItems`, as formulas without annotations.

Each schema that applies to the same value evaluates some keys or items, under a condition: that the
branches on the path to it hold. A further true condition can only leave fewer of them unevaluated. So a
value is valid if *some* set of conditions holds, and all that those leave unevaluated fits the keyword.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations

from constrained.frontends.json_schema.algebra.arrays import ArrayShape
from constrained.frontends.json_schema.algebra.formulas import TRUE, Formula, all_of, any_of
from constrained.frontends.json_schema.algebra.objects import Holds, KeyRule, Keys, ObjectShape
from constrained.frontends.json_schema.algebra.values import ALL_VALUES
from constrained.frontends.json_schema.reading.assertions import key_patterns, objects_only, tuple_keywords
from constrained.frontends.json_schema.reading.dialects import DRAFT_2019
from constrained.frontends.json_schema.reading.keywords import Keywords
from constrained.frontends.json_schema.work import WorkCounter

Applied = list[tuple[Formula, Keywords]]
"""Conditions and the schemas that apply under them. The first is the one with the keyword."""


@dataclass
class _Evaluated:
    everything: bool = False
    names: set[str] = field(default_factory=set)
    first_items: int = 0
    matching: list[Formula] = field(default_factory=list)
    """The keys that match a pattern, or the items that `contains` finds."""


def unevaluated_properties(applied: Applied, holds: Holds, work: WorkCounter) -> Formula:
    rest = applied[0][1].schema("unevaluatedProperties")
    by_condition: dict[Formula, _Evaluated] = defaultdict(_Evaluated)
    for index, (condition, schema) in enumerate(applied):
        evaluated = by_condition[condition]
        evaluated.everything |= "additionalProperties" in schema.given
        evaluated.everything |= index > 0 and "unevaluatedProperties" in schema.given
        evaluated.names.update(schema.members("properties"))
        evaluated.matching += key_patterns(schema, work.limits)

    # A name is settled on its own, so only the conditions with patterns need to be combined.
    names = frozenset().union(*(evaluated.names for evaluated in by_condition.values()))
    names_by_conditions = defaultdict(list)
    for name in sorted(names):
        conditions = [
            condition
            for condition, found in by_condition.items()
            if found.everything or name in found.names or any(holds(each, name) for each in found.matching)
        ]
        names_by_conditions[any_of(*conditions)].append(name)
    named = [
        any_of(evaluated, objects_only(ObjectShape(dict.fromkeys(group, rest))))
        for evaluated, group in names_by_conditions.items()
    ]

    def leftover(chosen: list[_Evaluated]) -> Formula:
        patterns = tuple(pattern for evaluated in chosen for pattern in evaluated.matching)
        return objects_only(ObjectShape(rules=(KeyRule(Keys(TRUE, patterns, names), rest),)))

    return all_of(*named, any_of(*_alternatives(by_condition, leftover, work)))


def unevaluated_items(applied: Applied, work: WorkCounter) -> Formula:
    rest = applied[0][1].schema("unevaluatedItems")
    by_condition: dict[Formula, _Evaluated] = defaultdict(_Evaluated)
    for index, (condition, schema) in enumerate(applied):
        evaluated = by_condition[condition]
        first, others = tuple_keywords(schema)
        evaluated.everything |= others in schema.given or (index > 0 and "unevaluatedItems" in schema.given)
        evaluated.first_items = max(evaluated.first_items, len(schema.get(first, list, [])))
        if "contains" in schema.given and schema.scope.dialect is not DRAFT_2019:
            evaluated.matching.append(schema.schema("contains"))

    def leftover(chosen: list[_Evaluated]) -> Formula:
        prefix = (TRUE,) * max(evaluated.first_items for evaluated in chosen)
        found = [item for evaluated in chosen for item in evaluated.matching]
        return replace(ALL_VALUES, arrays=(ArrayShape(prefix, any_of(rest, *found)),))

    return any_of(*_alternatives(by_condition, leftover, work))


def _alternatives(
    by_condition: dict[Formula, _Evaluated],
    leftover: Callable[[list[_Evaluated]], Formula],
    work: WorkCounter,
) -> Iterator[Formula]:
    open_conditions = []
    for condition, evaluated in by_condition.items():
        if evaluated.everything:
            yield condition
        elif condition is not TRUE and (evaluated.matching or evaluated.first_items):
            open_conditions.append(condition)
    for size in range(len(open_conditions) + 1):
        for chosen in combinations(open_conditions, size):
            work.spend(1 + size)
            yield all_of(*chosen, leftover([by_condition[condition] for condition in (TRUE, *chosen)]))
