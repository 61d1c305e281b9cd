"""What a compilation may skip, and what it leaves behind."""

import gc
import random

import pytest
from support.schemas import random_schema

from constrained import FormatterBuilder, LimitError, SchemaError
from constrained.frontends.json_schema import compile_schema
from constrained.grammar import queries

NAME = {"type": "string", "minLength": 1}


@pytest.mark.parametrize(
    "schema",
    [
        {"properties": {"a": {"type": "string"}, "b": {"enum": [1, {"c": [2]}]}}, "required": ["a"]},
        {"$defs": {"a": {"$id": "inner", "items": NAME}}, "items": {"$ref": "#/$defs/a"}},
        {"oneOf": [{"required": ["a"]}, {"required": ["b"]}], "type": "object"},
        {"type": "array", "items": NAME, "uniqueItems": True},
    ],
)
def test_a_schema_without_recursion_leaves_no_cyclic_garbage(schema):
    FormatterBuilder().json(schema)  # The first use fills caches.
    gc.collect()
    gc.disable()
    try:
        FormatterBuilder().json(schema)
        assert gc.collect() == 0
    finally:
        gc.enable()


def test_an_ordinary_schema_is_seen_to_be_satisfiable_without_the_core(monkeypatch):
    asked = []
    monkeypatch.setattr(queries, "is_empty", lambda node, limits: asked.append(node))
    properties = {"name": NAME, "age": {"type": "integer", "minimum": 3}, "friend": {"$ref": "#"}}
    FormatterBuilder().json({"type": "object", "properties": properties, "required": ["name", "age"]})
    assert asked == []


def test_a_schema_that_compiles_has_a_sentence():
    rng = random.Random(0)
    refused = 0
    for _ in range(600):
        member = random_schema(rng)
        schema = {"type": "object", "properties": {"a": member}, "required": ["a"]}
        try:
            assert not queries.is_empty(compile_schema(schema)), schema
        except (SchemaError, LimitError):
            refused += 1
    assert 10 < refused < 300
