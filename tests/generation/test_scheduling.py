"""Rows that share passes get the logits that they would get alone, on both kinds of batch."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support.toy_models import babbler, ragged

from constrained import classify
from constrained.generation import Request, generate

PROMPTS = ["Once upon a time", "Once upon an age", "Once upon a name and a city"]


def test_a_ragged_model_reads_a_shared_beginning_once_and_writes_the_same():
    requests = [Request(prompt, max_tokens=3 + number) for number, prompt in enumerate(PROMPTS)]
    model = ragged(babbler())
    assert generate(model, requests) == generate(babbler(), requests)
    read = b"".join(model.spell(row) for feed in model.feeds for row in feed)
    assert read.count(b"Once upon a") == 1


@pytest.mark.parametrize("kind", [ragged, lambda model: model], ids=["ragged", "lockstep"])
def test_threads_share_a_model_safely(kind):
    model, labels = kind(babbler()), ["yes", "yesterday", "no"]
    texts = [f"text {number}" for number in range(40)]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda text: classify(text, labels, model=model), texts))
    assert found == classify(texts, labels, model=babbler())
