"""The array loop and the step form."""

from collections import Counter

import numpy as np
import pytest
import torch
from support.texts import END, build

from constrained import Sampler
from constrained.generation import ArraySampler, GreedySampler, StepSampler, TopKSampler, TopPSampler

both_libraries = pytest.mark.parametrize("array", [np.array, torch.tensor])


def reciting(array, *texts):
    """A `next` that wants these rows, and counts its calls in the cache."""

    def next(prompt, cache, index):
        logits = np.zeros((len(texts), 288), dtype=np.float32)
        logits[range(len(texts)), [ord(text[index]) for text in texts]] = 50
        next.caches.append(cache)
        return array(logits), None, cache + 1

    next.caches = []
    return next


def rows(array, *texts):
    return array([list(text.encode()) for text in texts])


def texts(tokens):
    return [bytes(row).decode() for row in tokens.tolist()]


@both_libraries
def test_the_array_is_filled_from_the_index_and_around_the_mask(array):
    prompt = rows(array, "AB____", "A__X__")
    next = reciting(array, "abcdef", "uvwxyz")
    filled = GreedySampler()(next, prompt, cache=0, index=1, mask=prompt != ord("_"))
    assert texts(filled) == ["ABcdef", "AvwXyz"] and type(filled) is type(prompt)
    assert texts(prompt) == ["AB____", "A__X__"]
    assert next.caches == [0, 1, 2, 3, 4]


@both_libraries
def test_it_stops_when_every_row_has_an_end_token_outside_the_mask(array):
    prompt = rows(array, "______", "_.____")
    next = reciting(array, "a.cdef", "uvw.yz")
    filled = GreedySampler()(next, prompt, cache=0, mask=prompt != ord("_"), end_token_id=ord("."))
    assert texts(filled) == ["a.____", "u.w.__"]
    assert len(next.caches) == 4


def test_padding_with_the_end_token_does_not_end_a_row():
    filled = GreedySampler()(
        reciting(np.array, "ab.d"), rows(np.array, "...."), cache=0, end_token_id=ord(".")
    )
    assert texts(filled) == ["ab.."]


def test_the_array_loop_follows_formatters():
    formatters = [build(lambda f: f.regex("[0-9]b[c-e]")), None]
    next = reciting(np.array, "abcdef", "uvwxyz")
    filled = TopKSampler(k=1)(next, rows(np.array, "______", "______"), cache=0, formatters=formatters)
    assert texts(filled) == ["0bc___", "uvwxyz"] and formatters[0].is_completed()


def shares(sampler, probabilities):
    logits = np.log(np.array([probabilities] * 20, dtype=np.float32))
    drawn = sampler(lambda prompt, cache, index: (logits, None, cache), np.zeros((20, 40), dtype=int))
    counts = Counter(drawn.flatten().tolist())
    return [counts[token] / drawn.size for token in range(len(probabilities))]


@pytest.mark.parametrize(
    ("sampler", "expected"),
    [
        (ArraySampler(seed=0), [0.4, 0.3, 0.2, 0.1]),
        (TopKSampler(k=2, seed=0), [4 / 7, 3 / 7, 0, 0]),
        (TopKSampler(k=2, temperature=0.25, seed=0), [256 / 337, 81 / 337, 0, 0]),
        (TopPSampler(seed=0), [1, 0, 0, 0]),
        (TopPSampler(p=0.8, seed=0), [4 / 9, 3 / 9, 2 / 9, 0]),
        (TopPSampler(p=0.95, k=2, seed=0), [4 / 7, 3 / 7, 0, 0]),
        (TopPSampler(p=0.5, k=2, seed=0), [4 / 7, 3 / 7, 0, 0]),  # Renormalized, 4/7 alone would pass 0.5.
    ],
)
def test_the_array_samplers_draw_what_they_keep(sampler, expected):
    found = shares(sampler, [0.4, 0.3, 0.2, 0.1])
    assert found == pytest.approx(expected, abs=0.05)
    assert [share > 0 for share in found] == [share > 0 for share in expected]


