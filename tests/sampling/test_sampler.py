import json
import math
import pickle
import re
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from support.bitmasks import pack
from support.plain_sampling import softmax
from support.texts import BYTES, END, build

from constrained import Sampler
from constrained.sampling import SamplingError, Stage, stages

LOGITS = np.random.default_rng(0).normal(size=BYTES.size)


class Script:
    """A filter that allows the given sets of tokens in turn; those of the last set end the row."""

    def __init__(self, *steps):
        self.steps = steps

    def begin(self, prefix):
        self.prefix, self.fed = prefix, []

    def next(self):
        step = self.steps[len(self.fed)]
        return step, step if len(self.fed) == len(self.steps) - 1 else ()

    def feed(self, token):
        self.fed = [*self.fed, token]

    def clone(self):
        twin = Script(*self.steps)
        twin.__dict__.update(self.__dict__)
        return twin


@dataclass(frozen=True)
class EvenOnly(Stage):
    def apply(self, candidates):
        candidates.keep(candidates.ids % 2 == 0)


def tokens(sampler, steps=12):
    return [sampler.sample(LOGITS, [1, 2]).token for _ in range(steps)]


@pytest.mark.parametrize("width", [END + 1, BYTES.size, 400])
def test_sampling_follows_a_formatter_to_its_end(put, width):
    formatter, sampler = build(lambda f: f.regex("[a-c]{3}!")), Sampler(top_k=2, temperature=5, seed=0)
    logits = put(np.arange(width))
    assert [sampler.sample(logits, (), formatter).done for _ in range(4)] == [False, False, False, True]
    assert re.fullmatch("[bc]{3}!", formatter.text)


def test_a_batch_has_a_formatter_for_each_row(put):
    formatters = [build(lambda f: f.regex("a")), None, build(lambda f: f.regex("[0-9]+"))]
    logits = put([np.arange(400)] * 3)
    drawn = Sampler(temperature=0).sample(logits, [[1], [], [1, 2]], formatters, prompt_length=[1, 0, 2])
    assert type(drawn.token) is type(logits)
    assert (drawn.token.tolist(), drawn.done.tolist()) == ([ord("a"), 399, ord("9")], [True, False, False])
    drawn = Sampler(temperature=0).sample(logits, (), formatters)
    assert (drawn.token.tolist(), drawn.done.tolist()) == ([END, 399, END], [True, False, True])


def test_probabilities_changes_nothing(put):
    formatter, script = build(lambda f: f.regex("[ab]+")), Script({97, 98}, {98})
    sampler, logits = Sampler(mirostat=True, xtc_probability=0.5, seed=3), put(LOGITS)
    twin = sampler.clone()
    script.begin(b"")
    sampler.probabilities(logits, [97], formatter, filters=[script])
    assert (formatter.text, script.fed, tokens(sampler)) == ("", [], tokens(twin))


def test_the_logits_are_left_as_they_were(put):
    logits = put(LOGITS)
    Sampler.exllama(banned_tokens=[5]).sample(logits, [1, 2], build(lambda f: f.regex(".+")))
    assert logits.tolist() == put(LOGITS).tolist()


@pytest.mark.parametrize(
    "logits",
    [
        [0, 1, 2],
        np.array([0, 1, 2], ">f8"),
        np.array([2, 9, 1, 9, 0], np.float16)[::-2],
        torch.tensor([0, 1, 2], dtype=torch.bfloat16),
        torch.tensor([0.0, 1, 2], requires_grad=True),
    ],
)
def test_logits_of_any_type_and_layout(logits):
    assert Sampler().probabilities(logits).tolist() == pytest.approx(softmax([0, 1, 2]), rel=1e-6)


def test_an_empty_batch():
    assert Sampler().sample(np.empty((0, 5))).token.shape == (0,)
    assert Sampler().probabilities(np.empty((0, 5))).shape == (0, 5)


def test_plus_infinity_wins_unless_it_is_masked(distribution):
    sampler, logits = Sampler.exllama(), [math.inf, 50, math.inf, math.inf]
    assert distribution(sampler, logits, [0], bitmask=pack([1, 1, 1, 0])).tolist() == [0.5, 0, 0.5, 0]
    assert distribution(sampler, logits, bitmask=pack([0, 1, 0, 0])).tolist() == [0, 1, 0, 0]


