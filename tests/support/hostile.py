"""Formats made to blow up. Each is a function from a builder to a part."""

import random
import tempfile
from functools import reduce
from itertools import islice
from pathlib import Path

import numpy as np

from constrained import ConstrainedError, FormatterBuilder

DEEP = 10_000


def regex(make):
    return lambda builder: builder.regex(make(), capture_name="part")


def kbnf(make):
    return lambda builder: builder.grammar(make())


def schema(make, **options):
    return lambda builder: builder.json(make(), **options)


def file(name, make):
    def part(builder):
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder) / name).write_text(make(), encoding="utf-8")
            return builder.grammar(path) if path.suffix == ".gbnf" else builder.json(path)

    return part


def nested(wrap, depth=DEEP, core=None):
    return reduce(lambda inner, _: wrap(inner), range(depth), core or {"type": "integer"})


def chain(link, length, **root):
    """Each definition is made by `link` from a function that gives references to the next one."""
    definitions = {f"d{at}": link(lambda at=at: {"$ref": f"#/$defs/d{at + 1}"}) for at in range(length)}
    return {"$defs": {**definitions, f"d{length}": {"type": "integer"}}, "$ref": "#/$defs/d0", **root}


def one_ofs(branch, count=50):
    return {"allOf": [{"oneOf": [branch(at, side) for side in range(2)]} for at in range(count)]}


def words(count):
    rng = random.Random(0)
    return [f"{rng.getrandbits(40):010x}" for _ in range(count)]


def rules(body, count, last='"a"', end=";"):
    """Rule after rule; in `body`, NEXT stands for the following one."""
    lines = [f"r{at} ::= {body.replace('NEXT', f'r{at + 1}')}{end}" for at in range(count)]
    return "\n".join([f"{'start' if end else 'root'} ::= r0{end}", *lines, f"r{count} ::= {last}{end}"])


def having(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def pigeons(holes):
    """More pigeons than holes: an unsatisfiable set of conditions on keys that no search settles quickly."""
    flock = range(holes + 1)
    somewhere = [{"anyOf": [{"required": [f"{bird}@{hole}"]} for hole in range(holes)]} for bird in flock]
    alone = [
        {"not": {"required": [f"{bird}@{hole}", f"{other}@{hole}"]}}
        for hole in range(holes)
        for bird in flock
        for other in range(bird)
    ]
    return {"type": "object", "allOf": somewhere + alone}


_PRIMES = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43]
_SLOW_TO_REFUTE = "^(?=[ab]*a[ab]{%d}$)[ab]*b[ab]{%d}$"

