"""Patterns that were written for Python, Rust or PCRE, and those that validators read differently."""

import json
import random
import re
from itertools import product

import pytest
from support.texts import build, matches

from constrained import SchemaError


def taken(schema, values):
    formatter = build(lambda f: f.json(schema))
    return [value for value in values if matches(formatter, json.dumps(value))]


@pytest.mark.parametrize(
    ("pattern", "right", "wrong"),
    [
        ("^[[:digit:][:upper:]_]{2}$", ["1A"], ["d]", "1a"]),
        ("^[^[:space:]]$", ["a"], [" "]),
        ("^a{,2}$", ["", "aa"], ["aaa", "a{,2}"]),
        ("^a{1, 2}$", ["aa"], ["", "a{1, 2}"]),
        ("^{,2}a{b}$", ["{,2}a{b}"], ["a"]),
        (r"^\pL[\PL]$", ["é1"], ["pLP", "éé"]),
        (r"^\x{e9}\U0001F41F\N{EM DASH}\N{U+41}\o{101}\a\e$", ["é🐟—AA\a\x1b"], []),
        (r"^\h\H\R\N$", ["\ta\r\nb"], ["hHRN", "\na\nb"]),
        (r"^\Qa.\E+$", ["a.."], ["ab", "Qa.E"]),
        ("^[]a][^]a]$", ["]b"], ["]]"]),
        ("^[^][a]$", ["]a"], ["b"]),
        ("^[a-z&&[^aeiou]]$", ["b"], ["a", "&]"]),
        (r"^[\w--[0-9]]$", ["a"], ["1"]),
        ("^[a&&b]$", ["a", "&"], ["c"]),
        ("(?x) ^ a b (?#note) $ # the end", ["ab"], [" a b "]),
        (r"(?u)^\w$", ["é"], ["-"]),
        ("^a*+[ab]$", ["aab"], ["aa"]),
        ("^a?+a$", ["aa"], ["a"]),
        (r"\b{start}a", ["b a"], ["ba"]),
    ],
)
def test_a_foreign_spelling_has_its_own_meaning(pattern, right, wrong):
    assert taken({"pattern": pattern}, right + wrong) == right


@pytest.mark.parametrize("pattern", [r"\X", r"(a)\g{1}", "(?>a)", "(ab)++", "[[:vowel:]]", r"\N{NO SUCH}"])
def test_what_cannot_be_enforced_is_refused(pattern):
    with pytest.raises(SchemaError, match="#/pattern: the pattern can't be enforced"):
        taken({"pattern": pattern}, [])


ATOMS = re.split(" ", r"\d \D \w \W \s \S . $ \b \B [^\w] [\W\d] [^\W_] [\s\S] a (?!\d) (?!.$) (?<!\w)")
TEXTS = ["".join(each) for size in range(3) for each in product("a1é٣ \n\r\x1c\ufeff", repeat=size)]


def as_ecma(pattern):
    """The same pattern for `re`, by ECMA-262's definitions, as far as these texts go."""
    for atom, meant in {".": r"[^\n\r]", "$": r"\Z", r"[\s\S]": "(?s:.)", r"\S": r"[^ \n\r\ufeff]"}.items():
        pattern = pattern.replace(atom, meant)
    return "(?a)" + pattern.replace(r"\s", r"[ \n\r\ufeff]").replace(r"\B", r"(?!\b)")


@pytest.mark.parametrize("seed", range(40))
def test_a_string_is_written_only_if_both_readings_agree(seed):
    pattern = "^" + "".join(random.Random(seed).choices(ATOMS, k=2)) if seed >= len(ATOMS) else ATOMS[seed]
    readings = [as_ecma(pattern), pattern.replace(r"\B", r"(?!\b)")]
    verdicts = {text: {bool(re.search(each, text)) for each in readings} for text in TEXTS}
    for schema, wanted in [
        ({"pattern": pattern}, True),
        ({"not": {"type": "string", "pattern": pattern}}, False),
    ]:
        agreed = [text for text in TEXTS if verdicts[text] == {wanted}]
        found = taken(schema, TEXTS)
        assert set(found) <= set(agreed)
        assert set(found) >= {text for text in agreed if set(text) <= set("a1 ")}


def test_a_key_that_matches_in_only_one_reading_is_not_written():
    schema = {"patternProperties": {r"^\w+$": {"type": "string"}}}
    assert taken(schema, [{"a": ""}, {"-": 1}, {"a": 1}, {"a\n": 1}, {"é": 1}]) == [{"a": ""}, {"-": 1}]
