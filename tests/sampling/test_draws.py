import math
import random
import traceback

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.bitmasks import pack

from constrained import Sampler

WIDTH = 40
LOGITS = np.random.default_rng(0).normal(size=WIDTH) * 1.5


def fits(counts, probabilities):
    """Pearson's test at the level 1e-4. Rare tokens are pooled, and impossible ones fail at once."""
    if counts[probabilities == 0].any():
        return False
    expected = probabilities * counts.sum()
    bins = np.where(expected >= 5, np.arange(len(expected)), expected.argmax())
    observed, expected = np.bincount(bins, counts), np.bincount(bins, expected)
    used = expected > 0
    statistic = ((observed - expected)[used] ** 2 / expected[used]).sum()
    return torch.special.gammaincc(torch.tensor((used.sum() - 1) / 2), torch.tensor(statistic / 2)) > 1e-4


@pytest.mark.parametrize(
    "chosen",
    [
        {},
        {"temperature": 1.4, "top_k": 20, "top_p": 0.9, "repetition_penalty": 1.5},
        {"xtc_probability": 0.4, "xtc_threshold": 0.05, "typical": 0.9},
        {"cluster_labels": np.arange(WIDTH) % 6, "cluster_k": 4, "temperature2": 0.6},
    ],
    ids=["plain", "everyday", "xtc", "clusters"],
)
def test_draws_follow_the_probabilities(put, distribution, chosen):
    sampler, history = Sampler(**chosen, seed=1), [3, 6, 7]
    expected = distribution(sampler, LOGITS, history)
    draws = [sampler.sample(put([LOGITS] * 100), [history] * 100) for _ in range(15)]
    tokens = np.concatenate([draw.token.tolist() for draw in draws])
    counts = np.bincount(tokens, minlength=WIDTH)
    assert fits(counts, expected)
    assert not fits(counts, expected**0.3 / (expected**0.3).sum())
    np.testing.assert_allclose(draws[0].probability.tolist(), expected[tokens[:100]], rtol=1e-5)


