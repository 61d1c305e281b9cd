import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.recognizer import SlowRecognizer, as_kbnf, grammars, pieces
from support.texts import allowed, build

from constrained import GrammarError, TokenRejected, Vocabulary

BYTES = sorted(set("abéè".encode()))


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(grammars, st.lists(pieces, min_size=4, max_size=10), st.randoms(use_true_random=False))
def test_whole_masks_on_random_grammars_and_vocabularies(grammar, longer_tokens, rng):
    tokens = [bytes([byte]) for byte in BYTES] + longer_tokens
    end = len(tokens)
    vocabulary = Vocabulary(dict(enumerate(tokens)), eos_token_ids=[end], size=end + 3)
    judge = SlowRecognizer(grammar)
    if judge.is_empty:
        with pytest.raises(GrammarError):
            build(lambda f: f.grammar(as_kbnf(grammar)), vocabulary)
        return

    formatter, text = build(lambda f: f.grammar(as_kbnf(grammar)), vocabulary), b""
    for _ in range(5):
        expected = {token for token, piece in enumerate(tokens) if judge.judge(text + piece)[0]}
        assert allowed(formatter) == expected | ({end} if judge.judge(text)[1] else set()), text
        for token in set(range(end)) - expected:
            with pytest.raises(TokenRejected):
                formatter.accept_token(token)
        if not expected:
            break
        token = rng.choice(sorted(expected))
        formatter.accept_token(token)
        text += tokens[token]
