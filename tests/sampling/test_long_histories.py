"""The penalties' index follows any history, and a step's work does not grow with the history's length."""

import copy
import dataclasses
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.plain_sampling import repeat_length, softmax
from support.work import peak_bytes

from constrained import Sampler
from constrained.sampling import Row, Stage

WIDTH = 6
LOGITS = np.array([0.5, -0.25, 1.0, -1.0, 0.75, 0.0])


def repetition(history, token, prompt_length):
    logit = LOGITS[token]
    return logit if token not in history else logit / 1.5 if logit > 0 else logit * 1.5


def fading_repetition(history, token, prompt_length):
    age = history[::-1].index(token) if token in history else 99
    penalty = 1 + 0.5 * min(1, max(0, 1 - (age - 3) / 20))
    return LOGITS[token] / penalty if LOGITS[token] > 0 else LOGITS[token] * penalty


def frequency(history, token, prompt_length):
    ages = [age for age, one in enumerate(history[prompt_length:][::-1]) if one == token]
    return LOGITS[token] - 0.3 * bool(ages) - 0.2 * sum(0.9**age for age in ages)


def dry(breakers=(), longest=99, window=999):
    def logit(history, token, prompt_length):
        length = min(repeat_length(history[-window:], token, breakers), longest)
        return LOGITS[token] - (length >= 2) * 0.1 * 1.1 ** (length - 2)

    return logit


def trigrams(history, token, prompt_length):
    return -np.inf if repeat_length(history, token) >= 2 else LOGITS[token]


DRY = {"dry_multiplier": 0.1, "dry_base": 1.1}
PENALTIES = {
    "repetition": ({"repetition_penalty": 1.5}, repetition),
    "fading": ({"repetition_penalty": 1.5, "repetition_range": 3, "repetition_decay": 20}, fading_repetition),
    "frequency": ({"presence_penalty": 0.3, "frequency_penalty": 0.2, "penalty_decay": 0.9}, frequency),
    "dry": (DRY, dry()),
    "dry with breakers": (DRY | {"dry_breakers": [2]}, dry(breakers=[2])),
    "dry with a cap": (DRY | {"dry_max_length": 4}, dry(longest=4)),
    "dry in a range": (DRY | {"dry_range": 12, "dry_breakers": [2]}, dry(breakers=[2], window=12)),
    "trigrams": ({"no_repeat_ngram": 3}, trigrams),
}


def change(history, rng):
    """Mostly one more token; at times a repeat, a rollback, or an edit far back."""
    action = rng.random()
    if action < 0.15 or len(history) > 50:
        del history[rng.randrange(len(history) + 1) :]
    elif action < 0.25 and history:
        history[rng.randrange(len(history))] = rng.randrange(WIDTH - 1)
    elif action < 0.45:
        history += history[-rng.randint(1, 6) :] * rng.randint(1, 3)
    else:
        history.append(min(rng.randrange(WIDTH - 1), rng.randrange(WIDTH - 1)))


@pytest.mark.parametrize("name", PENALTIES)
def test_penalties_follow_rollbacks_edits_and_clones_in_a_batch(name, distribution):
    settings, logit = PENALTIES[name]
    rng, forks = random.Random(0), [(Sampler(**settings), [[], []])]
    for _ in range(250):
        sampler, histories = rng.choice(forks[-2:])
        if rng.random() < 0.05:
            forks.append((sampler.clone(), copy.deepcopy(histories)))
        for history in histories:
            change(history, rng)
        prompts = [min(len(history), 3) for history in histories]
        given = [rng.choice([history, history, np.array(history, np.int32)]) for history in histories]
        expected = [
            softmax([logit(history, token, prompt) for token in range(WIDTH)])
            for history, prompt in zip(histories, prompts, strict=True)
        ]
        found = distribution(sampler, [LOGITS] * 2, given, prompt_length=prompts)
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("kind", [list, np.array])
@pytest.mark.parametrize("place", [0, 255, 256, 4000, 4999])
def test_an_edit_anywhere_in_a_long_history_is_seen(kind, place):
    sampler, history = Sampler(presence_penalty=100), kind([0] * 5000)
    assert sampler.probabilities([0, 0, 0], history)[1] == 0.5
    history[place] = 1
    assert sampler.probabilities([0, 0, 0], history)[2] == pytest.approx(1)


