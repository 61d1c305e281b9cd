"""The ways to tell a server of a format, the strongest first."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from typing import Any

from constrained.errors import GrammarError, LimitError
from constrained.formatter import FormatterBuilder
from constrained.formatter.parts.basic import JsonPart
from constrained.frontends.json_schema.repairs import repaired
from constrained.grammar.nodes import Node
from constrained.limits import Limits
from constrained.printer.gbnf import Gbnf

# A server ignores a field that it doesn't know, so a grammar goes only to those that are known to take one.
_GRAMMAR_FIELDS: dict[str, Callable[[str], dict[str, Any]]] = {
    "llamacpp": lambda text: {"grammar": text},
    "vllm": lambda text: {"structured_outputs": {"grammar": text}},
    "sglang": lambda text: {"ebnf": text},
}
_LONGEST_DESCRIPTION = 4000
"""A longer grammar would crowd out the question, and tell a model little."""
_COMBINING = ("allOf", "not", "if", "dependencies", "dependentSchemas", "dependentRequired")
_SUBSCHEMAS = {"items", "prefixItems", "anyOf", "oneOf", "additionalProperties"}
_NAMED_SUBSCHEMAS = {"properties", "$defs", "definitions"}


@dataclass(frozen=True)
class Constraint:
    kind: str
    fields: dict[str, Any] = field(default_factory=dict)
    """For the request's body."""
    description: str = ""
    """For the prompt, where the server enforces less than the format."""

    @property
    def key(self) -> int:
        """The same for all that a server would see alike."""
        return hash(json.dumps(self.fields))


def json_part(format: FormatterBuilder) -> JsonPart | None:
    """The part, if the format is one JSON value and nothing else."""
    pieces = [piece for piece in format._template if piece != ""]
    return pieces[0] if len(pieces) == 1 and isinstance(pieces[0], JsonPart) else None


def constraints_for(format: FormatterBuilder, server_kind: str, limits: Limits | None) -> list[Constraint]:
    """The last one only describes the format, so every server takes it."""
    part, grammar_fields = json_part(format), _GRAMMAR_FIELDS.get(server_kind)
    grammar = _grammar(format, limits) if grammar_fields or part is None else None
    found = list(_for_schema(part)) if part else [Constraint("none", {}, _described_grammar(grammar))]
    if grammar and grammar_fields:
        # llama.cpp turns a schema into GBNF itself, and loses more. Others may enforce what GBNF can't say.
        is_strongest = part is None or not grammar.lost or server_kind == "llamacpp"
        place = 0 if is_strongest else sum(each.kind.endswith("schema") for each in found)
        found.insert(place, Constraint("grammar", grammar_fields(grammar.text)))
    return found


def _grammar(format: FormatterBuilder, limits: Limits | None) -> Gbnf | None:
    try:
        return format.to_gbnf(loosen=True, limits=limits)
    except (GrammarError, LimitError):
        return None


def _described_grammar(grammar: Gbnf | None) -> str:
    if grammar is None or len(grammar.text) > _LONGEST_DESCRIPTION:
        return ""
    return f"Answer with only a text that matches this grammar:\n{grammar.text}"


def _for_schema(part: JsonPart) -> Iterator[Constraint]:
    schema = repaired(part._schema()).schema
    schema = _as_data({} if schema is True else schema)
    if not part._options.get("extra_keys", True):
        schema = _closed(schema)
    if not _refers_outside(schema):  # A server lacks our files and our registry, and is to fetch nothing.
        for kind, spelled in (("strict schema", _strict(schema)), ("schema", schema)):
            wrapper = {"name": "answer", "schema": spelled, "strict": kind == "strict schema"}
            yield Constraint(kind, {"response_format": {"type": "json_schema", "json_schema": wrapper}})
    description = f"Answer with only JSON that fits this schema:\n{json.dumps(schema, ensure_ascii=False)}"
    if schema.get("type") == "object":
        yield Constraint("json", {"response_format": {"type": "json_object"}}, description)
    yield Constraint("none", {}, description)


def _as_data(value: Any) -> Any:
    """Without the nodes of the IR that a type's schema holds."""
    if isinstance(value, dict):
        return {key: _as_data(inner) for key, inner in value.items() if not isinstance(inner, Node)}
    if isinstance(value, list | tuple):
        return list(map(_as_data, value))
    return float(value) if isinstance(value, Decimal | Fraction) else value


def _refers_outside(value: Any) -> bool:
    if isinstance(value, dict):
        reference = value.get("$ref")
        return (isinstance(reference, str) and reference[:1] != "#") or _refers_outside(list(value.values()))
    return isinstance(value, list) and any(map(_refers_outside, value))


def _closed(schema: Any) -> Any:
    """No object has keys that its schema does not name, as in the format."""
    return _with_objects(schema, lambda each: {"additionalProperties": False} | each)


def _strict(schema: Any) -> Any:
    """OpenAI's strict mode wants every key required. That takes nothing away where null is the default."""

    def required(each: dict[str, Any]) -> dict[str, Any]:
        given, fields = each.get("required", []), each["properties"]
        nullable = [key for key in fields if key not in given and _defaults_to_null(fields[key])]
        return each | {"required": [*given, *nullable]}

    return _with_objects(schema, required)


def _defaults_to_null(schema: Any) -> bool:
    if not isinstance(schema, dict) or schema.get("default", 0) is not None:
        return False
    return {"type": "null"} in schema.get("anyOf", ()) or "null" in schema.get("type", ())


def _with_objects(schema: Any, change: Callable[[dict[str, Any]], dict[str, Any]]) -> Any:
    """Change each schema that has `properties`, unless some combine, where a change could forbid too much."""
    is_combined = False

    def visit(each: Any) -> Any:
        nonlocal is_combined
        if isinstance(each, list):
            return [visit(item) for item in each]
        if not isinstance(each, dict):
            return each
        is_combined |= not each.keys().isdisjoint(_COMBINING)
        is_combined |= "properties" in each and not each.keys().isdisjoint(("anyOf", "oneOf", "$ref"))
        each = each | {key: visit(each[key]) for key in each.keys() & _SUBSCHEMAS}
        for key in each.keys() & _NAMED_SUBSCHEMAS:
            each[key] = {name: visit(inner) for name, inner in each[key].items()}
        names_all = "properties" in each and set(each.get("required", ())) <= each["properties"].keys()
        return change(each) if names_all else each

    changed = visit(schema)
    return schema if is_combined else changed
