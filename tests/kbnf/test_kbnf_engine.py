"""What the kbnf engine has to translate: JSON Schemas, special tokens, states and settings."""

import random

import kbnf
import numpy as np
import pytest
from support.texts import BYTES, END, allowed, build, random_walk

from constrained import GrammarError, LimitError, Limits, TokenRejected, Vocabulary
from constrained.engines.kbnf import start_state
from constrained.grammar.nodes import ANY_TEXT, Text, Token, sequence
from constrained.printer.kbnf import to_kbnf

FLAG = {"type": "boolean"}
ABC = {"type": "object", "properties": {"a": FLAG, "b": FLAG, "c": FLAG}, "additionalProperties": FLAG}
OBJECTS = [
    '{"a":true,"b":true,"c":true}',
    '{"x":true,"a":true,"y":true,"c":true}',
    '{"b":true,"x":true,"c":true,"a":true}',
    '{"c":true,"b":true,"\\u0061":true}',
]


@pytest.mark.parametrize(
    ("schema", "options", "texts"),
    [
        (ABC, {}, OBJECTS),
        (ABC | {"required": ["b"]}, {}, OBJECTS),
        (ABC | {"required": ["b"]}, {"key_order": "any"}, OBJECTS),
        (ABC | {"minProperties": 1, "maxProperties": 2}, {}, OBJECTS),
        (ABC | {"dependentRequired": {"a": ["c"]}}, {}, OBJECTS),
        (ABC | {"oneOf": [{"required": ["a"]}, {"required": ["c"]}]}, {}, OBJECTS),
        ({"type": "string", "pattern": "^[aé🐟\n]+$"}, {}, [r'"a\u00E9é\n\u000a🐟\ud83d\uDC1F\ud83d\udc20"']),
        ({"type": "string", "minLength": 2, "maxLength": 3}, {}, [r'"\ud83d\udc1f\/\u0000a"']),
        ({"type": "array", "items": {"$ref": "#"}, "minItems": 0, "maxItems": 6}, {}, ["[" + "[]," * 7]),
        ({"type": "array", "items": {"enum": [1, 2, "a"]}, "uniqueItems": True}, {}, ['[2,"a",1,2]']),
        ({"type": "integer", "minimum": -20, "maximum": 300, "multipleOf": 7}, {}, ["294", "-14"]),
    ],
)
def test_a_schema_has_the_same_masks_on_both_engines_and_as_kbnf(schema, options, texts):
    def part(f):
        return f.json(schema, whitespace="compact", **options)

    native, rng = build(part), random.Random(1)
    others = build(part, engine="kbnf"), build(lambda f: f.grammar(native.grammar_str))
    for text in [*texts, *(random_walk(native, rng) or "" for _ in range(3))]:
        formatters = [formatter.clone() for formatter in (native, *others)]
        for byte in [*text.encode()[:60], END]:
            masks = [allowed(formatter) for formatter in formatters]
            assert masks[0] == masks[1] == masks[2], formatters[0].text
            if byte not in masks[0]:
                break
            for formatter in formatters:
                formatter.accept_token(byte)


@pytest.mark.parametrize(
    ("schema", "options", "cause"),
    [
        ({"type": "array", "items": {"type": "string"}, "uniqueItems": True}, {}, "comes twice"),
        ({"properties": dict.fromkeys("abcdefghijklmn", FLAG)}, {"key_order": "any"}, "in any order"),
        ({"type": "integer", "multipleOf": 1_000_003}, {}, "spell out"),
    ],
)
def test_what_kbnf_cannot_say_is_refused(schema, options, cause):
    with pytest.raises(GrammarError, match=f"{cause}.*use engine='native'"):
        build(lambda f: f.json(schema, **options), engine="kbnf")


def test_a_regex_too_large_to_determinize_meets_a_limit():
    with pytest.raises(LimitError, match="cache_bytes"):
        build(lambda f: f.regex("[ab]*a[ab]{30}"), engine="kbnf", limits=Limits(cache_bytes=1 << 20))


def test_only_a_format_that_names_a_special_token_allows_it():
    vocabulary = Vocabulary(
        [b"a", b"\0", b"\0\1", b"\0\0023;"], special_tokens={"x": 4, "y": 5}, eos_token_ids=6
    )
    grammar = sequence(ANY_TEXT, Token(4), Text("a"))
    state, row = start_state(grammar, vocabulary, Limits()), np.full(2, -1, dtype=np.int32)
    assert state.after_token(2).after_token(3).fill_bitmask(row)
    assert row.tolist() == [0b0011111, 0]
    assert state.after_token(5) is None
    assert state.after_token(4).after_token(0).can_stop
    with pytest.raises(GrammarError, match="KBNF has no special tokens"):
        to_kbnf(grammar)


def test_clones_go_their_own_ways_and_a_rejection_changes_nothing():
    first = build(lambda f: f.regex("a(bx|cy)"), engine="kbnf")
    first.accept_bytes(b"a")
    second = first.clone()
    first.accept_bytes(b"b")
    with pytest.raises(TokenRejected):
        second.accept_bytes(b"cx")
    second.accept_bytes(b"c")
    assert (first.forced_bytes(), second.forced_bytes()) == (b"x", b"y")


def test_a_config_cannot_turn_on_the_compaction_that_gives_wrong_masks():
    config = kbnf.Config()
    grammar = 'start ::= x "."; x ::= ("a" | y "a") "b"; y ::= "ab" x;'
    formatter = build(lambda f: f.grammar(grammar), engine="kbnf", engine_config=config)
    for count in range(1, 10):
        formatter.accept_bytes(b"ab")
        assert (ord(".") in allowed(formatter)) == bool(count % 2)
    assert config.engine_config.compaction_enabled
    with pytest.raises(TypeError, match=r"kbnf\.Config"):
        build(lambda f: "a", BYTES, engine="kbnf", engine_config={})


@pytest.mark.parametrize(
    "row",
    [np.zeros(9), np.zeros(8, np.int32), np.zeros((2, 9), np.int32), np.zeros(18, np.int32)[::2], [0] * 9],
)
def test_a_wrong_bitmask_is_refused(row):
    with pytest.raises((TypeError, ValueError), match="bitmask"):
        build(lambda f: "a", engine="kbnf").fill_bitmask(row)
