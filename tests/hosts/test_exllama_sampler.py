"""What needs no ExLlama: slow/test_exllama_sampler_on_host.py has the rest."""

import math

import pytest
import torch

from constrained import Sampler, Vocabulary
from constrained.generation import ChoiceFilter, TokenSetFilter
from constrained.integrations.exllama_sampler import Settings, sample
from constrained.sampling import SamplingError, SettingError, stages

VOCABULARY = Vocabulary([b"a", b"ab", b"b", b"c", b"."], eos_token_ids=[5])
PLAIN = {"token_repetition_penalty": 1, "temperature": 1, "top_k": 0, "top_p": 0}
P = [0.1, 0.4, 0.05, 0.25, 0.15, 0.05]


def draw(settings, random=0.0, rows=(P,), history=(), **options):
    sequence_ids = torch.tensor([history] * len(rows), dtype=torch.long)
    return sample(torch.tensor(rows).log()[:, None], settings, sequence_ids, random, VOCABULARY, **options)


def test_the_defaults_are_the_exllama_preset():
    logits, history = (
        torch.randn(1, 1, 300, generator=torch.Generator().manual_seed(0)),
        torch.arange(99)[None],
    )
    vocabulary = Vocabulary({0: b"a"}, size=300)
    for point in [0, 0.3, 0.99]:
        tokens, probabilities, ended = sample(logits, Settings(), history, point, vocabulary)
        expected = Sampler.exllama().sample(logits[:, 0], history, point=point)
        assert (tokens.tolist(), ended) == ([expected.token.tolist()], False)
        assert probabilities.tolist() == [expected.probability.tolist()]


def test_random_is_the_point_on_the_cumulative_distribution():
    points = [0, 0.39, 0.41, 0.7, 0.85, 0.999]
    assert [draw(Settings(**PLAIN), point)[0].item() for point in points] == [1, 1, 3, 4, 0, 5]
    assert draw(Settings(**PLAIN), points, [P] * 6)[0].flatten().tolist() == [1, 1, 3, 4, 0, 5]
    assert draw(Settings(**PLAIN, skew=math.log(2)), 0.25)[0].item() == 3


def test_rows_of_a_batch_get_different_points():
    tokens = draw(Settings(**PLAIN), 0.7, [P] * 300)[0].flatten()
    assert tokens[0] == 4
    assert (tokens.bincount() / 300).tolist() == pytest.approx(P, abs=0.07)


def test_changes_to_the_fields_take_effect_at_once():
    settings = Settings(**PLAIN)
    assert draw(settings)[0] == 1
    settings.disallow_tokens(VOCABULARY, [1])
    assert draw(settings)[0] == 3
    settings.token_bias[0] = 5
    assert draw(settings)[0] == 0
    settings.extra["no_repeat_ngram"] = 1
    assert draw(settings, history=[0])[0] == 3


def test_the_padding_of_the_head_is_never_drawn():
    assert draw(Settings(), rows=[[*P, 9, 9]])[0] == 1


def test_filters_at_any_batch_size():
    settings = Settings(**PLAIN, filters=[ChoiceFilter(VOCABULARY, ["ab", "cb"]), TokenSetFilter(range(6))])
    rows = [[0.9, 0.01, 0.01, 0.01, 0.01, 0.06], [0.01, 0.01, 0.01, 0.9, 0.01, 0.06]]
    for _ in range(2):
        settings.begin_filters()
        tokens, _, ended = draw(settings, [0, 0], rows)
        assert (tokens.tolist(), ended.tolist()) == ([[0], [3]], [False, False])
        settings.feed_filters(tokens)
        tokens, _, ended = draw(settings.clone(), [0, 0], rows)
        assert (tokens.tolist(), ended.tolist()) == ([[2], [2]], [True, True])


