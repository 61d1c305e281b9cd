"""The queries on the native trie, against a scan of every token."""

import numpy as np
import pytest

from constrained import Vocabulary, bitmask
from constrained.vocabulary.queries import longest_allowed, prefix_tokens, tokens_starting_with


@pytest.mark.parametrize("seed", range(5))
def test_the_trie_agrees_with_a_scan(seed):
    rng = np.random.default_rng(seed)

    def some_bytes():
        return bytes(rng.choice(list(b"\0a\x80\xff"), rng.integers(6)).tolist())

    vocabulary = Vocabulary([some_bytes() for _ in range(150)], eos_token_ids=3, special_tokens={"<s>": 7})
    tokens = vocabulary.tokens
    assert len(set(tokens.values())) < len(tokens)
    for _ in range(100):
        text = some_bytes()
        assert tokens_starting_with(vocabulary, text) == [t for t in tokens if tokens[t].startswith(text)]
        prefixes = [(token, len(data)) for token, data in tokens.items() if text.startswith(data)]
        assert sorted(prefix_tokens(vocabulary, text)) == prefixes
        allowed = rng.random(vocabulary.size + 40) < 0.02
        longest = max((len(data) for token, data in tokens.items() if allowed[token]), default=0)
        assert longest_allowed(vocabulary, bitmask.pack(allowed)) == longest