def test_a_subclass_chooses_from_tempered_probabilities():
    class Runner(ArraySampler):
        def get_next_token(self, probabilities):
            assert probabilities[0] == pytest.approx([9 / 14, 4 / 14, 1 / 14])
            return probabilities.argsort(axis=1)[:, -2]

    assert shares(Runner(temperature=0.5), [3 / 6, 2 / 6, 1 / 6]) == [0, 1, 0]


def test_a_rows_draws_do_not_depend_on_when_others_end():
    def second_row(first_row_logits):
        logits = np.array([first_row_logits, [-np.inf, 0, 0, 0]], dtype=np.float32)
        sampler = TopKSampler(seed=3)
        return sampler(lambda *_: (logits, None, None), np.ones((2, 20), int), end_token_id=0)[1].tolist()

    assert second_row([99, 0, 0, 0]) == second_row([-np.inf, 0, 0, 0])


@both_libraries
def test_the_step_form_pads_finished_rows_and_resets(array):
    step = StepSampler(Sampler(temperature=0), end_tokens=[ord(".")], pad_token=ord("_"))
    next = reciting(array, ">a.cdef", ">uvw.yz")
    for _ in range(2):
        tokens, mems = rows(array, ">", ">"), object()
        assert not step.is_done
        while not step.is_done:
            tokens, returned = step.forward(next(tokens, 0, tokens.shape[1])[0], tokens, mems)
            assert returned is mems
        assert step.finalize(tokens, mems) == (tokens, mems)
        assert texts(tokens) == [">a.__", ">uvw."]


def test_the_step_form_never_draws_from_invalid_slices_and_leaves_the_logits():
    step = StepSampler(Sampler(seed=0), invalid_slices=[slice(0, 2), slice(4, None)])
    logits = np.array([[9.0, 9, 0, 0, 9, 9]] * 50, dtype=np.float32)
    tokens, _ = step.forward(logits, np.zeros((50, 0), dtype=int), None, temperature=1000)
    assert set(tokens[:, 0].tolist()) == {2, 3} and logits.min() == 0


@pytest.mark.parametrize(
    ("sampler", "override"),
    [
        (Sampler(seed=0), {"temperature": 0}),
        (Sampler.cogview(np.zeros(3, dtype=int), seed=0), {"temperature2": 0.001}),
    ],
)
def test_a_temperature_holds_for_one_step(sampler, override):
    step = StepSampler(sampler)
    logits, tokens = np.array([[0, 0.1, 0]] * 40, dtype=np.float32), np.zeros((40, 0), dtype=int)
    for settings in ({}, override, {}):
        tokens, _ = step.forward(logits, tokens, None, **settings)
    assert [set(column) for column in tokens.T.tolist()] == [{0, 1, 2}, {1}, {0, 1, 2}]
    assert tokens[:, 0].tolist() != tokens[:, 2].tolist()


def test_the_step_form_follows_formatters():
    formatter = build(lambda f: f.regex("[0-9]+", capture_name="number"))
    step = StepSampler(Sampler(temperature=0), formatters=[formatter])
    tokens = rows(np.array, ">")
    while not step.is_done:
        logits = reciting(np.array, ">42x")(tokens, 0, tokens.shape[1])[0]
        logits[0, END] = 1
        tokens, _ = step.forward(logits, tokens, None)
    assert formatter.captures["number"][0] == "42"
    step.finalize(tokens, None)
    assert formatter.text == ""


def test_wrong_shapes_are_named():
    with pytest.raises(ValueError, match=r"\[batch, length\]"):
        GreedySampler()(None, np.zeros(3, int))
    with pytest.raises(ValueError, match="mask must have"):
        GreedySampler()(None, np.zeros((1, 3), int), mask=[True])
    with pytest.raises(ValueError, match=r"shape \[2, width\], not \[1, 5\]"):
        StepSampler().forward(np.zeros((1, 5)), np.zeros((2, 1), int), None)
