"""Finds the subschema that makes a schema unsatisfiable, so that the error can point at it."""

from constrained.frontends.json_schema.algebra.formulas import AllOf, Formula, Subschema
from constrained.frontends.json_schema.algebra.values import Values
from constrained.frontends.json_schema.faults import Fault
from constrained.frontends.json_schema.writing.writer import Writer
from constrained.grammar.queries import is_empty

_MOST_LEVELS = 50


def blame(writer: Writer, formula: Formula, root: object) -> Fault:
    """Descends into required members and items for as long as one of them is unsatisfiable too."""
    algebra, limits = writer.algebra, writer.algebra.work.limits
    place, seen = root, {formula}
    while len(seen) < _MOST_LEVELS:
        needed = (part for part in _needed(writer, algebra.values(formula)) if part not in seen)
        culprit = next((part for part in needed if is_empty(writer.write(part), limits)), None)
        if culprit is None:
            break
        formula = culprit
        seen.add(culprit)
        parts = culprit.parts if isinstance(culprit, AllOf) else [culprit]
        place = next((part.contents for part in parts if isinstance(part, Subschema)), place)

    if any(shape.unique and shape.least > 1 for shape in algebra.values(formula).arrays):
        return Fault("no array can be written that has enough items, all different", place)
    closed = "" if writer.style.extra_keys else ", without keys that it does not name,"
    if algebra.outer.is_empty(formula):
        return Fault("no value satisfies this schema", place)
    return Fault(f"no value that can be written{closed} satisfies this schema", place)


def _needed(writer: Writer, values: Values) -> list[Formula]:
    if len(values.objects) == 1 and not values.arrays:
        return [values.objects[0].value(key, writer.algebra.holds) for key in values.objects[0].required]
    if len(values.arrays) == 1 and not values.objects:
        shape = values.arrays[0]
        return [shape.item(index) for index in range(min(shape.least, len(shape.prefix) + 1))]
    return []
