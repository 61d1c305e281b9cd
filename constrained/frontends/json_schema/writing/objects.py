"""An object's shape as `Members`: a slot for each key that it names, and extras for the others."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

from constrained.frontends.json_schema.algebra.formulas import FALSE, TRUE, Formula, all_of, negate
from constrained.frontends.json_schema.algebra.objects import Clause, Keys, ObjectShape
from constrained.frontends.json_schema.algebra.strings import ALL_STRINGS, overlap
from constrained.frontends.json_schema.algebra.values import Values
from constrained.frontends.json_schema.faults import Fault
from constrained.frontends.source import check_size
from constrained.grammar.nodes import (
    ANY_TEXT,
    NOTHING,
    Complement,
    Extra,
    Members,
    Node,
    Option,
    Slot,
    Text,
    choice,
)

if TYPE_CHECKING:
    from constrained.frontends.json_schema.writing.writer import Writer

_ClausesByValue = dict[Formula, list[int]]
"""The clauses that a member satisfies if its value is in a formula."""

_STRINGS = Values(strings=ALL_STRINGS)
_MOST_CASES = 16
_MOST_CLAUSES = 2000


def object_node(writer: Writer, shape: ObjectShape) -> Node:
    holds, limits = writer.algebra.holds, writer.algebra.work.limits
    clauses = [clause for clause in shape.clauses if not _is_implied(writer, shape, clause)]
    if len(clauses) > _MOST_CLAUSES:
        raise Fault(f"an object has over {_MOST_CLAUSES} conditions on its keys", None)
    names = _names(shape, clauses)
    required = set(shape.required)
    ordered = shape.order if writer.style.key_order != "any" else ()
    if writer.style.key_order == "required":
        ordered = tuple(name for name in ordered if name in required)
        names = list(dict.fromkeys([*ordered, *names]))
    writer.algebra.work.spend(len(names) * (1 + len(clauses) // 8))
    check_size(max(names, key=len, default=""), "a key in the schema", limits)

    slots, is_open = [], writer.style.allows_extra_keys(shape)
    for name, key in zip(names, writer.keys(names), strict=True):
        value = shape.value(name, holds)
        if value is TRUE and not (is_open or name in shape.properties or name in required):
            value = FALSE
        if clauses:
            wanted, if_absent = _clauses_of(writer, name, clauses)
            options = _options(writer, value, wanted, name)
        else:
            options, if_absent = writer.plain_options(value, name), ()
        if not options and name in required:
            return NOTHING
        slots.append(Slot(key, options, name in required, if_absent))

    members = Members(
        tuple(slots),
        _extras(writer, shape, names, clauses),
        writer.punctuation.comma,
        len(ordered),
        shape.least,
        shape.most,
        len(clauses),
    )
    return writer.in_braces(members)


def _is_implied(writer: Writer, shape: ObjectShape, clause: Clause) -> bool:
    algebra = writer.algebra.outer
    if any(shape.value(key, algebra.holds) is FALSE for key in clause.absent):
        return True
    return any(
        algebra.is_empty(all_of(shape.value(key, algebra.holds), negate(value)))
        for key, value in clause.present.items()
        if key in clause.absent or key in shape.required
    )


def _names(shape: ObjectShape, clauses: list[Clause]) -> list[str]:
    names = [*shape.order, *shape.properties, *shape.required]
    for rule in shape.rules:
        names += sorted(rule.keys.names.difference(shape.properties))
    for clause in clauses:
        names += [*clause.present, *sorted(clause.absent.union(*(rule.keys.names for rule in clause.some)))]
    return list(dict.fromkeys(names))


def _clauses_of(writer: Writer, name: str, clauses: list[Clause]) -> tuple[_ClausesByValue, tuple[int, ...]]:
    wanted: _ClausesByValue = defaultdict(list)
    for number, clause in enumerate(clauses):
        if name in clause.present:
            wanted[clause.present[name]].append(number)
        for keys, value in clause.some:
            if keys.include(name, writer.algebra.holds):
                wanted[value].append(number)
    return wanted, tuple(number for number, clause in enumerate(clauses) if name in clause.absent)


def _options(writer: Writer, value: Formula, wanted: _ClausesByValue, name: str = "") -> tuple[Option, ...]:
    if not wanted:
        return writer.plain_options(value, name)
    cases = writer.algebra.partition(value, wanted, max(_MOST_CASES, 2 * len(wanted)))
    if cases is None:
        # Narrowed: a value counts as meeting none of the conditions, one of them, or all.
        subsets = [[], *([condition] for condition in wanted), list(wanted)]
        cases = [(all_of(value, *held), frozenset([TRUE, *held]).intersection(wanted)) for held in subsets]
    return tuple(
        Option(option.body, tuple(sorted(number for condition in held for number in wanted[condition])))
        for piece, held in cases
        for option in writer.plain_options(piece, name)
    )


def _extras(writer: Writer, shape: ObjectShape, names: list[str], clauses: list[Clause]) -> tuple[Extra, ...]:
    if not clauses and all(keys.inside is TRUE and not keys.outside for keys, _ in shape.rules):
        return _uniform_extras(writer, shape, names)
    some = [(number, rule) for number, clause in enumerate(clauses) for rule in clause.some]
    key_sets = [rule.keys for rule in shape.rules] + [rule.keys for _, rule in some]
    extras: list[Extra] = []
    for region, held in _regions(writer, key_sets):
        ruled = [rule.value for rule in shape.rules if _covers(rule.keys, held)]
        value = all_of(*ruled)
        if value is FALSE or not (ruled or writer.style.allows_extra_keys(shape)):
            continue
        wanted: _ClausesByValue = defaultdict(list)
        for number, rule in some:
            if _covers(rule.keys, held):
                wanted[rule.value].append(number)
        options = _options(writer, value, wanted)
        keys = overlap(writer.algebra.values(region).strings.as_language(), _other_than(names))
        if options and keys is not NOTHING:
            # A key that came twice would count twice, or replace a value that satisfied a clause.
            extras += writer.extra(keys, options, distinct=bool(wanted) or shape.least > 1)
    return tuple(extras)


def _uniform_extras(writer: Writer, shape: ObjectShape, names: list[str]) -> tuple[Extra, ...]:
    """The usual case, without patterns and clauses, in which all other keys are alike."""
    value = all_of(*[rule.value for rule in shape.rules])
    if value is FALSE or not (shape.rules or writer.style.allows_extra_keys(shape)):
        return ()
    options = writer.plain_options(value)
    return writer.extra(_other_than(names), options, distinct=shape.least > 1) if options else ()


def _other_than(names: list[str]) -> Node:
    return Complement(choice(map(Text, names))) if names else ANY_TEXT


def _regions(writer: Writer, key_sets: list[Keys]) -> list[tuple[Formula, frozenset[Formula]]]:
    """Sets of keys that the rules treat alike, each with the patterns that its keys match."""
    patterns = dict.fromkeys(each for keys in key_sets for each in (keys.inside, *keys.outside))
    patterns.pop(TRUE, None)
    regions = writer.algebra.partition(_STRINGS, patterns, max(_MOST_CASES, 2 * len(patterns)))
    if regions is not None:
        return regions
    # Narrowed: a key matches every `propertyNames`, and at most one other pattern.
    mandatory = frozenset(keys.outside[0] for keys in key_sets if len(keys.outside) == 1 and not keys.names)
    mandatory -= {keys.inside for keys in key_sets}
    choices = [mandatory, *(mandatory | {pattern} for pattern in patterns if pattern not in mandatory)]
    return [
        (all_of(_STRINGS, *(each if each in held else negate(each) for each in patterns)), held)
        for held in choices
    ]


def _covers(keys: Keys, held: frozenset[Formula]) -> bool:
    return (keys.inside is TRUE or keys.inside in held) and held.isdisjoint(keys.outside)
