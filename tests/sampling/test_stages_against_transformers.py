import numpy as np
import pytest
import torch
import transformers as hf

from constrained import Sampler

WIDTH, PROMPT = 1000, 20
CASES = [
    ({"temperature": 0.6}, [hf.TemperatureLogitsWarper(0.6)]),
    ({"temperature": 30}, [hf.TemperatureLogitsWarper(30.0)]),
    ({"top_k": 7}, [hf.TopKLogitsWarper(7)]),
    ({"top_k": 5000}, [hf.TopKLogitsWarper(5000)]),
    ({"top_p": 0.3}, [hf.TopPLogitsWarper(0.3)]),
    ({"top_p": 0.95}, [hf.TopPLogitsWarper(0.95)]),
    ({"min_p": 0.05}, [hf.MinPLogitsWarper(0.05)]),
    ({"typical": 0.2}, [hf.TypicalLogitsWarper(0.2)]),
    ({"typical": 0.9}, [hf.TypicalLogitsWarper(0.9)]),
    ({"epsilon": 0.003}, [hf.EpsilonLogitsWarper(0.003)]),
    ({"epsilon": 0.99}, [hf.EpsilonLogitsWarper(0.99)]),
    ({"eta": 0.002}, [hf.EtaLogitsWarper(0.002)]),
    ({"eta": 0.5}, [hf.EtaLogitsWarper(0.5)]),
    ({"top_h": 0.4}, [hf.TopHLogitsWarper(0.4)]),
    ({"top_h": 0.9}, [hf.TopHLogitsWarper(0.9)]),
    ({"repetition_penalty": 1.7}, [hf.RepetitionPenaltyLogitsProcessor(1.7)]),
    ({"repetition_penalty": 0.5}, [hf.RepetitionPenaltyLogitsProcessor(0.5)]),
    (
        {"repetition_penalty": 2, "repetition_range": 5},
        [hf.RepetitionPenaltyLogitsProcessor(2.0, prompt_ignore_length=55)],
    ),
    *(({"no_repeat_ngram": n}, [hf.NoRepeatNGramLogitsProcessor(n)]) for n in [1, 2, 3]),
    ({"token_bias": {3: 4.0, 9: -2.0}}, [hf.SequenceBiasLogitsProcessor({(3,): 4.0, (9,): -2.0})]),
    ({"banned_tokens": [1, slice(5, 8)]}, [hf.SuppressTokensLogitsProcessor([1, 5, 6, 7])]),
    (
        {"top_p": 0.9, "top_k": 40, "temperature": 0.8, "repetition_penalty": 1.3},
        [
            hf.RepetitionPenaltyLogitsProcessor(1.3),
            hf.TemperatureLogitsWarper(0.8),
            hf.TopKLogitsWarper(40),
            hf.TopPLogitsWarper(0.9),
        ],
    ),
    (
        {"temperature": 3, "top_p": 0.8, "temperature_last": True},
        [hf.TopPLogitsWarper(0.8), hf.TemperatureLogitsWarper(3.0)],
    ),
    (
        {"repetition_penalty": 2, "temperature": 2, "top_k": 30, "top_p": 0.8, "order": ["top_k", "top_p"]},
        [
            hf.TopKLogitsWarper(30),
            hf.TopPLogitsWarper(0.8),
            hf.RepetitionPenaltyLogitsProcessor(2.0),
            hf.TemperatureLogitsWarper(2.0),
        ],
    ),
]


@pytest.mark.parametrize(("settings", "processors"), CASES, ids=[str(settings) for settings, _ in CASES])
def test_the_distribution_is_that_of_transformers(distribution, settings, processors):
    rng = np.random.default_rng(0)
    logits = (rng.normal(size=(6, WIDTH)) * [[0.3], [1], [2], [3], [4], [2]]).astype(np.float32)
    logits[5, rng.random(WIDTH) < 0.6] = -np.inf
    history = rng.integers(6, size=(6, 60))
    history[:, :PROMPT] = np.argsort(-logits)[:, :PROMPT]
    scores = hf.LogitsProcessorList(processors)(torch.tensor(history), torch.tensor(logits))
    ours = distribution(Sampler(**settings), logits, history, prompt_length=PROMPT)
    np.testing.assert_allclose(ours, scores.softmax(-1), rtol=1e-4)