def test_a_row_that_has_ended_is_padded_while_the_others_go_on():
    settings = Settings(filters=[[TokenSetFilter([], ending=[2])], [TokenSetFilter([4])]])
    settings.feed_filters(draw(settings, 0, [P] * 2)[0])
    tokens, _, ended = draw(settings, 0, [P] * 2)
    assert (tokens.tolist(), ended.tolist()) == ([[5], [4]], [True, False])
    settings.begin_filters()
    assert draw(settings, 0, [P] * 2)[0].tolist() == [[2], [4]]


def test_each_row_may_have_its_own_filters():
    settings = Settings(filters=[[TokenSetFilter([], ending=[2])], [], [TokenSetFilter([4])]])
    settings.begin_filters()
    tokens, _, ended = draw(settings, [0, 0, 0], [P] * 3)
    assert (tokens.tolist(), ended.tolist()) == ([[2], [1], [4]], [True, False, False])
    with pytest.raises(ValueError, match="filters has 3 rows and the batch has 1"):
        draw(settings)


def test_healing_draws_only_tokens_that_begin_with_the_prefix():
    prefixes = torch.tensor([[0], [0], [2], [5]])
    tokens, probabilities, _ = draw(Settings(**PLAIN), [0, 0.9, 0, 0], [P] * 4, prefix_token=prefixes)
    assert tokens.flatten().tolist() == [1, 0, 2, 5]
    assert probabilities.flatten().tolist() == pytest.approx([0.8, 0.2, 1, 1])


def test_mirostat_keeps_its_state_in_the_field_and_a_clone_has_its_own():
    settings = Settings(**PLAIN, mirostat=True, mirostat_eta=1)
    draw(settings)
    assert settings.mirostat_mu == pytest.approx([3 + 1.5 + math.log2(0.5)])
    clone = settings.clone()
    assert draw(clone)[1].item() == pytest.approx(0.4 / 0.9)
    assert settings.mirostat_mu == pytest.approx([3.5])
    clone.mirostat_mu = None
    assert draw(clone)[1].item() == pytest.approx(0.5)


def test_a_clone_shares_nothing():
    settings = Settings(temperature_last=False)
    settings.disallow_tokens(VOCABULARY, [0])
    clone = settings.clone()
    clone.disallow_tokens(VOCABULARY, [1])
    clone.extra["top_h"] = 0.5
    assert (draw(settings)[0], draw(clone)[0], settings.extra, clone.temperature_last) == (1, 3, {}, False)


@pytest.mark.parametrize(
    "order", [{}, {"order": [stages.Typical(0.01), "temperature", ..., stages.TokenBias({0: 1})]}]
)
def test_a_greedy_clone_keeps_penalties_and_biases(order):
    settings = Settings(
        token_presence_penalty=9, typical=0.01, filters=[TokenSetFilter([2])], extra={"top_h": 0.1, **order}
    )
    settings.disallow_tokens(VOCABULARY, [3])
    assert draw(settings.greedy_clone(), 0.99, history=[1])[0] == (0 if order else 4)


def test_guidance_makes_one_row_of_two():
    tokens, probabilities, _ = draw(Settings(**PLAIN, cfg_scale=2), rows=[[0.6, 0.4, 0], [0.9, 0.1, 0]])
    assert (tokens.tolist(), probabilities.item()) == ([[1]], pytest.approx(0.8))


def test_bad_input():
    with pytest.raises(SettingError, match="top_p"):
        Settings(top_p=9)
    with pytest.raises(SettingError, match=r"^token_repetition_penalty must be"):
        Settings(token_repetition_penalty=0)
    with pytest.raises(AttributeError, match="temprature"):
        Settings().temprature = 1
    with pytest.raises(ValueError, match="random must be at least 0 and below 1"):
        draw(Settings(), 1.0)
    with pytest.raises(ValueError, match=r"\[batch, 1, width\]"):
        sample(torch.zeros(1, 6), Settings(), torch.tensor([[0]]), 0.5, VOCABULARY)
    with pytest.raises(SamplingError, match="row 0"):
        draw(Settings(filters=[TokenSetFilter([1]), TokenSetFilter([2])]))
