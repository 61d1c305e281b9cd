"""The shortcuts through the token trie need long tokens that share their beginnings, as real ones do.

The judge is `accept_token`, which goes byte by byte and takes none of those shortcuts.
"""

import random

import pytest
from support.llama import llama_tokens
from support.texts import allowed

from constrained import FormatterBuilder, Vocabulary

PATTERNS = [
    "[a-z]*",
    "[a-z ]{1,3}",
    "[a-z]{2,40}",
    r"\w+",
    r"\s*",
    ".*",
    ".{0,5}",
    ".{20,300}",
    "[0-9]+",
    '[^"]*',
    r"(?!(?:the|in|e)\Z)[a-z]{1,4}",
    r"(?!ing\Z).*",
    r"(?=.{2,6}\Z)[a-z]*s",
    r"(?:\b\w+ ?){1,3}",
]
SCHEMAS = [
    {"type": "string", "maxLength": 4},
    {"type": "string", "minLength": 3, "maxLength": 200, "pattern": "e$"},
    {"type": "string", "not": {"enum": ["", "a", "s"]}},
    {"type": "object", "properties": {"": {}, "a": {}, ",": {}}, "minProperties": 2},
    {"type": "array", "items": {"type": "string", "maxLength": 1}, "uniqueItems": True},
]


@pytest.fixture(scope="module")
def vocabulary():
    tokens = llama_tokens()[:8000]
    return Vocabulary(tokens, eos_token_ids=[len(tokens)])


def random_part(builder, rng):
    makers = [
        *[lambda: builder.regex(rng.choice(PATTERNS))] * 4,
        lambda: builder.json(rng.choice(SCHEMAS)),
        lambda: builder.str(stop=rng.choice(["e", "in", '"'])),
        lambda: builder.substr("in the beginning, the thing"),
        lambda: builder.grammar('start ::= start start | #"[a-z]+" | " " start "s";'),
        lambda: rng.choice(["s", " ", "e", '"']),
    ]
    return rng.choice(makers)()


@pytest.mark.parametrize("seed", range(30))
def test_a_mask_is_the_tokens_that_are_accepted(seed, vocabulary):
    rng, builder = random.Random(seed), FormatterBuilder()
    builder.append_str("".join(f"{random_part(builder, rng)}" for _ in range(rng.randint(2, 4))))
    formatter = builder.build(vocabulary)
    for _ in range(8):
        accepted = list(filter(formatter._state.after_token, range(vocabulary.size)))
        assert allowed(formatter) == set(accepted), formatter.text
        formatter.accept_token(rng.choice(accepted[: rng.choice([20, 300, None])]))
