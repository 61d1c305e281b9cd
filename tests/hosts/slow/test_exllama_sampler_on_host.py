"""Our `sample` beside ExLlamaV2's, and with its tokenizer and filters."""

import dataclasses
import random

import pytest
import torch
from support import exllama
from support.hosts import assert_whole_or_reported, order, template

from constrained.integrations.exllama_sampler import Settings, sample

exllama.load_extension()

from exllamav2 import ExLlamaV2Tokenizer  # noqa: E402
from exllamav2.generator import ExLlamaV2Sampler  # noqa: E402
from exllamav2.generator.filters import ExLlamaV2SelectFilter  # noqa: E402

from constrained.integrations.exllamav2 import create_formatter_filter  # noqa: E402

MODEL = exllama.RandomModel()
TOKENIZER = ExLlamaV2Tokenizer(MODEL.config)
PLAIN = {
    "token_repetition_penalty": 1.0,
    "temperature": 1.0,
    "temperature_last": False,
    "top_k": 50,
    "top_p": 0,
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    random.seed(0)


def run(settings, batch, steps, prefix_token=None):
    """Each row's text, up to the end of its filters."""
    history, rows, ended = torch.ones(batch, 1, dtype=torch.long), [[] for _ in range(batch)], set()
    while len(ended) < batch and history.shape[1] <= steps:
        logits = torch.randn(batch, 1, exllama.WIDTH)
        tokens, _, ends = sample(logits, settings, history, random.random(), TOKENIZER, prefix_token)
        settings.feed_filters(tokens)
        history, prefix_token = torch.cat([history, tokens], 1), None
        for row in set(range(batch)) - ended:
            rows[row].append(tokens[row].item())
        ended |= set(torch.as_tensor(ends).reshape(-1).nonzero().flatten().tolist())
    return TOKENIZER.tokenizer_model.hf_tokenizer.decode_batch(rows)


def test_the_fields_are_the_hosts():
    theirs, ours = (
        {field.name for field in dataclasses.fields(kind)} for kind in [ExLlamaV2Sampler.Settings, Settings]
    )
    assert theirs - ours == {"post_sampling_hooks", "ngram_trie", "ngram_index", "ngram_history"}


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"temperature": 0.6},
        {"temperature": 1.7, "temperature_last": True, "min_p": 0.1},
        {"top_a": 0.5},
        {"token_repetition_penalty": 1.5},
        {"token_repetition_penalty": 1.5, "token_repetition_range": 3, "token_repetition_decay": 4},
        {"token_presence_penalty": 0.5, "token_frequency_penalty": 0.3},
        {"smoothing_factor": 0.4},
        {"min_temp": 0.5, "max_temp": 1.5},
        {"skew": 0.7},
        {"token_bias": torch.arange(exllama.WIDTH) % 3 * 0.5},
    ],
    ids=lambda changes: "+".join(changes),
)
def test_the_same_point_gives_the_hosts_token_and_probability(changes):
    for point in [0.05, 0.3, 0.55, 0.8]:
        logits = torch.randn(1, 1, exllama.WIDTH) * 3
        history = logits[0, :, :49152].topk(10).indices[:, [0, 1, 2, 0, 3, 4, 5, 1, 6, 7]]
        tokens, probabilities, _ = sample(logits, Settings(**PLAIN | changes), history, point, TOKENIZER)
        settings = ExLlamaV2Sampler.Settings(**PLAIN | changes)
        # Asking for the top tokens makes the host sort them.
        expected, _, _, expected_probabilities, _ = ExLlamaV2Sampler.sample(
            logits, settings, history, point, TOKENIZER, return_top_tokens=50
        )
        assert tokens.tolist() == expected.tolist()
        torch.testing.assert_close(probabilities, expected_probabilities, rtol=1e-3, atol=0)


def test_fifty_hot_generations_in_batches_are_whole_or_reported_as_cut_off():
    settings = Settings(
        temperature=3, top_k=0, top_p=0, filters=[create_formatter_filter(MODEL, TOKENIZER, order())]
    )

    def generations():
        for _ in range(5):
            settings.begin_filters()
            for row, text in enumerate(run(settings, 10, 14)):
                yield text, settings.filters_of(row)[0].formatter

    assert_whole_or_reported(generations())


def test_healing_under_a_format():
    settings = Settings(filters=[create_formatter_filter(MODEL, TOKENIZER, template(lambda f: "ps!"))])
    settings.begin_filters(" ste")
    assert run(settings, 4, 9, torch.tensor([[TOKENIZER.single_id(" ste")]] * 4)) == [" steps!"] * 4


def test_a_filter_of_the_hosts_own():
    settings = Settings(
        filters=[[ExLlamaV2SelectFilter(MODEL, TOKENIZER, [word])] for word in ["marmalade", "fennel"]]
    )
    settings.begin_filters()
    assert run(settings, 2, 20) == ["marmalade", "fennel"]
