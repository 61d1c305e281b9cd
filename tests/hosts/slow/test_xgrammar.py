"""Structural tags beside XGrammar: along random walks, both engines must give the same masks."""

import json
import random
import re
import string

import pytest
import xgrammar
from support.structural_tags import CASES
from support.texts import allowed, build
from xgrammar.builtin_structural_tag import _structural_tag_registry as BUILT_IN

from constrained import Vocabulary

STOP = {"type": "object", "properties": {"at": {"type": "string"}}, "required": ["at"]}
TRIP = {
    "to": {"type": "string"},
    "seats": {"type": "integer", "minimum": 1, "maximum": 99},
    "stops": {"type": "array", "items": STOP},
    "cabin": {"enum": ["first", "second"]},
    "direct": {"type": "boolean"},
}
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": {"type": "object"} | parameters}}
    for name, parameters in [
        ("trip", {"properties": TRIP, "required": ["to", "seats"]}),
        ("trip_time", {"properties": {"zone": {"type": "null"}}}),
    ]
]
CHOICES = ["auto", "required", {"type": "function", "function": {"name": "trip"}}]
CLOSERS = [
    "</parameter>",
    "</arg_value>",
    "</cofl:value>",
    '<|"|>',
    "]<]minimax[>[</",
    "<|close|>argument<|sep|>",
]
CLOSERS += ["</｜DSML｜parameter>", "</｜DSML｜ parameter>", '"']


def words_of(spec):
    """Whole markers are tokens, or a random walk would never leave free text."""
    text = json.dumps(spec, ensure_ascii=False)
    literals = {json.loads(literal) for literal in re.findall(r'"(?:[^"\\]|\\.)*"', text)}
    markers = sorted({each for each in literals if each and not each.isidentifier()} | set(CLOSERS))
    characters = set(string.ascii_letters + string.digits + string.punctuation + " \né" + "".join(markers))
    return markers, sorted(characters - {"\\", *markers})  # XGrammar lets escapes spell lone surrogates.


def assert_same_masks(spec, walks):
    markers, characters = words_of(spec)
    words = [*markers, *characters]
    end, tokens = len(words), [word.encode() for word in words]
    pristine = build(lambda f: f.structural_tag(spec), Vocabulary(tokens, eos_token_ids=[end]))
    compiler = xgrammar.GrammarCompiler(
        xgrammar.TokenizerInfo([*tokens, b""], stop_token_ids=[end]), max_threads=1
    )
    grammar, bitmask = compiler.compile_structural_tag(spec), xgrammar.allocate_token_bitmask(1, end + 1)
    spaces = {token for token, word in enumerate(words) if word.isspace()}
    rng, ended = random.Random(0), 0
    for _ in range(walks):
        ours, theirs = pristine.clone(), xgrammar.GrammarMatcher(grammar)
        for step in range(600):
            theirs.fill_next_token_bitmask(bitmask)
            row = bitmask[0].tolist()
            expected = {token for token in range(end + 1) if row[token >> 5] >> (token & 31) & 1}
            if re.search(r'"cabin" type="(raw|string)"(<.sep.)?>(first|second)?\Z', ours.text):
                expected -= spaces  # XGrammar pads this string, though whitespace would change its value.
            if re.search(r'"at"\s*:\s*"[^"]*\Z', ours.text):  # A parser would stop at a closing tag there.
                expected -= {words.index(closer) for closer in CLOSERS} - allowed(ours)
            # XGrammar 0.2.9 masks some long tokens that it accepts.
            expected |= {token for token in allowed(ours) - expected if theirs.fork().accept_token(token)}
            assert not (differ := allowed(ours) ^ expected), (
                ours.text[-150:],
                [([*words, "END"][token], token in expected) for token in differ][:5],
            )
            if end in expected and (len(expected) == 1 or rng.random() < step / 100):
                ended += 1
                break
            options = sorted(expected - {end})
            long = [token for token in options if token < len(markers)]
            token = rng.choice(long if long and rng.random() < 0.6 else options)
            ours.accept_token(token)
            assert theirs.accept_token(token)
    assert ended, ours.text[-600:]


@pytest.mark.parametrize("model", BUILT_IN)
def test_each_built_in_format(model):
    for choice, reasoning in zip(
        [*CHOICES, "auto"], ["enabled", "disabled", "disabled", "auto"], strict=True
    ):
        tag = xgrammar.get_model_structural_tag(model, TOOLS, choice, reasoning)
        assert_same_masks(tag.model_dump(), walks=4)


@pytest.mark.parametrize("name", CASES)
def test_each_kind_of_format(name):
    assert_same_masks({"type": "structural_tag", "format": CASES[name][0]}, walks=10)


def test_xgrammars_own_objects_are_read():
    item = xgrammar.StructuralTagItem(begin="<f>", schema=json.dumps(STOP), end="</f>")
    legacy = {"type": "structural_tag", "structures": [item], "triggers": ["<f"]}
    for spec in (legacy, xgrammar.StructuralTag.from_legacy_structural_tag([item], ["<f"])):
        formatter = build(lambda f, spec=spec: f.structural_tag(spec))
        formatter.accept_bytes(b'Well <f>{"')
        assert formatter.forced_bytes() == b'at"'
