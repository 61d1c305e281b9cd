import numpy as np
import pytest
from support import plain_sampling as plain
from support.bitmasks import pack
from support.instruction_sets import INSTRUCTION_SETS, instruction_set

from constrained import Sampler

SHAPES = {
    "peaked": lambda rng, n: rng.gumbel(size=n) * 2,
    "flat": lambda rng, n: rng.normal(size=n) * 0.05,
    "equal": lambda rng, n: np.zeros(n),
    "many ties": lambda rng, n: np.round(rng.normal(size=n) * 2),
    "ascending": lambda rng, n: np.linspace(-8, 0, n),
    "descending": lambda rng, n: np.linspace(0, -8, n),
}


@pytest.fixture(params=INSTRUCTION_SETS, autouse=True)
def _each_instruction_set(request):
    with instruction_set(request.param):
        yield


def rows(shape):
    rng = np.random.default_rng(0)
    for width, share in [(1, 1), (31, 0.5), (1025, 1), (5000, 0.1), (50_257, 0.002), (50_257, 0.9)]:
        logits, allowed = SHAPES[shape](rng, width).astype(np.float32), rng.random(width) < share
        yield logits, pack(allowed), plain.only(logits, allowed)


@pytest.mark.parametrize("shape", SHAPES)
def test_top_k_keeps_what_a_sort_keeps(shape):
    for logits, bitmask, masked in rows(shape):
        for k in [1, 2, 40, 30_000]:
            ours = Sampler(top_k=k).probabilities(logits, bitmask=bitmask)
            np.testing.assert_allclose(ours, plain.softmax(plain.top_k(masked, k)), rtol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_top_p_keeps_what_a_sort_keeps_however_large_the_nucleus(shape):
    for logits, bitmask, masked in rows(shape):
        for p in [0.013, 0.513, 0.9913]:
            ours = Sampler(top_p=p).probabilities(logits, bitmask=bitmask)
            np.testing.assert_allclose(ours, plain.softmax(plain.top_p(masked, p)), rtol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_point_falls_where_it_does_after_a_sort(shape):
    for logits, bitmask, masked in rows(shape):
        order = np.argsort(-masked, kind="stable")
        sums = np.cumsum(plain.softmax(masked)[order])
        for point in [0, 0.313, 0.871]:
            token = Sampler().sample(logits, bitmask=bitmask, point=point).token
            assert token == order[np.searchsorted(sums, point, side="right")]
        assert masked[Sampler().sample(logits, bitmask=bitmask, point=np.nextafter(1, 0)).token] > -np.inf


@pytest.mark.parametrize("shape", SHAPES)
def test_top_k_sees_the_peaks_that_a_bias_has_raised_or_lowered(shape):
    for logits, bitmask, masked in rows(shape):
        order = np.argsort(-masked, kind="stable")
        bias = np.zeros(len(logits), np.float32)
        bias[order[:30]], bias[order[100::997][:5]] = -32, 32
        ours = Sampler(token_bias=bias, top_k=20).probabilities(logits, bitmask=bitmask)
        biased = masked.astype(np.float32) + bias
        np.testing.assert_allclose(ours, plain.softmax(plain.top_k(biased, 20)), rtol=1e-5)