def test_filters_are_intersected_and_any_one_ends_the_row(put):
    short, long = Script({1, 2}, [3, 4]), Script(np.array([2, 3]), None, {5})
    sampler = Sampler(filters=[short, long], temperature=0)
    assert [sampler.sample(put(-np.arange(9)))[::2] for _ in range(2)] == [(2, False), (3, True)]
    assert short.fed == long.fed == [2, 3]


def test_each_row_has_its_own_filters_from_their_beginning():
    sampler = Sampler(filters=[Script({1, 2}, {3})], temperature=0)
    sampler.sample([0, 0, 1, 0])
    assert sampler.sample([[0, 0, 1, 0], [0, 1, 0, 0]]).token.tolist() == [3, 1]
    sampler.row(0).begin(b"ab")
    assert [(row.filters[0].prefix, row.filters[0].fed) for row in map(sampler.row, [0, 1])] == [
        (b"ab", []),
        (b"", [1]),
    ]


def test_an_empty_intersection_names_the_step_and_the_filters(put):
    sampler = Sampler(filters=[Script({1}, {2}), Script({1}, {3})])
    sampler.sample(put(np.zeros(5)))
    with pytest.raises(SamplingError, match=r"row 0, step 1: .* filter 0 \(Script\) and filter 1 \(Script\)"):
        sampler.sample(put(np.zeros(5)))


def test_stop_tokens_are_ignored_at_first_but_not_banned():
    sampler = Sampler.clover(stop_tokens=[1], temperature=0)
    drawn = [sampler.sample([0, 1], [0] * (3 + n), prompt_length=3) for n in range(7)]
    assert [(one.token, one.done) for one in drawn] == [(1, False)] * 5 + [(1, True)] * 2


def test_a_custom_stage_takes_its_place_in_the_order(distribution):
    logits = [0, 3, 1, 2]
    assert distribution(Sampler(top_k=1, order=[EvenOnly()]), logits).tolist() == [0, 0, 1, 0]
    assert distribution(Sampler(top_k=2, order=[..., EvenOnly()]), logits).tolist() == [0, 1, 0, 0]
    twice = Sampler(order=[stages.Temperature(2), EvenOnly(), stages.Temperature(0.25)])
    assert distribution(twice, logits) == pytest.approx(softmax([0, -math.inf, 2, -math.inf]))


def test_a_custom_stage_cannot_bring_back_a_masked_token(distribution):
    class Level(Stage):
        def apply(self, candidates):
            candidates.rescore(candidates.xp.zeros_like(candidates.logits))

    assert distribution(Sampler(order=[Level()], banned_tokens=[1]), [1, 2, 3]).tolist() == [0.5, 0, 0.5]


def test_a_clone_has_all_settings_and_state_and_goes_its_own_way():
    sampler = Sampler.exllama(mirostat=True, temperature=3, filters=[Script(*[range(100)] * 99)], seed=5)
    tokens(sampler)
    clone, unpickled, cooler = (
        sampler.clone(),
        pickle.loads(pickle.dumps(sampler)),
        sampler.clone(temperature=0),
    )
    assert clone.stages == sampler.stages
    assert tokens(sampler) == tokens(clone) == tokens(unpickled) != tokens(cooler)
    assert len(sampler.filters[0].fed) == 24


def test_a_clone_can_take_a_new_seed():
    assert tokens(Sampler(top_k=9, seed=1).clone(seed=2)) == tokens(Sampler(top_k=9, seed=2))
    by_row = Sampler.by_row([Sampler(), Sampler(top_k=9)]).clone(seed=[1, 2])
    assert tokens(by_row.row(1)) == tokens(Sampler(top_k=9, seed=2))


