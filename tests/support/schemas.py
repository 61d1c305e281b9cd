"""Random schemas and values from a small world, so that keywords often bear on one another."""

import json
from decimal import Decimal, localcontext

import jsonschema

KEYS = ["a", "b", "ab", "c"]
SCALARS = [None, True, False, 0, 1, 2, 3, -1, 6, 1.5, -0.25, "", "a", "b", "ab", "abc", "é"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]
PATTERNS = ["a", "^a", r"b(?![\s\S])", r"^[\s\S]{2}", "^(?!a)", "[b-c]"]  # The same to Python and ECMA.


def random_value(rng, depth=2):
    kind = rng.random()
    if depth == 0 or kind < 0.4:
        return rng.choice(SCALARS)
    if kind < 0.65:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return {key: random_value(rng, depth - 1) for key in rng.sample([*KEYS, "x"], rng.randrange(4))}


def random_schema(rng, depth=3, without=(), is_nested=False):
    if rng.random() < 0.08:
        return rng.random() < 0.7
    if is_nested and rng.random() < 0.08:
        return {"$ref": "#"}

    def beside():
        return random_schema(rng, depth - 1, without, is_nested)

    def below():
        return random_schema(rng, depth - 1, without, is_nested=True)

    def some(make, most=3):
        return [make() for _ in range(rng.randint(1, most))]

    def keys():
        return rng.sample(KEYS, rng.randint(1, 2))

    def count():
        return rng.randrange(4)

    def bound():
        return rng.choice([-1, 0, 1, 1.5, 2, 6])

    makers = {
        "type": lambda: rng.choice([rng.choice(TYPES), rng.sample(TYPES, 2)]),
        "enum": lambda: some(lambda: random_value(rng, 1)),
        "const": lambda: random_value(rng, 1),
        "multipleOf": lambda: rng.choice([2, 3, 0.5]),
        "pattern": lambda: rng.choice(PATTERNS),
        "required": keys,
        "dependentRequired": lambda: {rng.choice(KEYS): keys()},
        "uniqueItems": lambda: True,
    }
    makers |= dict.fromkeys(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], bound)
    counted = ["Length", "Items", "Properties", "Contains"]
    makers |= dict.fromkeys([side + what for side in ("min", "max") for what in counted], count)
    if depth:
        makers |= {
            "properties": lambda: {key: below() for key in keys()},
            "patternProperties": lambda: {rng.choice(PATTERNS): below()},
            "dependentSchemas": lambda: {rng.choice(KEYS): beside()},
            "prefixItems": lambda: some(below, 2),
        }
        inner = ["items", "contains", "additionalProperties", "propertyNames"]
        makers |= dict.fromkeys([*inner, "unevaluatedItems", "unevaluatedProperties"], below)
        makers |= dict.fromkeys(["not", "if", "then", "else"], beside)
        makers |= dict.fromkeys(["allOf", "anyOf", "oneOf"], lambda: some(beside))
    likely = ["type", "properties", "required", "oneOf", "anyOf", "allOf", "not", "if", "then", "items"]
    names = [name for name in [*makers, *likely, *likely] if name in makers and name not in without]
    return {name: makers[name]() for name in rng.sample(names, rng.randint(1, 4))}


def parsed(text):
    """With Decimals: as floats, 0.07 would be no multiple of 0.01."""
    return json.loads(text, parse_float=Decimal)


def judge_of(schema):
    """A function from a JSON text to whether it is valid."""
    exact = parsed(json.dumps(schema))
    base = jsonschema.validators.validator_for(exact)

    def is_integer(checker, value):
        return type(value) is int or (isinstance(value, Decimal) and value == value.to_integral_value())

    validator = jsonschema.validators.extend(
        base, type_checker=base.TYPE_CHECKER.redefine("integer", is_integer)
    )

    def is_valid(text):
        with localcontext(prec=1000):  # For the remainder of a number like 1e99.
            return validator(exact).is_valid(parsed(text))

    return is_valid
