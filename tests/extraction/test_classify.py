import numpy as np
import pytest
from support.toy_models import END, TURN, ToyModel, babbler

from constrained import classify


def answering(chances):
    """A model whose answers have exactly these probabilities."""

    def next_logits(row):
        so_far = bytes(row[len(row) - row[::-1].index(TURN) :])
        weights = np.full(258, 1e-12)
        for answer, chance in chances.items():
            if answer.encode().startswith(so_far):
                weights[[*answer.encode(), END][len(so_far)]] += chance
        return np.log(weights)

    return ToyModel(next_logits, words=[])


def test_labels_with_a_shared_beginning_do_not_pool_their_chances():
    chances = {"car": 0.15, "cart": 0.2, "cat": 0.05, "dog": 0.3, "cow": 0.3}
    found = classify("text", ["car", "cart", "cat", "dog"], model=answering(chances))
    assert list(found) == ["dog", "cart", "car", "cat"]
    assert found == pytest.approx({label: chances[label] / 0.7 for label in found})


def test_a_newline_also_ends_a_label():
    found = classify("text", ["a", "b"], model=answering({"a": 0.2, "a\nbecause": 0.2, "ax": 0.5, "b": 0.1}))
    assert found == pytest.approx({"a": 0.8, "b": 0.2})


def test_many_texts_with_examples_and_instructions():
    model, labels = babbler(), ["yes", "yesterday", "né", "no way"]
    both = classify(["one", "two"], labels, model=model, examples=[("three", "yes")], instructions="Guess.")
    assert both[0] != both[1] and sum(both[0].values()) == pytest.approx(1)
    assert [turn["content"] for turn in model.chats[0][1:]] == ["three", "yes", "one"]
    assert model.chats[0][0]["content"].endswith("yes, yesterday, né, no way\n\nGuess.")


@pytest.mark.parametrize(
    ("text", "labels", "options", "message"),
    [
        ("text", [], {}, "no labels"),
        ("text", "ab", {}, "not one string"),
        ("text", ["a", "b", "a"], {}, "'a' is listed twice"),
        ("text", ["a", ""], {}, "a line of text"),
        ("text", {"a": "the first"}, {}, "instructions="),
        ("", ["a"], {}, "empty"),
        ("text", ["a"], {"examples": [("text", "b")]}, "not among the labels"),
    ],
)
def test_bad_input_is_named(text, labels, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        classify(text, labels, model=babbler(), **options)
