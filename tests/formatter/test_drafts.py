"""`check_draft` says what accepting the tokens one by one would."""

import random
import re

import numpy as np
import pytest
import regex
import torch
from support.bitmasks import pack
from support.texts import allowed, build

from constrained import Vocabulary

TOKENS = [b"a", b"b", b"ab", b"ba", b",", b"b,", b".", b"b."]
END, SIZE = 31, 40
VOCABULARY = Vocabulary(TOKENS, eos_token_ids=[END], size=SIZE)
PATTERN = r"(ab)+(,(ab)+)*\.?"


def mask_after(tokens):
    text = b"".join(TOKENS[token] for token in tokens if token != END).decode()
    mask = np.zeros(SIZE, bool)
    mask[END] = bool(re.fullmatch(PATTERN, text))
    for token, data in enumerate(TOKENS if END not in tokens else []):
        mask[token] = bool(regex.fullmatch(PATTERN, text + data.decode(), partial=True))
    return mask


@pytest.mark.parametrize("engine", ["native", "kbnf"])
def test_counts_and_masks_agree_with_a_regex(engine):
    formatter, rng = build(lambda f: f.regex(PATTERN), VOCABULARY, engine=engine), random.Random(0)
    formatter.accept_token(0)
    before, counts = allowed(formatter), set()
    for _ in range(100):
        tokens, masks = [0], [mask_after([0])]
        while len(tokens) < 6 and rng.random() < 0.8:
            tokens.append(int(rng.choice(np.flatnonzero(masks[-1]))))
            masks.append(mask_after(tokens))
        legal = len(tokens) - 1
        wrong = rng.choice([-1, SIZE, 10**6, *np.flatnonzero(~masks[-1])])
        draft = tokens[1:] + rng.choice([[], [wrong], [wrong, 0, END]])
        rows = np.full((len(draft) + 2, 2), 7, np.int32)
        assert formatter.check_draft(draft) == formatter.check_draft(draft, rows) == legal
        assert (rows[: legal + 1] == pack(masks)).all()
        assert (rows[legal + 1 : -1] == -1).all()
        assert (rows[-1] == 7).all()
        assert (formatter.text, allowed(formatter)) == ("a", before)
        counts.add(legal)
    assert counts == set(range(6))


def test_tensors_serve_as_draft_and_bitmask():
    rows = torch.zeros((3, 2), dtype=torch.int32)
    assert build(lambda f: f.regex(PATTERN), VOCABULARY).check_draft(torch.tensor([2, 4]), rows) == 2
    assert (rows.numpy() == pack([mask_after([2, 4][:count]) for count in range(3)])).all()


@pytest.mark.parametrize(
    ("rows", "error", "message"),
    [
        (np.zeros((2, 2), np.int32), ValueError, "needs a bitmask of 3 rows"),
        (np.zeros(6, np.int32), ValueError, "needs a bitmask of 3 rows"),
        (np.zeros((3, 1), np.int32), ValueError, "words"),
        (np.zeros((3, 2), np.int64), TypeError, "int32"),
        ([[0, 0]] * 3, TypeError, "int32"),
    ],
)
def test_a_bitmask_of_the_wrong_kind_is_refused(rows, error, message):
    with pytest.raises(error, match=message):
        build(lambda f: f.regex(PATTERN), VOCABULARY).check_draft([2, 4], rows)
