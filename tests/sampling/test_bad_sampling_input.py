import math

import numpy as np
import pytest
from support.texts import BYTES, build

from constrained import Sampler
from constrained.sampling import SamplingError, SettingError, Stage, stages


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("temperature", value) for value in [-1, math.nan, math.inf, "0.8", True, [0.5, 1]]),
        *(("top_k", value) for value in [-2, 2.5, True]),
        *((name, 1.5) for name in ["top_p", "min_p", "tfs", "typical", "epsilon", "eta", "top_h"]),
        *((name, 2) for name in ["penalty_decay", "xtc_probability", "xtc_threshold"]),
        *(("mirostat", value) for value in [1, 3, "2"]),
        *((name, 0) for name in ["repetition_penalty", "repetition_slope", "dry_allowed_length"]),
        *((name, -2) for name in ["repetition_range", "no_repeat_ngram", "smoothing", "min_tokens", "seed"]),
        *((name, 0.5) for name in ["dry_base", "entmax_alpha", "temperature2", "seed"]),
        *(("banned_tokens", value) for value in [[-1], ["a"], [1.5], [slice(-3, None)], [slice(0, 9, 0)]]),
        *(("token_bias", value) for value in [{1: math.nan}, {1: math.inf}, {"a": 1}, {1: "2"}, 3]),
        *(("order", value) for value in ["top_k", ["topk"], ["top_k", "top_k"], [print], {"top_k", "top_p"}]),
        *(("cluster_labels", value) for value in [[0.5], [[0], [1]], [], "missing.npy"]),
        ("temperature_low", 3),
        ("temperature_last", "yes"),
        ("dry_breakers", [""]),
        ("stop_tokens", ["\n"]),
        ("filters", [print]),
    ],
)
def test_a_bad_setting_is_refused_by_name(name, value):
    with pytest.raises(SettingError, match=name):
        Sampler(**{name: value})


def test_a_misspelt_setting_gets_a_suggestion():
    for make in [Sampler, Sampler.rwkv, Sampler().clone, lambda **config: Sampler.from_config(config)]:
        with pytest.raises(SettingError, match="no setting 'temprature'; did you mean 'temperature'"):
            make(temprature=1)


def test_a_stage_checks_its_own_settings():
    with pytest.raises(SettingError, match="top_p must be a number, at least 0 and at most 1, not 90"):
        stages.TopP(90)
    with pytest.raises(SettingError, match=r"below 1e\+30 in size"):
        stages.Temperature(1e38)


@pytest.mark.parametrize(
    "settings",
    [{"repetition_decay": 3, "repetition_slope": 2}, {"order": ["temperature"], "temperature_last": True}],
)
def test_settings_that_contradict_each_other(settings):
    with pytest.raises(SettingError, match="give only one"):
        Sampler(**settings)


@pytest.mark.parametrize("content", [b"", b"0 1 1\n", b"\x93NUMPY\x01\x00v\x00{'descr'", b"PK\x03\x04"])
def test_a_label_file_that_is_not_npy(tmp_path, content):
    (tmp_path / "labels.npy").write_bytes(content)
    with pytest.raises(SettingError, match=r"cluster_labels cannot be read from .*labels\.npy"):
        Sampler.cogview(tmp_path / "labels.npy")


def test_a_label_file_is_never_unpickled(tmp_path):
    np.save(tmp_path / "labels.npy", np.array([0, 1], object))
    with pytest.raises(SettingError, match="allow_pickle"):
        Sampler.cogview(tmp_path / "labels.npy")


@pytest.mark.parametrize(
    "settings",
    [{"banned_tokens": [3]}, {"token_bias": {3: 1}}, {"token_bias": {3: -math.inf}}, {"cluster_labels": [0]}],
)
def test_a_setting_for_another_vocabulary(put, settings):
    with pytest.raises(SettingError, match=f"{next(iter(settings))} .* 3 logits"):
        Sampler(**settings).sample(put([0, 0, 0]))


@pytest.mark.parametrize("method", ["sample", "probabilities"])
@pytest.mark.parametrize(
    ("row", "settings", "reason"),
    [
        ([0, math.nan, math.inf], {}, "the logits hold NaN"),
        ([-math.inf] * 3, {}, "every logit is minus infinity"),
        (
            [0, -math.inf, -math.inf],
            {"banned_tokens": [0]},
            "allowed by the bans has a logit of minus infinity",
        ),
        ([0, 0, 0], {"banned_tokens": [slice(None)]}, "none of the 3 tokens is allowed by the bans"),
    ],
)
def test_a_row_without_a_distribution_is_named(put, method, row, settings, reason):
    sampler = Sampler.by_row([Sampler(), Sampler.exllama(**settings, typical=0.5, tfs=0.5)])
    with pytest.raises(SamplingError, match=f"^row 1, step 2: .*{reason}"):
        getattr(sampler, method)(put([[0, 0, 0], row]), [[], [1, 1, 1]], prompt_length=[0, 1])


def test_a_stage_that_makes_nan(put):
    class Broken(Stage):
        def apply(self, candidates):
            candidates.rescore(candidates.logits * math.nan)

    with pytest.raises(SamplingError, match="a stage made the logits NaN"):
        Sampler(order=[Broken()], top_k=1).sample(put([0, 1]))


def test_a_failed_step_changes_no_row(put):
    sampler, formatter = Sampler(mirostat=True, seed=0), build(lambda f: f.regex("[a-z]+"))
    twin, logits = sampler.clone(), np.zeros((2, BYTES.size))
    with pytest.raises(SamplingError):
        sampler.sample(put(logits + np.array([[0], [math.nan]])), (), [formatter, None])
    assert formatter.text == ""
    assert sampler.sample(put(logits)).token.tolist() == twin.sample(put(logits)).token.tolist()


FORMATTER = build(lambda f: f.regex("a"))


@pytest.mark.parametrize(
    ("shape", "arguments", "message"),
    [
        ((1, 1, 3), {}, r"logits must be \[width\] or \[batch, width\], not \[1, 1, 3\]"),
        ((0,), {}, "logits must be"),
        ((2, 3), {"history": [[1]]}, "history must have an entry for each of the 2 rows"),
        ((2, 3), {"history": [1, 2]}, "history must be a list of token ids"),
        ((3,), {"history": "text"}, "history must be a list of token ids"),
        ((3,), {"history": [1], "prompt_length": 2}, "prompt_length must be 0 to 1"),
        ((2, 3), {"formatter": FORMATTER}, "a formatter of its own"),
        ((2, 3), {"formatter": [FORMATTER] * 2}, "a formatter of its own"),
        ((3,), {"formatter": "a"}, "must be a Formatter"),
        ((3,), {"bitmask": np.ones(3, bool)}, "must be int32"),
        ((3, 3), {"bitmask": np.ones((2, 1), np.int32)}, "bitmask has 2 rows"),
        ((3,), {"point": 1.0}, "point must be at least 0 and below 1"),
    ],
)
def test_bad_arguments(shape, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Sampler().sample(np.zeros(shape), **arguments)


def test_seeds_by_row_must_match_the_batch():
    with pytest.raises(ValueError, match="the sampler has 2 rows and logits have 3"):
        Sampler(seed=[1, 2]).sample(np.zeros((3, 4)))
