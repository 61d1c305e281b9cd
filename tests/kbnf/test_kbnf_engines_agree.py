"""Random grammars and vocabularies: the native engine and the kbnf package give the same masks."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.texts import allowed, build

from constrained import GrammarError, Vocabulary

seeded = settings(max_examples=int(os.environ.get("EXAMPLES", 150)), derandomize=True, deadline=None)

NAMES = ["start", "x", "y"]
STRINGS = [
    *['"a"', '"b"', '"ab"', '"é"', '"("', '")"', '""', r'"\0"'],
    *['#"a*"', '#"[ab]+"', '#"[^a]"', '#"(a|é){2,5}"', '#"a?b?"', '#".*"', '#"[a-z]*b"', '#"(?!ab)[ab]{2}"'],
    *['#e"[ab]*b"', '#e"a*"', '#ex"ab"', '#ex"a"', '#substrs"abéa"'],
]
PIECES = [b"a", b"b", b"(", b")", b"\xc3", b"\xa9", b"\0", b"\1", b"\n"]

bodies = st.recursive(
    st.one_of(st.sampled_from(NAMES), st.sampled_from(STRINGS[:8]), st.sampled_from(STRINGS)),
    lambda inner: st.one_of(
        st.lists(inner, min_size=2, max_size=4).map(" ".join),
        st.lists(inner, min_size=2, max_size=3).map(" | ".join),
        st.builds(str.format, st.sampled_from(["({})", "[{}]", "{{{}}}", "({})+"]), inner),
    ),
    max_leaves=7,
)
grammars = st.tuples(bodies, bodies, bodies).map(
    lambda three: "".join(f"{name} ::= {body};\n" for name, body in zip(NAMES, three, strict=True))
)
longer_tokens = st.lists(st.lists(st.sampled_from(PIECES), min_size=2, max_size=4).map(b"".join), max_size=25)


def walk_together(first, second, end, rng):
    for _ in range(12):
        mask = allowed(first)
        assert mask == allowed(second), first.text
        assert first.can_stop() == second.can_stop()
        assert first.is_completed() == second.is_completed()
        assert first.forced_bytes() == second.forced_bytes()
        if mask == {end}:
            return
        token = rng.choice(sorted(mask - {end}))
        for formatter in (first, second):
            formatter.accept_token(token)
        if rng.random() < 0.2:
            first.rollback(1)
            second.rollback(1)


@seeded
@given(grammars, longer_tokens, st.randoms(use_true_random=False))
def test_both_engines_and_the_printed_grammar_give_the_same_masks(grammar, longer, rng):
    tokens = PIECES + longer
    vocabulary = Vocabulary(tokens, eos_token_ids=[len(tokens)])
    try:
        native = build(lambda f: f.grammar(grammar), vocabulary)
    except GrammarError as error:
        assert "no text matches" in str(error)
        with pytest.raises(GrammarError, match="no text matches"):
            build(lambda f: f.grammar(grammar), vocabulary, engine="kbnf")
        return
    on_kbnf = build(lambda f: f.grammar(grammar), vocabulary, engine="kbnf")
    printed = build(lambda f: f.grammar(native.grammar_str), vocabulary)
    walk_together(native.clone(), on_kbnf, len(tokens), rng)
    walk_together(native.clone(), printed, len(tokens), rng)
