import itertools
import math

import numpy as np
import pytest
from support.plain_sampling import repeat_length, softmax

from constrained import Sampler, Vocabulary

P = [0.1, 0.4, 0.05, 0.25, 0.2]
OFF = -math.inf


def assert_proportional(actual, weights):
    np.testing.assert_allclose(actual, np.divide(weights, np.sum(weights)), rtol=2e-5)


@pytest.mark.parametrize(
    ("settings", "logits", "history", "expected"),
    [
        ({}, [1, 2, 3], [0], [1, 2, 3]),
        ({"top_k": 0, "top_p": 0, "tfs": 0, "typical": 0}, [1, 2, 3], [], [1, 2, 3]),
        ({"repetition_penalty": 2}, [2, -2, 2], [0, 1, 0, 0], [1, -4, 2]),
        ({"repetition_penalty": 2}, [2, 2], [-100, 7, 1], [2, 1]),
        ({"repetition_penalty": 2, "repetition_range": 0}, [2, 1], [0, 1], [2, 1]),
        # The last token gets 3; those before it 3, 2.5, 2 and 1.5; the oldest nothing.
        (
            {"repetition_penalty": 3, "repetition_range": 1, "repetition_decay": 4},
            [-1] * 6,
            [0, 1, 2, 3, 4, 5],
            [-1, -1.5, -2, -2.5, -3, -3],
        ),
        (
            {"repetition_penalty": 3, "repetition_range": 1, "repetition_decay": 4},
            [-1] * 3,
            [0, 1, 2, 2, 0],
            [-3, -2, -3],
        ),
        # x = -1, -1/2, 0, 1/2, 1 gives y = -1, -3/4, 0, 3/4, 1.
        (
            {"repetition_penalty": 3, "repetition_range": 5, "repetition_slope": 3},
            [-1] * 6,
            [5, 0, 1, 2, 3, 4],
            [-1, -1.25, -2, -2.75, -3, -1],
        ),
        (
            {"repetition_penalty": 3, "repetition_range": 5, "repetition_slope": 3},
            [-1] * 3,
            [0, 1],
            [-2.75, -3, -1],
        ),
        ({"repetition_penalty": 3, "repetition_range": 1, "repetition_slope": 3}, [-1, -1], [0, 1], [-1, -3]),
        ({"repetition_penalty": 3, "repetition_slope": 1}, [-1] * 3, [0, 1, 2], [-1, -2, -3]),
        ({"presence_penalty": 1, "frequency_penalty": 0.5}, [0, 0, 0], [0, 1, 0], [-2, -1.5, 0]),
        ({"frequency_penalty": 1, "penalty_decay": 0.5}, [0, 0, 0], [0, 1, 0], [-1.25, -0.5, 0]),
        ({"frequency_penalty": 1, "penalty_decay": 0}, [0, 0, 0], [0, 1, 0], [-1, 0, 0]),
        (
            {"presence_penalty": 1, "frequency_penalty": 1, "uncounted_tokens": [0]},
            [0] * 3,
            [0, 1, 0],
            [-1, -2, 0],
        ),
        ({"presence_penalty": 1}, [0, 1], [], [0, 1]),
        # 3 has followed "0 1 2", and 4 has followed "1 2".
        (
            {"dry_multiplier": 0.5, "dry_base": 3},
            [0] * 5,
            [0, 1, 2, 3, 1, 2, 4, 0, 1, 2],
            [0, 0, 0, -1.5, -0.5],
        ),
        ({"dry_multiplier": 0.5, "dry_breakers": [0]}, [0] * 4, [0, 1, 2, 3, 0, 1, 2], [0, 0, 0, -0.5]),
        ({"dry_multiplier": 0.5, "dry_range": 4}, [0] * 4, [1, 2, 3, 1, 2], [0, 0, 0, 0]),
        ({"dry_multiplier": 1, "dry_base": 2, "dry_max_length": 4}, [0, 0], [0] * 50, [-4, 0]),
        ({"dry_multiplier": 1}, [0, 0], [0] * 5000, [OFF, 0]),
        ({"dry_multiplier": 1}, [0, OFF], [0] * 5000, [0, OFF]),
        ({"no_repeat_ngram": 2}, [0, 1, OFF], [0, 0, 1, 0], [0, 1, OFF]),
        ({"token_bias": [0, 1.5, OFF]}, [0, 0, 0], [], [0, 1.5, OFF]),
        ({"token_bias": {1: 100}}, [0, OFF], [], [0, OFF]),
        ({"banned_tokens": [slice(2, None), range(1)]}, [0, 0, 0, 0], [], [OFF, 0, OFF, OFF]),
        ({"temperature": 0}, [1, 3, 3], [], [OFF, 0, OFF]),
        ({"temperature": 1e-20}, [1e20, 3e20, 2e20], [], [OFF, 0, OFF]),
        ({"temperature": 1e30}, [1, OFF, 3], [], [0, OFF, 0]),
        ({"smoothing": 0.5}, [3, 2, 0, OFF], [], [3, 2.5, -1.5, OFF]),
        # The live logits have a standard deviation of 2.
        ({"top_n_sigma": 1}, [2, 4, 4, 4, 5, 5, 7, 9, OFF], [], [OFF] * 6 + [7, 9, OFF]),
        ({"top_n_sigma": 2.1}, [2, 4, 4, 4, 5, 5, 7, 9, OFF], [], [OFF] * 4 + [5, 5, 7, 9, OFF]),
        ({"top_k": 2}, [1, 0, 1, 1], [], [1, OFF, 1, OFF]),
        ({"top_k": 3}, [1, OFF, OFF, 2], [], [1, OFF, OFF, 2]),
        ({"top_p": 0.5}, [0, 0, 0, 0], [], [0, 0, OFF, OFF]),
        ({"top_p": 0.6, "top_p_keeps_ties": True}, [2, 1, 1, -3], [], [2, 1, 1, OFF]),
    ],
)
def test_logits_become(distribution, settings, logits, history, expected):
    assert_proportional(distribution(Sampler(**settings), logits, history), softmax(expected))


