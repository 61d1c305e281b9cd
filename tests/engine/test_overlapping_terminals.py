"""Where one part may end at several places in a token, the next part reaches that token in several ways."""

import itertools
import re

import pytest
from support.texts import allowed

from constrained import FormatterBuilder, Vocabulary

TOKENS = [bytes(letters) for size in range(1, 6) for letters in itertools.product(b"ab!", repeat=size)]
WORDS = ["".join(letters) for size in range(10) for letters in itertools.product("ab", repeat=size)]


@pytest.mark.parametrize("first", ["[ab]*", "[ab]{1,3}", "a*", "(ab)*a?"])
@pytest.mark.parametrize(
    "second", ["[ab]+", "a[ab]{2}", r"(?!ab\Z)[ab]{2,3}", r"(?!ab\Z)[ab]*", r"(?!a?ab\Z)[ab]{1,4}"]
)
@pytest.mark.parametrize("end", ["", "!"])
def test_the_first_mask_is_the_tokens_that_begin_a_sentence(first, second, end):
    first_matches, second_matches = (
        set(filter(re.compile(each).fullmatch, WORDS)) for each in (first, second)
    )
    sentences = [
        (word + end).encode()
        for word in WORDS
        if any(word[:cut] in first_matches and word[cut:] in second_matches for cut in range(len(word) + 1))
    ]
    prefixes = {sentence[:size] for sentence in sentences for size in range(1, 6)}

    builder = FormatterBuilder()
    builder.append_str(f"{builder.regex(first)}{builder.regex(second)}{end}")
    for size in (None, 1 << 16):  # Sets of tokens are kept as bitmasks in the one, and as lists in the other.
        mask = allowed(builder.build(Vocabulary(TOKENS, eos_token_ids=[len(TOKENS)], size=size)))
        assert {TOKENS[token] for token in mask - {len(TOKENS)}} == prefixes - {b""}
