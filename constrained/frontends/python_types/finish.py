"""The last pass over a generated schema: it comes after every hook of pydantic's and the user's."""

from typing import Any

from referencing import Registry, Resource
from referencing.jsonschema import DRAFT202012

from constrained.frontends.json_schema import compile_schema
from constrained.frontends.json_schema.reading.assertions import LANGUAGE
from constrained.frontends.python_types.embedded import regular_part
from constrained.frontends.python_types.formats import format_language
from constrained.frontends.python_types.marks import DOCUMENT, JsonSchema
from constrained.grammar.nodes import NOTHING, Intersection, Terminal


def finish(root: JsonSchema) -> Registry[Any] | None:
    """Unpack the marks and enforce pydantic's formats, in place. Returns what references now need."""
    documents: list[Registry[Any]] = []
    embedding: list[JsonSchema] = []
    seen: set[int] = set()
    pending: list[Any] = [root]
    while pending:
        schema = pending.pop()
        if not isinstance(schema, dict) or id(schema) in seen:
            continue
        seen.add(id(schema))
        pending += DRAFT202012.subresources_of(schema)
        if LANGUAGE in schema:
            schema[LANGUAGE] = schema[LANGUAGE].node
        if isinstance(name := schema.get("format"), str) and (language := format_language(name)):
            own = schema.get(LANGUAGE)
            schema[LANGUAGE] = Terminal(Intersection((own, language)) if own else language)
        if document := schema.pop(DOCUMENT, None):
            resource = Resource.from_contents(document.schema, default_specification=DRAFT202012)
            schema["$ref"] = uri = resource.id() or f"urn:constrained:document:{len(documents)}"
            documents.append((document.registry or Registry()).with_resource(uri, resource))
        if schema.get("contentMediaType") == "application/json" and "contentSchema" in schema:
            embedding.append(schema)
    registry = Registry().combine(*documents) if documents else None
    # JSON in a string matches nothing until it is compiled, which ends any recursion through it.
    for schema in embedding:
        schema[LANGUAGE] = NOTHING
    for schema in reversed(embedding):
        inner = {"allOf": [schema["contentSchema"]], "$defs": root.get("$defs", {})}
        schema[LANGUAGE] = regular_part(compile_schema(inner, whitespace="spaced", registry=registry))
    return registry