def test_a_bad_token_far_back_is_refused_and_leaves_the_sampler_sound():
    sampler, history = Sampler(presence_penalty=100), [0] * 100
    sampler.sample([0, 0, 0], history)
    with pytest.raises(ValueError, match="token ids"):
        sampler.sample([0, 0, 0], [1.5, *history])
    assert sampler.sample([0, 0, 0], [1, *history]).token == 2


@pytest.mark.parametrize("known", [[], [0] * 50])
@pytest.mark.parametrize("bad", [1.5, "a", None])
def test_a_bad_token_that_no_stage_reads_is_refused(known, bad):
    sampler = Sampler()
    sampler.sample(LOGITS, known)
    for _ in range(2):
        with pytest.raises(ValueError, match="token ids"):
            sampler.sample(LOGITS, [*known, bad] + [0] * 100)


def test_a_row_is_a_dataclass():
    class Inspecting(Stage):
        def apply(self, candidates):
            row = candidates.rows[0]
            assert dataclasses.replace(row) == row != dataclasses.replace(row, prompt_length=1)
            assert dataclasses.replace(row, history=row.history[1:]).history.tolist() == [2]
            assert dataclasses.asdict(row)["history"].tolist() == [1, 2]
            shown.extend(map(repr, [row, copy.deepcopy(row), pickle.loads(pickle.dumps(row))]))

    shown = []
    Sampler(presence_penalty=1, order=[..., Inspecting()]).sample(LOGITS, [1, 2])
    assert shown == [repr(Row(np.array([1, 2]), 0, None, (), {}))] * 3
    assert shown[0].startswith("Row(history=array([1, 2]), prompt_length=0,")


def test_a_row_that_a_stage_keeps_does_not_grow_with_the_callers_list():
    class Idle(Stage):
        def apply(self, candidates):
            pass

    stage, rows, history = Idle(), [], [1]
    sampler = Sampler(order=[stage])
    stage.observe = lambda row, token, probability: rows.append(row)
    for token in (2, 3):
        sampler.sample(LOGITS, history)
        history.append(token)
    assert [row.history.tolist() for row in rows] == [[1], [1, 2]]


def test_a_sampler_with_an_index_pickles():
    sampler = Sampler(presence_penalty=100, seed=0)
    sampler.sample([0, 0, 0], [0])
    assert pickle.loads(pickle.dumps(sampler)).sample([0, 0, 0], [0, 1]).token == 2


def test_threads_may_ask_one_sampler_about_different_histories():
    sampler = Sampler(presence_penalty=100, no_repeat_ngram=2)

    def least_likely(token):
        return {int(sampler.probabilities(LOGITS, [token] * 50).argmin()) for _ in range(300)}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(least_likely, range(4))) == [{0}, {1}, {2}, {3}]


def test_a_stage_may_replace_the_history_for_those_after_it():
    class Forgetting(Stage):
        def apply(self, candidates):
            candidates.rows[0].history = candidates.rows[0].history[-1:]

    sampler = Sampler(presence_penalty=100, order=[Forgetting()])
    assert sampler.probabilities([0, 0, 0], [0, 1]).tolist() == [0.5, 0, 0.5]


def test_a_stage_may_keep_the_history_that_it_read():
    class Keeping(Stage):
        def apply(self, candidates):
            kept.append(candidates.rows[0].history)

    kept, sampler = [], Sampler(order=[Keeping()])
    for history in [[1, 2, 3], [1, 4], (5,)]:
        sampler.sample(LOGITS, history)
    assert [history.tolist() for history in kept] == [[1, 2, 3], [1, 4], [5]]


@pytest.mark.parametrize("kind", ["list", "array"])
@pytest.mark.parametrize(
    "settings",
    [{}, {"repetition_penalty": 1.1, "repetition_range": 64}, *(each for each, _ in PENALTIES.values())],
    ids=["no penalty", "repetition in a range", *PENALTIES],
)
def test_a_step_after_100_000_tokens_allocates_what_one_after_1000_does(settings, kind):
    tokens = np.random.default_rng(0).integers(WIDTH, size=100_020)

    def step_bytes(start):
        sampler, history, sizes = Sampler(temperature=0, **settings), tokens[:start].tolist(), []
        for step in range(12):
            length = start + step % 4  # Three tokens on, and then a rollback.
            history[start:] = tokens[start + step : length + step].tolist()
            given = history if kind == "list" else np.array(history)
            sizes.append(peak_bytes(sampler.sample, LOGITS, given))
        return sorted(sizes)[-4]  # The first step builds the index, and a list at times moves.

    assert step_bytes(100_000) < step_bytes(1000) + 2000
