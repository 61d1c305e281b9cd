"""Where the fuzzer starts: a few inputs for each target, and the words of its language."""

import json
import random
from pathlib import Path

ROOT = Path(__file__).parent.parent

_REGEXES = [
    r"(?i)(a|b)*c{2,5}[^\d\s-]+?",
    r"^(?=.*\d)(?!ab)(?<=a|bc)(?<!x)\b\w+\B$",
    r"(?P<n>\x41\u00e9\U0001F600)\N{DASH}|\101(?#c)(?x: a # b)",
    r"[\p{Lu}&&[^A-F]][[:alpha:]--x]\P{Greek}\u{1F600}\x{41}\cA",
    r"(?ms)\A(?:.{,3}$\n?){17,40}\Z",
]
_KBNF = [
    """(* c *) start ::= start "a" | x? ['b'] {x} ("c" | x)+ x*; x = #"[0-9]+" | #e"a*b" | "\\u00e9\\n";""",
    """start ::= #ex"ab" #substrs"abcab" start start | '';""",
]
_GBNF = [
    """root ::= item{2,5} ("," ws item)* #\nitem ::= [a-z\\x41]+ | "\\u00e9" | . | [^"]?\nws ::= | " " ws""",
    """root ::= (\n  root root | "a"{3} | "b"{1,} |\n  "\\U0001F600" )\n""",
]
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
_REGEX_WORDS = (
    r"(?: (?= (?! (?<= (?<! (?P<a> (?<a> (?i) (?x) (?s: (?-u) (?a) [^ [: :] && -- ~~ \p{L} \b \B \A \z"
)
_REGEX_WORDS += (
    r" \Z \d \w \s \x \u \u{ \ud800 \U \N{ {2} {2,} {0,3} {4294967295} {99999999999999999999} *? é 😀"
)
_GRAMMAR_WORDS = r'::= start root (* *) #" #e" #ex" #substrs" \u \x \U \u{ \ud800 "" {2,} {4294967295} é <a>'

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


def seeds(target):
    if target == "native":
        return [random.Random(seed).randbytes(200) for seed in range(50)]
    texts = {
        "regex": _REGEXES,
        "kbnf": _KBNF + [(ROOT / "grammars" / f"{name}.kbnf").read_text() for name in ("json", "csv")],
        "gbnf": _GBNF,
        "schema": map(json.dumps, _SCHEMAS),
    }
    return [text.encode() for text in texts[target]]


def words(target):
    return {"regex": _REGEX_WORDS, "kbnf": _GRAMMAR_WORDS, "gbnf": _GRAMMAR_WORDS}.get(target, "").split()


def mutate_schema(data, max_size, seed):
    """Changes a schema as a tree, since a change to its bytes is rarely JSON."""
    rng = random.Random(seed)
    try:
        schema = json.loads(data)
    except ValueError:
        schema = {}
    for _ in range(rng.randint(1, 3)):
        containers = _containers(schema) or [schema := {}]
        place, keyword = rng.choice(containers), rng.choice(_KEYWORDS.split())
        value = rng.choice(rng.choice([json.loads(_VALUES)] * 2 + [containers, _containers(_SCHEMAS)]))
        value = json.loads(json.dumps(value))
        keys = list(place) if isinstance(place, dict) else range(len(place))
        if keys and rng.random() < 0.3:
            del place[rng.choice(keys)]
        elif keys and rng.random() < 0.3:
            place[rng.choice(keys)] = value
        elif isinstance(place, dict):
            place[keyword] = value
        else:
            place.append(value)
    mutated = json.dumps(schema).encode()
    return mutated if len(mutated) <= max_size else data[:max_size]


def _containers(value):
    if not isinstance(value, dict | list):
        return []
    inner = value.values() if isinstance(value, dict) else value
    return [value, *(container for each in inner for container in _containers(each))]
