"""A schema made from a fuzzer's bytes by edits to a tree, since a change to its text is rarely JSON."""

import json
from copy import deepcopy

_SCHEMAS = [
    {"$defs": {"n": {"$anchor": "a", "items": {"$ref": "#/$defs/n"}, "maxItems": 2}}, "$ref": "#a"},
    {
        "$id": "urn:x",
        "$dynamicAnchor": "d",
        "additionalProperties": {"$dynamicRef": "#d"},
        "minProperties": 2,
    },
    {"oneOf": [{"multipleOf": 0.25, "maximum": 9}, {"type": "integer"}], "not": {"enum": [1, [2], {"a": 3}]}},
    {"if": {"required": ["a"]}, "then": {"properties": {"b": {"const": 1}}}, "unevaluatedProperties": False},
    {"prefixItems": [True], "contains": {"type": "null"}, "minContains": 2, "unevaluatedItems": False},
    {"type": "array", "uniqueItems": True, "minItems": 2, "items": {"pattern": "^a", "maxLength": 3}},
    {"patternProperties": {"^a": {"format": "date"}}, "propertyNames": {"minLength": 1}, "type": "object"},
    {
        "$schema": "http://json-schema.org/draft-04/schema#",
        "dependencies": {"a": ["b"], "c": {"allOf": [{}]}},
    },
]
_KEYWORDS = """$ref $defs definitions $id id $anchor $dynamicRef $dynamicAnchor $recursiveRef $recursiveAnchor
$schema $vocabulary type enum const allOf anyOf oneOf not if then else properties patternProperties
additionalProperties unevaluatedProperties propertyNames required dependencies dependentRequired
dependentSchemas minProperties maxProperties items prefixItems additionalItems unevaluatedItems contains
minContains maxContains minItems maxItems uniqueItems minLength maxLength pattern format minimum maximum
exclusiveMinimum exclusiveMaximum multipleOf nullable a b"""
_VALUES = """[true, false, null, {}, [], 0, 1, 2, 3, -1, 0.1, 2.0, 1e-320, 1e308, 4294967295, 1e19, NaN,
Infinity, 100000000000000000000, "", "a", "\\ud800", "#", "#/", "#/a", "#/items", "#/not", "#/allOf/0",
"#a", "urn:x", "//[", "^a*$", "(", "object", "array", "string", "integer", "number", "null", "date", "uuid",
["a"], ["a", "b"], [{}], ["string", "null"], {"$ref": "#"}, {"a": {}}, {"a": ["b"]},
"http://json-schema.org/draft-04/schema#", "http://json-schema.org/draft-07/schema#",
"https://json-schema.org/draft/2019-09/schema"]"""


def random_schema(choices):
    schema, values = deepcopy(choices.pick([{}, *_SCHEMAS])), json.loads(_VALUES)
    for _ in range(choices.below(24)):
        containers = _containers(schema)
        if len(containers) > 200:
            break
        place, keyword = choices.pick(containers), choices.pick(_KEYWORDS.split())
        value = deepcopy(choices.pick(choices.pick([values, values, containers, _containers(_SCHEMAS)])))
        keys, edit = list(place) if isinstance(place, dict) else range(len(place)), choices.below(5)
        if keys and edit == 4:
            del place[choices.pick(keys)]
        elif keys and edit == 3:
            place[choices.pick(keys)] = value
        elif isinstance(place, dict):
            place[keyword] = value
        else:
            place.append(value)
    return schema


def _containers(value):
    if not isinstance(value, dict | list):
        return []
    inner = value.values() if isinstance(value, dict) else value
    return [value, *(container for each in inner for container in _containers(each))]
