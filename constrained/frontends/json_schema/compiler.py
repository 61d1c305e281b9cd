"""Runs the three stages on one schema, and turns their faults into errors with a place."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from constrained.errors import LimitError, SchemaError
from constrained.frontends.json_schema.algebra.formulas import TRUE, all_of
from constrained.frontends.json_schema.algebra.normal_form import Algebra
from constrained.frontends.json_schema.algebra.values import VALUES_OF_TYPE
from constrained.frontends.json_schema.blame import blame
from constrained.frontends.json_schema.faults import Fault
from constrained.frontends.json_schema.notations.notation import Notation
from constrained.frontends.json_schema.notations.writer import NotationWriter
from constrained.frontends.json_schema.reading.reader import Reader
from constrained.frontends.json_schema.reading.references import References
from constrained.frontends.json_schema.repairs import repaired
from constrained.frontends.json_schema.repairs.wrappers import unwrapped
from constrained.frontends.json_schema.work import WorkCounter
from constrained.frontends.json_schema.writing.spelling import MOST_WHITESPACE, PUNCTUATION
from constrained.frontends.json_schema.writing.writer import Style, Writer
from constrained.frontends.markup import PLAIN, Markup
from constrained.grammar.deadline import Deadline
from constrained.grammar.emptiness import matches_nothing
from constrained.grammar.nodes import Node, Sealed, sequence
from constrained.json_pointers import json_pointer
from constrained.limits import DEFAULT_LIMITS, Limits


def compile_schema(
    schema: dict[str, Any] | bool,
    *,
    key_order: str = "schema",
    whitespace: str = "flexible",
    extra_keys: bool = True,
    registry: Any = None,
    file: Path | None = None,
    also: dict[str, Any] | None = None,
    optional_anywhere: bool = False,
    notation: Notation | None = None,
    markup: Markup = PLAIN,
    excluded: tuple[str, ...] = (),
    most_whitespace: int = MOST_WHITESPACE,
    is_strict: bool = False,
    limits: Limits = DEFAULT_LIMITS,
) -> Node:
    """A grammar for JSON texts that the schema accepts.

    `file` is where the schema was read from. `also` is a second schema that the whole value must fit; neither
    sees the other through a reference or an `unevaluated` keyword. With `optional_anywhere`, only required
    keys keep the schema's order. With a `notation`, the grammar is for the schema's objects in that notation.
    `Style` explains the other options. A strict value also has no whitespace before it, and in a notation
    it need not be an object.
    """
    if key_order not in ("schema", "any"):
        raise ValueError(f"key_order must be 'schema' or 'any', not {key_order!r}")
    if whitespace not in PUNCTUATION:
        raise ValueError(f"whitespace must be 'flexible', 'spaced' or 'compact', not {whitespace!r}")
    if not (registry is None or isinstance(registry, Mapping)):
        raise TypeError(f"registry must be a referencing.Registry or a dict, not {type(registry).__name__}")

    order = "required" if optional_anywhere and key_order == "schema" else key_order
    style = Style(whitespace, order, extra_keys, excluded, min(most_whitespace, MOST_WHITESPACE), is_strict)
    compile_one = partial(_compile, style, notation, markup, also, limits)
    try:
        inner, root = unwrapped(schema)
    except SchemaError as error:
        raise SchemaError(error.reason, pointer=error.pointer, file=str(file) if file else None) from None
    try:
        try:
            return compile_one(References(inner, registry, file))
        except SchemaError:
            # Whatever needs a repair is an error first, so a valid schema pays nothing for them.
            references = References(repaired(inner).schema, registry, file, repairs=True)
        return compile_one(references)
    except SchemaError as error:
        if not root or error.file != (str(file) if file else None):
            raise
        raise SchemaError(
            error.reason, pointer=json_pointer(*root) + error.pointer, file=error.file
        ) from None


def _compile(
    style: Style,
    notation: Notation | None,
    markup: Markup,
    also: dict[str, Any] | None,
    limits: Limits,
    references: References,
) -> Node:
    schema, apart = references.root, References(also, None, None)
    algebra = Algebra(WorkCounter(limits))
    plain = Writer.with_basics(algebra, style)
    writer = NotationWriter(algebra, style, notation, markup) if notation else plain
    try:
        with Deadline(limits.compile_seconds):
            reader = Reader(references, algebra)
            formula = reader.subschema(schema, references.root_scope)
            if formula is None:
                raise Fault(f"a schema is a dict or a bool, not {type(schema).__name__}", schema)
            if also:
                formula = all_of(formula, Reader(apart, algebra).subschema(also, apart.root_scope) or TRUE)
            if isinstance(writer, NotationWriter) and style.is_strict and not algebra.values(formula).objects:
                value = writer.unframed(algebra.values(formula))
            else:
                formula = all_of(formula, VALUES_OF_TYPE["object"]) if notation else formula
                value = writer.write(formula)
            reader.check_unused()
            if matches_nothing(value, limits, plain.nonempty):
                if notation and not matches_nothing(plain.write(formula), limits):
                    raise Fault("no value that satisfies this schema can be written in this syntax", schema)
                raise blame(plain, formula, schema)
    except Fault as fault:
        raise fault.located(references.documents()) from None
    except RecursionError:
        raise LimitError("the schema's combinators and references nest too deeply", limit="nesting") from None
    finally:
        references.close()
        apart.close()
    return Sealed(value if style.is_strict else sequence(writer.punctuation.lead, value))
