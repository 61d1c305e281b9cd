"""The lexer layer against its definition, on random regions."""

from itertools import product
from random import Random

import pytest
from support.lexed import ALPHABET, as_region, is_sentence, random_grammar

from constrained import GrammarError, Limits, Vocabulary, bitmask
from constrained.engines.native import start_state
from constrained.formatter.captures.lexed import LexedParser
from constrained.grammar.lexed.plain import without_lexer
from constrained.grammar.queries import Recognizer, is_empty
from constrained.printer.gbnf.exact_lexer import with_exact_lexer
from constrained.printer.gbnf.loose_lexer import with_loose_lexer

TEXTS = ["".join(letters) for length in range(5) for letters in product(ALPHABET, repeat=length)]
TOKENS = [*(bytes([byte]) for byte in range(256)), *(text.encode() for text in TEXTS if len(text) in (2, 3))]
TOKENS += [b"a\xc3", b"\xa9a", b"\xa9 b"]
VOCABULARY = Vocabulary(TOKENS, eos_token_ids=[len(TOKENS)])


def allowed(state):
    state.fill_bitmask(row := bitmask.zeros(VOCABULARY.size))
    return [token for token in bitmask.allowed_tokens(row) if token < len(TOKENS)]


def completion(state):
    """A shortest one, by a search that does not trust the state to have any."""
    layer = [(b"", state)]
    for _ in range(16):
        for text, each in layer:
            if each.can_stop:
                return text
        layer = [
            (text + bytes([byte]), each.after_bytes(bytes([byte])))
            for text, each in layer
            for byte in each.next_bytes()
        ]
    pytest.fail("a dead end")


@pytest.mark.parametrize("seed", range(60))
def test_sentences_masks_budgets_and_trees(seed):
    rng = Random(seed)
    rules, ignored = random_grammar(rng)
    region = as_region(rules, ignored)
    sentences = {text for text in TEXTS if is_sentence(rules, ignored, text)}
    if is_empty(region):
        assert not sentences
        with pytest.raises(GrammarError):
            start_state(region, VOCABULARY, Limits())
        return
    for grammar in (region, without_lexer(region, Limits()), with_exact_lexer(region, Limits())):
        assert set(filter(Recognizer(grammar).matches, TEXTS)) == sentences
    assert all(map(Recognizer(with_loose_lexer(region)).matches, sentences))
    parser = LexedParser(region, Limits())
    for text in rng.sample(TEXTS, 30) + sorted(sentences)[:30]:
        data = text.encode()
        assert bool(parser.parse(data, 0, len(data), lambda *_: [])) == (text in sentences), text

    state, data = start_state(region, VOCABULARY, Limits()), b""
    for _ in range(4):
        options = allowed(state)
        assert options == [token for token, piece in enumerate(TOKENS) if state.after_bytes(piece)], data
        for token in rng.sample(options, min(len(options), 4)):
            whole = data + TOKENS[token] + completion(state.after_token(token))
            assert is_sentence(rules, ignored, whole.decode()), whole
        if options:
            token = rng.choice(options)
            state, data = state.after_token(token), data + TOKENS[token]

    state, data = start_state(region, VOCABULARY, Limits(), max_tokens=10), b""
    while options := allowed(state):
        token = rng.choice(options)
        state, data = state.after_token(token), data + TOKENS[token]
    assert is_sentence(rules, ignored, data.decode()), data