def test_draws_from_a_wide_row_follow_the_probabilities():
    logits, sampler = np.linspace(0, 2, 20_000, dtype=np.float32), Sampler(top_p=0.9, seed=2)
    counts = np.bincount([sampler.sample(logits).token // 500 for _ in range(2000)], minlength=40)
    assert fits(counts, sampler.probabilities(logits).astype(float).reshape(40, 500).sum(1))


fractions = st.floats(0, 1)
sizes = st.floats(0, 5) | st.floats(0, 1e30)
tokens = st.integers(0, WIDTH - 1)
ANY_SETTINGS = st.fixed_dictionaries(
    {},
    optional={
        "repetition_penalty": sizes.filter(bool),
        "repetition_range": st.integers(-1, 9),
        "repetition_slope": sizes.filter(bool),
        "presence_penalty": st.floats(-1e30, 1e30),
        "frequency_penalty": st.floats(-1e30, 1e30),
        "penalty_decay": fractions,
        "dry_multiplier": sizes,
        "dry_base": st.floats(1, 1e30),
        "no_repeat_ngram": st.integers(0, 3),
        "token_bias": st.dictionaries(tokens, st.floats(-1e30, 1e30), max_size=4),
        "temperature": sizes,
        "temperature_last": st.booleans(),
        "smoothing": sizes,
        "top_n_sigma": sizes,
        "top_k": st.integers(0, 50),
        "top_a": sizes,
        **dict.fromkeys(["top_p", "min_p", "tfs", "typical", "epsilon", "eta", "top_h"], fractions),
        "top_p_keeps_ties": st.booleans(),
        "mirostat_tau": sizes,
        "mirostat_eta": sizes,
        "xtc_probability": fractions,
        "xtc_threshold": fractions,
        "temperature_high": sizes,
        "temperature_exponent": sizes,
        "entmax_alpha": st.floats(1, 3) | st.floats(1, 1e30),
        "order": st.permutations(
            ["xtc", "top_p", "dry", "token_bias", "clusters", "entmax", "smoothing", ...]
        ),
    },
)
ANY_CLUSTERS = st.just({}) | st.fixed_dictionaries(
    {"cluster_labels": st.just(np.arange(WIDTH) % 7), "cluster_k": st.integers(0, 8), "temperature2": sizes}
)


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(ANY_SETTINGS, ANY_CLUSTERS, st.integers(0, 10**6), st.sampled_from([0, 1, 10, 1e4, 1e38]))
def test_no_setting_draws_a_masked_token(put, distribution, chosen, clusters, seed, scale):
    rng = np.random.default_rng(seed)
    logits, allowed = rng.uniform(-3, 3, WIDTH) * scale, rng.random(WIDTH) < rng.choice([0, 0.1, 0.7])
    allowed[rng.integers(WIDTH)] = True
    logits[~allowed & (rng.random(WIDTH) < 0.2)] = math.inf
    sampler, history = Sampler(**chosen, **clusters, seed=seed), rng.choice(np.flatnonzero(allowed), 12)
    for point in [0, None, np.nextafter(1, 0)]:
        probabilities = distribution(sampler, logits, history, bitmask=pack(allowed))
        assert not probabilities[~allowed].any()
        assert probabilities.sum() == pytest.approx(1, abs=1e-5)
        token = sampler.sample(put(logits), history, bitmask=pack(allowed), point=point).token
        assert probabilities[token] > 0


def run(sampler, logits, steps=20):
    return np.array([np.array(sampler.sample(logits).token).tolist() for _ in range(steps)])


def test_a_seed_gives_the_same_tokens_whatever_else_is_in_the_batch(put):
    def rows(sampler, logits):
        return np.array([sampler.sample(put(logits)).token.tolist() for _ in range(20)]).T.tolist()

    alone = run(Sampler(top_p=0.9, seed=7), LOGITS).tolist()
    assert rows(Sampler(top_p=0.9, seed=[1, 7, 2]), [-LOGITS, LOGITS, LOGITS])[1] == alone
    other = Sampler(temperature=0)
    mixed = rows(Sampler.by_row([other, Sampler(top_p=0.9, seed=7), other]), [LOGITS, LOGITS, -LOGITS])
    assert mixed == [[LOGITS.argmax()] * 20, alone, [LOGITS.argmin()] * 20]
    first, second = rows(Sampler(top_p=0.9, seed=7), [LOGITS, LOGITS])
    assert first == alone != second
    assert run(Sampler(top_p=0.9, seed=7).row(1), LOGITS).tolist() == second


def test_probabilities_of_rows_with_their_own_settings_come_in_order(distribution):
    one, two = Sampler(top_k=1), Sampler(top_k=2)
    probabilities = distribution(Sampler.by_row([two, one, one, two]), [[0, 0], [0, 1], [1, 0], [0, -np.inf]])
    assert probabilities.tolist() == [[0.5, 0.5], [0, 1], [1, 0], [1, 0]]


def test_samplers_without_a_seed_differ_and_touch_no_global_generator(put):
    before = random.getstate(), np.random.get_state()[1:3], torch.get_rng_state()
    assert run(Sampler(), put(np.zeros(1000))).tolist() != run(Sampler(), put(np.zeros(1000))).tolist()
    np.testing.assert_equal(before[:2], (random.getstate(), np.random.get_state()[1:3]))
    assert torch.equal(before[2], torch.get_rng_state())


EVERY_STAGE = {
    **dict.fromkeys(["repetition_penalty", "presence_penalty", "dry_multiplier", "temperature"], 1.2),
    **dict.fromkeys(["smoothing", "top_n_sigma", "top_p", "top_a", "min_p", "tfs", "typical"], 0.5),
    **dict.fromkeys(["epsilon", "eta", "top_h", "mirostat_tau", "xtc_probability"], 0.5),
    "no_repeat_ngram": 2,
    "token_bias": {1: 2},
    "banned_tokens": [4],
    "top_k": 5,
    "entmax_alpha": 1.5,
    "cluster_labels": np.arange(WIDTH) % 3,
    "cluster_k": 2,
}


@pytest.mark.parametrize("dynamic", [False, True])
def test_nothing_leaves_the_device_before_the_draw(dynamic):
    # A meta tensor has no values, so whatever would wait for a GPU raises instead.
    sampler = Sampler(**EVERY_STAGE, dynamic_temperature=dynamic)
    with pytest.raises(NotImplementedError, match="Cannot copy out of meta tensor") as raised:
        sampler.sample(torch.empty(2, WIDTH, device="meta"), [[1, 2, 3, 1, 2]] * 2)
    assert "answers = " in traceback.extract_tb(raised.tb)[-1].line


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_waits_once_for_a_step():
    sampler, logits = Sampler(**EVERY_STAGE), torch.randn(8, WIDTH, device="cuda")
    sampler.sample(logits, [[1, 2, 3, 1, 2]] * 8)
    with pytest.warns(UserWarning) as caught:
        torch.cuda.set_sync_debug_mode("warn")
        try:
            sampler.sample(logits, [[1, 2, 3, 1, 2]] * 8)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert sum("called a synchronizing" in str(warning.message) for warning in caught) == 1