@pytest.mark.parametrize("order", [None, [EvenOnly(), "typical", "temperature"]])
def test_a_greedy_clone_keeps_only_penalties_biases_and_bans(order):
    sampler = Sampler(
        repetition_penalty=4,
        token_bias={3: 2},
        banned_tokens=[0],
        typical=0.1,
        filters=[Script({2})],
        order=order,
    )
    assert sampler.greedy_clone().probabilities([9, 4, 2, 1], [1]).tolist() == [0, 0, 0, 1]
    assert sampler.probabilities([9, 4, 2, 1], [1]).tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize(
    "sampler",
    [
        Sampler.exllama(seed=1, token_bias={3: 1.5, 4: -math.inf}, banned_tokens=[slice(200, None), 7]),
        Sampler.rwkv(seed=np.int64(2), top_p=np.float32(0.5), uncounted_tokens=np.arange(3)),
        Sampler.cogview(np.arange(BYTES.size) % 9, seed=3),
        Sampler.clover(seed=4, repetition_penalty=2, order=[stages.TopK(9), ..., stages.Xtc(0.5)]),
        Sampler.by_row([Sampler(top_k=3, seed=5)]),
    ],
)
def test_a_config_goes_through_json(sampler):
    twin = Sampler.from_config(json.loads(json.dumps(sampler.get_config(), allow_nan=False)))
    assert twin.get_config() == sampler.get_config()
    assert tokens(twin) == tokens(sampler)


@pytest.mark.parametrize("sampler", [Sampler(order=[EvenOnly()]), Sampler(filters=[Script({1})])])
def test_a_config_never_leaves_out_what_json_cannot_hold(sampler):
    with pytest.raises(TypeError, match="a config cannot hold"):
        sampler.get_config()


def test_the_presets():
    exllama = stages.RepetitionPenalty(1.15), stages.TopK(40), stages.TopP(0.9)
    assert Sampler.exllama().stages == (*exllama, stages.Temperature(0.9))
    assert Sampler.exllama(mirostat=True).stages[3] == stages.Mirostat(True, 1.5, 0.1)
    rwkv = stages.PresenceAndFrequency(0.2, 0.2, 0.996), stages.TopP(0.2, True), stages.TopK(3)
    assert Sampler.rwkv(top_k=3, min_p=0.1, temperature=2).stages == (
        *rwkv,
        stages.MinP(0.1),
        stages.Temperature(2),
    )
    assert Sampler.rwkv(top_p=0).probabilities([1, 2, 2]).tolist() == [0, 1, 0]
    (clusters,) = Sampler.cogview([0, 1]).stages
    assert (clusters.cluster_k, clusters.temperature2) == (200, 0.89)
    clover = Sampler.clover(repetition_penalty=2)
    assert clover.stages == (stages.RepetitionPenalty(2, 512, 0, 3.33), stages.TopP(0.9))
    assert (clover.min_tokens, clover.keep_stop_token) == (5, True)


def test_a_sampler_does_not_share_the_lists_that_it_was_given():
    banned, bias = [0], {1: 1.0}
    sampler = Sampler(banned_tokens=banned, token_bias=bias, temperature=0)
    banned.append(1)
    bias[2] = 9
    assert sampler.sample([5, 0, 0]).token == 1


def test_numpy_users_never_load_torch():
    program = (
        "import sys, numpy as np; from constrained import Sampler, apply_bitmask;"
        "logits = np.zeros((2, 40)); apply_bitmask(logits, np.array([7], np.int32));"
        "Sampler.exllama(typical=.9, tfs=.9, xtc_probability=.5, entmax_alpha=2).sample(logits, [[1], [2]]);"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_settings_as_other_hosts_spell_them():
    logits = np.linspace(0, 20, 50)
    off = Sampler(top_k=-1, top_n_sigma=-1, mirostat=0, mirostat_tau=1, seed=-1)
    assert np.array_equal(off.probabilities(logits), Sampler().probabilities(logits))
    assert np.array_equal(
        Sampler(mirostat=2).probabilities(logits), Sampler(mirostat=True).probabilities(logits)
    )
    draws = [
        [sampler.sample(np.zeros(1000)) for _ in range(9)] for sampler in (Sampler(seed=-1), Sampler(seed=-1))
    ]
    assert draws[0] != draws[1]
