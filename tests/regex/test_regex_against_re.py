"""Random patterns, judged by `re`: whole masks, and the search and its complement."""

import itertools
import os
import re

from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support.texts import allowed, build

from constrained import GrammarError, Vocabulary
from constrained.frontends.regex import parse_regex
from constrained.grammar.queries import Recognizer, automaton

ALPHABET = "aAé \n"
TEXTS = ["".join(chars) for length in range(5) for chars in itertools.product(ALPHABET, repeat=length)]
TOKENS = [text for text in TEXTS if 1 <= len(text) <= 2] + ["É", "b", "_", "\t", "^", "à"]
END = len(TOKENS)
VOCABULARY = Vocabulary([token.encode() for token in TOKENS], eos_token_ids=[END])

seeded = settings(max_examples=int(os.environ.get("EXAMPLES", 150)), derandomize=True, deadline=None)

characters = st.sampled_from(
    ["a", "A", "é", "É", " ", r"\n", ".", "[aé]", "[^a]", "[A-a]", r"\w", r"\W", r"\s"]
)
anchors = st.sampled_from(["", "^", "$", r"\A", r"\Z", r"\b", r"\B"])
counts = st.sampled_from(["*", "+", "?", "*?", "{2}", "{0,2}", "{2,}", "{1,2}?", "{0}"])
openers = st.sampled_from(["(", "(?i:", "(?s:", "(?m:", "(?a:", "(?=", "(?!", "(?<=", "(?<!"])
patterns = st.recursive(
    st.one_of(characters, characters, anchors),
    lambda inner: st.one_of(
        st.lists(inner, min_size=2, max_size=4).map("".join),
        st.lists(inner, min_size=2, max_size=2).map("|".join).map("(?:{})".format),
        st.builds("(?:{}){}".format, inner, counts),
        st.builds("{}{})".format, openers, inner),
    ),
    max_leaves=8,
)


def compiled(pattern):
    """The judge's pattern; the example is dropped where it, or a documented limit of ours, refuses."""
    try:
        judge = re.compile(pattern)
        parse_regex(pattern)
    except re.error:
        assume(False)
    except GrammarError as error:
        assume("a lookahead inside a lookbehind" not in error.reason)
        raise
    return judge


def completion(states, prefix):
    """The shortest text that, by our own account, completes the prefix. It is `re` that checks it."""
    state = 0
    for char in prefix:
        state = next(target for first, last, target in states[state][1] if first <= ord(char) <= last)
    pending, seen = [(state, "")], {state}
    for state, text in pending:
        if states[state][0]:
            return text
        for first, _, target in states[state][1]:
            if target not in seen:
                seen.add(target)
                pending.append((target, text + chr(first)))
    raise AssertionError(f"a dead end after {prefix!r}")


@seeded
@given(patterns, st.randoms(use_true_random=False))
def test_masks_are_exactly_the_beginnings_of_matches(pattern, rng):
    judge = compiled(pattern)
    beginnings = {text[:cut] for text in TEXTS if judge.fullmatch(text) for cut in range(len(text) + 1)}
    states = automaton(parse_regex(pattern), 5000)
    if not states:
        assert not beginnings
        return
    formatter, text = build(lambda f: f.regex(pattern), VOCABULARY), ""
    for _ in range(4):
        mask = allowed(formatter)
        assert (END in mask) == bool(judge.fullmatch(text))
        for token, piece in enumerate(TOKENS):
            if token in mask:
                assert judge.fullmatch(text + piece + completion(states, text + piece))
            else:
                assert text + piece not in beginnings
        if not mask - {END}:
            break
        token = rng.choice(sorted(mask - {END}))
        formatter.accept_token(token)
        text += TOKENS[token]


@seeded
@given(patterns)
def test_full_match_and_search_agree_with_re(pattern):
    judge = compiled(pattern)
    whole, anywhere = Recognizer(parse_regex(pattern)), Recognizer(parse_regex(pattern, search=True))
    # Not `judge.search`: its shortcut for a pattern's first character ignores scoped flags.
    searching = re.compile(f"(?s:.*)(?:{pattern})")
    assert [text for text in TEXTS if whole.matches(text) != bool(judge.fullmatch(text))] == []
    assert [text for text in TEXTS if anywhere.matches(text) != bool(searching.match(text))] == []