HOSTILE = {
    "arrays 10,000 deep": schema(lambda: nested(lambda inner: {"type": "array", "items": inner})),
    "objects 10,000 deep": schema(lambda: nested(lambda inner: having(a=inner))),
    "allOf 10,000 deep": schema(lambda: nested(lambda inner: {"allOf": [inner]})),
    "not 10,000 deep": schema(lambda: nested(lambda inner: {"not": inner})),
    "const 10,000 deep": schema(lambda: {"const": nested(lambda inner: [inner])}),
    "tuples for a type, 10,000 deep": schema(lambda: {"type": nested(lambda inner: (inner,))}),
    "$id 10,000 deep": schema(
        lambda: nested(lambda inner: {"$id": "a/", "items": inner}, core={"$ref": "nowhere"})
    ),
    "unique arrays 10,000 deep": schema(
        lambda: nested(lambda inner: {"type": "array", "uniqueItems": True, "items": inner})
    ),
    "an impossible value 10,000 deep": schema(
        lambda: nested(lambda inner: having(a=inner), core={"not": {}})
    ),
    "a JSON file 100,000 deep": file("deep.json", lambda: '{"items":' * 100_000 + "{}" + "}" * 100_000),
    "a YAML file 100,000 deep": file("deep.yaml", lambda: "const: " + "[" * 100_000 + "]" * 100_000),
    "YAML aliases that double": file(
        "laughs.yaml",
        lambda: (
            "a0: &a0 [1]\n"
            + "".join(f"a{at + 1}: &a{at + 1} [*a{at}, *a{at}]\n" for at in range(60))
            + "const: *a60"
        ),
    ),
    "YAML merges that double": file(
        "merges.yaml",
        lambda: (
            "a0: &a0 {k: 1}\n"
            + "".join(f"a{at + 1}: &a{at + 1} {{<<: [*a{at}, *a{at}]}}\n" for at in range(60))
        ),
    ),
    "$refs that double under properties": schema(lambda: chain(lambda ref: having(a=ref(), b=ref()), 200)),
    "$refs that double under allOf": schema(lambda: chain(lambda ref: {"allOf": [ref(), ref()]}, 45)),
    "$refs that double under oneOf": schema(
        lambda: chain(lambda ref: {"oneOf": [ref(), {"not": ref()}]}, 30)
    ),
    "$refs that double under unevaluatedProperties": schema(
        lambda: chain(lambda ref: {"anyOf": [ref(), ref()]}, 45, unevaluatedProperties=False)
    ),
    "$refs that double in a unique array": schema(
        lambda: {
            "$defs": chain(lambda ref: having(a=ref(), b=ref()), 60)["$defs"],
            "items": {"$ref": "#/$defs/d0"},
            "uniqueItems": True,
            "minItems": 2,
            "type": "array",
        }
    ),
    "10,000 $refs in a row": schema(lambda: chain(lambda ref: ref(), DEEP)),
    "50 oneOf of keys under allOf": schema(lambda: one_ofs(lambda at, side: {"required": [f"k{at}_{side}"]})),
    "50 oneOf of objects under allOf": schema(
        lambda: one_ofs(lambda at, side: having(**{f"k{at}": {"const": side}, f"m{at}_{side}": {}}))
    ),
    "50 oneOf of patterns under allOf": schema(
        lambda: one_ofs(lambda at, side: {"type": "string", "pattern": f"{at}x{side}"})
    ),
    "50 oneOf of numbers under allOf": schema(
        lambda: one_ofs(lambda at, side: {"type": "number", "multipleOf": 2 + 2 * at + side})
    ),
    "50 oneOf of arrays under allOf": schema(
        lambda: one_ofs(lambda at, side: {"type": "array", "contains": {"const": 2 * at + side}})
    ),
    "oneOf with 5,000 objects": schema(lambda: {"oneOf": [having(**{key: {}}) for key in words(5000)]}),
    "oneOf with 5,000 patterns": schema(lambda: {"oneOf": [{"pattern": each} for each in words(5000)]}),
    "oneOf with 20,000 nulls": schema(lambda: {"oneOf": [{"type": "null"} for _ in range(20_000)]}),
    "allOf with 20,000 patterns": schema(lambda: {"allOf": [{"pattern": each} for each in words(20_000)]}),
    "allOf with 20,000 objects": schema(lambda: {"allOf": [having(**{key: {}}) for key in words(20_000)]}),
    "2,000 patternProperties": schema(
        lambda: {"patternProperties": {each: {"type": "null"} for each in words(2000)}}
    ),
    "properties against patternProperties": schema(
        lambda: {
            "properties": {key: {} for key in words(20_000)},
            "patternProperties": {f"^x{at}$": {"type": "null"} for at in range(300)},
        }
    ),
    "an enum against many patterns": schema(
        lambda: {"anyOf": [{"pattern": each} for each in words(3000)], "enum": words(30_000)}
    ),
    "200 patterns that are slow to refute": schema(
        lambda: {"anyOf": [{"pattern": f"^x{{{at}}}" + _SLOW_TO_REFUTE[1:] % (13, 13)} for at in range(200)]}
    ),
    "oneOf of patterns that are slow to tell apart": schema(
        lambda: {
            "oneOf": [
                {
                    "type": "string",
                    "pattern": f"^[a-{chr(200 + at)}]*{chr(100 + at)}[a-{chr(200 + at)}]{{9}}$",
                }
                for at in range(23)
            ]
        }
    ),
    "13 pigeons in 12 holes": schema(lambda: pigeons(12)),
    "an enum of 1,000,000 strings": schema(lambda: {"enum": words(1_000_000)}),
    "an enum of 200,000 floats": schema(lambda: {"enum": [at / 7 for at in range(200_000)]}),
    "an enum of 50,000 objects": schema(lambda: {"enum": [{"a": at} for at in range(50_000)]}),
    "all but 20,000 numbers": schema(lambda: {"not": {"enum": list(range(0, 40_000, 2))}}),
    "20,000 ranges of numbers": schema(
        lambda: {
            "anyOf": [{"type": "number", "minimum": at / 7, "maximum": at * 1e9} for at in range(20_000)]
        }
    ),
    "5,000 ranges of huge numbers": schema(
        lambda: {
            "anyOf": [{"type": "number", "minimum": at * 1e-300, "maximum": at * 1e300} for at in range(5000)]
        }
    ),
    "a const of 100 MB": schema(lambda: {"const": "é" * 50_000_000}),
    "a key of 100 MB": schema(lambda: {"required": ["é" * 50_000_000]}),
    "1,000 patterns of 100 kB": schema(
        lambda: {"anyOf": [{"pattern": "[ab]" * 25_000 + each} for each in words(1000)]}
    ),
    "1,000,000 properties": schema(lambda: {"properties": dict.fromkeys(words(1_000_000), True)}),
    "300,000 unused subschemas": schema(
        lambda: {"type": "null", "prefixItems": [{"minimum": at / 7} for at in range(300_000)]}
    ),
    "20,000 keys in any order": schema(
        lambda: having(**{key: {"type": "null"} for key in words(20_000)}), key_order="any"
    ),
    "counts of four billion": schema(
        lambda: {"type": "array", "minItems": 4 * 10**9, "items": {"type": "string", "minLength": 4 * 10**9}}
    ),
    "minContains of four billion": schema(lambda: {"contains": {"const": 1}, "minContains": 4 * 10**9}),
    "minLength of four billion, with a pattern": schema(
        lambda: {"type": "string", "minLength": 4 * 10**9, "pattern": "^(ab)*$"}
    ),
    "(a|b)*a(a|b){40}": regex(lambda: "(a|b)*a(a|b){40}"),
    "(a|b)*a(a|b){40} against its opposite": regex(lambda: _SLOW_TO_REFUTE % (40, 40)),
    ".*[a-m].{40}": regex(lambda: ".*[a-m].{40}"),
    "nested counts": regex(lambda: "(((a{1000}){1000}){1000}){1000}"),
    "nested ranges of counts": regex(lambda: r"((([\w ]{1,100}){1,100}){1,100}){1,100}"),
    "90 nested counts": regex(lambda: "(" * 90 + "[a-z]" + "{1,3}b?)" * 90),
    "90 nested loops": regex(lambda: "(a|" * 90 + "b" + ")*c?" * 90),
    "90 nested lookaheads": regex(lambda: "(?!a*" * 90 + "b" + ")c?" * 90),
    "90 nested lookbehinds": regex(lambda: "(?<!a" * 90 + "b" * 50_000 + ")" * 90),
    "lookaheads that double": regex(lambda: "(?=(?:^|a)" * 40 + "b" + "(?:$|c))" * 40),
    "groups 100,000 deep": regex(lambda: "(" * 100_000 + ")" * 100_000),
    "a? 100,000 times": regex(lambda: "a?" * 100_000),
    "\\b 100,000 times": regex(lambda: r"\ba?" * 100_000),
    "\\w in 100,000 alternatives": regex(lambda: "|".join(rf"\w{at}" for at in range(100_000))),
    "100,000 Unicode classes": regex(lambda: r"[^\w]" * 100_000),
    "a class of 400,000 Unicode classes": regex(lambda: "[" + r"\w" * 400_000 + "]"),
    "20,000 Unicode properties": regex(
        lambda: "".join(rf"\p{{L{'_' * (at % 30)}{' ' * (at // 30 % 20)}u}}" for at in range(20_000))
    ),
    "50,000 classes without case": regex(
        lambda: "(?i)" + "".join(f"[a-{chr(0x10000 + at)}]" for at in range(50_000))
    ),
    "a regex of 1 MB": regex(lambda: "(a|.)" * 199_000),
    "a regex of 100 MB": regex(lambda: "[ab]" * 25_000_000),
    "coprime loops": regex(lambda: "".join(f"(?=(a{{{prime}}})+$)" for prime in _PRIMES) + "a*"),
    "brackets 100,000 deep": kbnf(lambda: "start ::= " + "(" * 100_000 + "'a'" + ")" * 100_000 + ";"),
    "30,000 rules in a row": kbnf(lambda: rules('"a" NEXT "b" | "c"', 30_000)),
    "rules that double": kbnf(lambda: rules("NEXT NEXT", 200)),
    "optional rules that double": kbnf(lambda: rules("NEXT NEXT", 200, last='"a"?')),
    "loops that double": kbnf(lambda: rules('(NEXT | "b" NEXT)+', 200, last='#"[a-z ]"')),
    "an ambiguous grammar": kbnf(lambda: 'start ::= start start start | start start | #"(?s:.)";'),
    "25,000 unknown names": kbnf(
        lambda: "".join(f"r{each} ::= u{each}; (* c *)\n" for each in words(25_000)),
    ),
    "a long unknown name": kbnf(lambda: f"{'ab' * 200_000} ::= {'ba' * 200_000};"),
    "blank lines before an error": kbnf(lambda: "start ::= x; (*" + "\n" * 900_000 + "*)"),
    "blank lines in a string": kbnf(lambda: 'start ::= "' + "\n" * 900_000 + '" ::='),
    "a class of nested Unicode classes": kbnf(lambda: 'start ::= #"[' + r"[\\w]" * 150_000 + ']";'),
    "100,000 bad escapes": kbnf(lambda: "start ::= " + r'"\q" ' * 100_000 + ";"),
    "unclosed comments": kbnf(lambda: "(* ;" * 200_000),
    "a grammar of 1 MB": kbnf(lambda: "start ::= " + "a?" * 499_000 + '; a ::= "a";'),
    "a grammar of 100 MB": kbnf(lambda: "start ::= " + '"a" ' * 25_000_000 + ";"),
    "10,000 regexes of Unicode classes": kbnf(
        lambda: "start ::= " + " ".join(rf'#"[^\\w{at}][\\W\\d][\\w--a]"' for at in range(10_000)) + ";"
    ),
    "100,000 quantifiers on one GBNF item": file("deep.gbnf", lambda: 'root ::= "a"' + "{1,2}" * 100_000),
    "nested GBNF counts": file("counts.gbnf", lambda: rules("NEXT{0,1000}", 50, last="[a-z ]", end="")),
    "substrings of 1 MB": lambda builder: builder.substr("".join(words(99_000))),
    "substrings of 100 MB": lambda builder: builder.substr("ab" * 50_000_000),
    "10,000 stops": lambda builder: builder.str(stop=words(10_000)),
    "choices 10,000 deep": lambda builder: nested(lambda inner: builder.choose(inner, "b"), core="a"),
}


def calls(case, vocabulary):
    """Builds a case and then takes random steps, with a pause after the build and after each step."""
    rng, row = random.Random(0), np.empty((vocabulary.size + 31) // 32, np.int32)
    builder = FormatterBuilder()
    builder.append_str(f"{HOSTILE[case](builder)}")
    formatter = builder.build(vocabulary)
    while not formatter.is_completed():
        yield
        formatter.fill_bitmask(row)
        options = np.flatnonzero(np.unpackbits(row.view(np.uint8), bitorder="little"))
        formatter.accept_token(options[rng.randrange(len(options))])
    assert formatter.captures.keys() <= {"part"}


def attempt(case, vocabulary, steps):
    """The error that ends a case within so many steps, if any."""
    try:
        list(islice(calls(case, vocabulary), 1 + steps))
    except ConstrainedError as error:
        return error
    return None