@pytest.mark.parametrize(
    ("settings", "probabilities", "expected"),
    [
        ({"top_p": 0.65}, P, [0, 0.4, 0, 0.25, 0]),
        ({"top_p": 0.66}, P, [0, 0.4, 0, 0.25, 0.2]),
        ({"top_p": 1e-9}, P, [0, 1, 0, 0, 0]),
        ({"top_a": 1}, P, [0, 0.4, 0, 0.25, 0.2]),
        ({"top_a": 100}, P, [0, 1, 0, 0, 0]),
        ({"min_p": 0.25}, P, [0.1, 0.4, 0, 0.25, 0.2]),
        # The second differences are 0.1, 0.05 and 0.05, so their normalized sums are 0.5, 0.75 and 1.
        ({"tfs": 0.4}, P, [0, 1, 0, 0, 0]),
        ({"tfs": 0.6}, P, [0, 0.4, 0, 0.25, 0]),
        ({"tfs": 0.8}, [*P, 0, 0], [0, 0.4, 0, 0.25, 0.2, 0, 0]),
        ({"tfs": 0.5}, [0.4, 0.3, 0.2, 0.1], [0.4, 0.3, 0.2, 0.1]),
        ({"tfs": 0.1}, [0.9, 0, 0.1, 0], [0.9, 0, 0.1, 0]),
        # The entropy is 1.415, nearest to the surprises of 0.25 (1.386) and 0.2 (1.609).
        ({"typical": 0.4}, P, [0, 0, 0, 0.25, 0.2]),
        ({"xtc_probability": 1, "xtc_threshold": 0.2}, P, [0.1, 0, 0.05, 0, 0.2]),
        ({"xtc_probability": 1, "xtc_threshold": 0.3}, P, P),
        ({"xtc_probability": 1, "xtc_threshold": 0.5}, P, P),
        ({"xtc_probability": 1, "xtc_threshold": 0.2, "xtc_spared": [1]}, P, [0.1, 0.4, 0.05, 0, 0.2]),
        ({"xtc_probability": 1}, [0.5, 0.5], [0, 1]),
        ({"xtc_probability": 0.25}, [0.6, 0.4], [0.45, 0.55]),
        ({"xtc_probability": 0.5, "temperature": 0, "order": ["xtc"]}, [0.6, 0.4], [0.5, 0.5]),
        ({"mirostat_tau": 1.5}, P, [0, 0.4, 0, 0.25, 0.2]),
        ({"mirostat_tau": 0.1}, P, [0, 1, 0, 0, 0]),
        ({"mirostat": False, "mirostat_tau": 0.1}, P, P),
        # The clusters weigh 0.5, 0.3 and 0.2; at temperature 1/2 probabilities are squared.
        (
            {"cluster_labels": [7, 7, -1, -1, 3], "cluster_k": 2, "temperature2": 0.5},
            P,
            [0.5 / 17, 0.5 * 16 / 17, 0.3 / 26, 0.3 * 25 / 26, 0],
        ),
        ({"cluster_labels": [0, 0, 1, 1, 2], "temperature2": 0}, P, [0, 0.5, 0, 0.3, 0.2]),
        ({"cluster_labels": [0, 0, 1, 1], "temperature2": 0}, [0.5, 0.5, 0, 0], [1, 0, 0, 0]),
        ({"cluster_labels": [0, 1, 1], "cluster_k": 1, "temperature": 0.5}, [0.45, 0.3, 0.25], [1, 0, 0]),
        ({"cluster_labels": [0, 1, 1], "cluster_k": 1}, [0.45, 0.3, 0.25], [0, 0.3, 0.25]),
    ],
)
def test_probabilities_become(distribution, settings, probabilities, expected):
    logits = [math.log(p) if p else OFF for p in probabilities]
    assert_proportional(distribution(Sampler(**settings), logits), expected)


def test_only_the_repetition_penalty_counts_the_prompt(distribution):
    sampler = Sampler(repetition_penalty=2, presence_penalty=1, frequency_penalty=1)
    assert_proportional(distribution(sampler, [4, 4, 4], [0, 1, 1], prompt_length=2), softmax([2, 0, 4]))


