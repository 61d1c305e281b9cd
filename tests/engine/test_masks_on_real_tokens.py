"""Dense masks take short cuts that toy vocabularies never reach: slices, clamped counts and differences."""

from random import Random

import pytest
import regex
from support.llama import llama_tokens
from support.texts import allowed, build

from constrained import FormatterBuilder, Vocabulary

CLASSES = ["[a-z]", "[A-Za-z ]", ".", '[^"]', "[^ /]", "[a-m]", "e", "(?:the)", " ", "[0-9]", "[A-Za-zé]"]
COUNTS = ["", "*", "+", "?", "{1,3}", "{0,18}", "{3,21}", "{17,}", "{0,200}", "{130,140}", "{20}"]


@pytest.fixture(scope="module")
def texts():
    tokens = llama_tokens()
    decoded = [token.decode(errors="replace") for token in [*tokens[:1500], *tokens[1500::50]]]
    return [text for text in decoded if "\ufffd" not in text] + ["e" * size for size in range(18, 24)]


@pytest.fixture(scope="module")
def vocabulary(texts):
    return Vocabulary([text.encode() for text in texts], eos_token_ids=[len(texts)])


@pytest.mark.parametrize("seed", range(40))
def test_whole_masks_are_those_of_partial_matching(seed, texts, vocabulary):
    rng, builder = Random(seed), FormatterBuilder()
    patterns = [rng.choice(CLASSES) + rng.choice(COUNTS) for _ in range(rng.randint(1, 3))]
    builder.append_str("".join(str(builder.regex(pattern)) for pattern in patterns) + "!")
    formatter, judge, written = builder.build(vocabulary), regex.compile("".join(patterns) + "!"), ""
    for _ in range(4):
        expected = {
            token for token, text in enumerate(texts) if judge.fullmatch(written + text, partial=True)
        }
        assert allowed(formatter) - {len(texts)} == expected, (patterns, written)
        if not expected:
            break
        formatter.accept_token(token := rng.choice(sorted(expected)))
        written += texts[token]


@pytest.mark.parametrize("longest", [17, 200])
def test_an_exclusion_can_end_every_run_that_a_count_allows(longest, texts, vocabulary):
    schema = {
        "type": "string",
        "pattern": f"^[a-z]{{0,{longest}}}$",
        "not": {"pattern": f"^[a-m][a-z]{{0,{longest - 1}}}$"},
    }
    formatter = build(lambda f: f.json(schema), vocabulary)
    formatter.accept_bytes(b'"')
    letters = {token for token, text in enumerate(texts) if regex.fullmatch("[a-z]+", text)}
    expected = {token for token in letters if texts[token] >= "n" and len(texts[token]) <= longest}
    assert allowed(formatter) & letters == expected