def test_dry_finds_the_repeats_that_a_plain_search_finds():
    for breakers in [(), (2,)]:
        sampler = Sampler(dry_multiplier=0.1, dry_base=1.5, dry_allowed_length=1, dry_breakers=breakers)
        long = np.random.default_rng(0).choice(3, (150, 30), p=[0.7, 0.25, 0.05]).tolist()
        for history in [*itertools.product(range(3), repeat=5), *long]:
            lengths = [repeat_length(history, token, breakers) for token in range(4)]
            expected = softmax([-0.1 * 1.5 ** (n - 1) if n else 0 for n in lengths])
            np.testing.assert_allclose(sampler.probabilities(np.zeros(4), history), expected, 1e-4, 1e-30)


def test_a_vocabulary_tells_breakers_newlines_and_end_tokens(distribution):
    vocabulary = Vocabulary([b"a", b".\n", b"b", b"c"], eos_token_ids=[4])
    xtc = distribution(Sampler(xtc_probability=1), np.log([25, 24, 20, 11, 20]), vocabulary=vocabulary)
    assert_proportional(xtc, [0, 24, 0, 11, 20])
    dry = Sampler(dry_multiplier=1, dry_breakers=["\n"])
    assert_proportional(distribution(dry, [0] * 5, [1, 0, 2, 1, 0], vocabulary=vocabulary), [1] * 5)
    with pytest.raises(ValueError, match="pass vocabulary="):
        distribution(dry, [0] * 5, [1, 0])


def test_dynamic_temperature_follows_the_entropy_of_the_survivors(distribution):
    evenness = -(0.8 * math.log(0.8) + 0.2 * math.log(0.2)) / math.log(2)
    logits = np.log([8, 2, 1])
    settings = {"temperature_low": 0.5, "temperature_high": 1.5, "temperature_exponent": 2, "top_k": 2}
    expected = [8 ** (1 / (0.5 + evenness**2)), 2 ** (1 / (0.5 + evenness**2)), 0]
    assert_proportional(distribution(Sampler(**settings, temperature=9), logits), expected)
    by_default = distribution(Sampler(dynamic_temperature=True), logits[:2])
    assert_proportional(by_default, softmax(logits[:2] / (2 * evenness)))
    assert_proportional(distribution(Sampler(dynamic_temperature=True, top_k=1), logits), [1, 0, 0])
    assert_proportional(distribution(Sampler(temperature_high=0), [1, 2, 2]), [0, 1, 0])


@pytest.mark.parametrize(
    ("alpha", "logits", "expected"),
    [
        (2, [1, 0.6, -1, OFF], [0.7, 0.3, 0, 0]),
        (2, [5, 1], [1, 0]),
        (2, [0, 0, 0, 0], [0.25] * 4),
        (1.5, [1.6, 1.2, -0.1], [0.64, 0.36, 0]),  # With t = 0: 0.8 ** 2 and 0.6 ** 2.
        (3, [0.32, 0.02, -1], [0.8, 0.2, 0]),  # With t = 0: the roots of 0.64 and 0.04.
        (11, [0.9**10 / 10, 0.1**10 / 10], [0.9, 0.1]),
        (1.000001, [1, 0, -2], softmax([1, 0, -2])),
    ],
)
def test_entmax(distribution, alpha, logits, expected):
    assert_proportional(distribution(Sampler(entmax_alpha=alpha), logits), expected)


def test_mirostat_steers_each_row_by_its_own_draws(put, distribution):
    sampler, logits = Sampler(mirostat_tau=1.5, mirostat_eta=1), np.log([P, P])
    # Of the three tokens above 2 ** -3, the rows draw 0.4 and 0.2, so mu becomes 3.41 and 2.41.
    drawn = sampler.sample(put(logits), point=[0, 0.99])
    assert drawn.probability.tolist() == pytest.approx([0.4 / 0.85, 0.2 / 0.85])
    first, second = distribution(sampler, logits)
    assert_proportional(first, [0.1, 0.4, 0, 0.25, 0.2])
    assert_proportional(second, [0, 0.4, 0, 0.25, 0.2])
    sampler.begin()
    assert_proportional(distribution(sampler, logits)[0], [0, 0.4, 0, 0.25, 0.2])


def test_mirostat_holds_the_surprise_at_tau():
    sampler, logits = Sampler(mirostat_tau=3, seed=0), -1.1 * np.log(np.arange(1, 2000))
    surprises = [-math.log2(sampler.sample(logits).probability) for _ in range(1500)]
    assert np.mean(surprises[300:]) == pytest.approx(3, abs=0.05)


def test_cluster_labels_come_from_a_file(tmp_path):
    np.save(tmp_path / "labels.npy", np.asfortranarray([0, 1, 1], ">i2"))
    sampler = Sampler.cogview(tmp_path / "labels.npy", cluster_k=1, temperature2=1)
    assert_proportional(sampler.probabilities(np.log([0.45, 0.3, 0.25])), [0, 0.3, 0.25])
