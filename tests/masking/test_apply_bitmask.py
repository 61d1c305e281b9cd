import numpy as np
import pytest
import torch
from support.bitmasks import pack
from support.instruction_sets import INSTRUCTION_SETS, instruction_set
from support.texts import BYTES, build

from constrained import apply_bitmask
from constrained.masking.device import mask_on_device

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
LAYOUTS = {
    "contiguous": lambda whole, width: whole[:, :width].contiguous(),
    "strided rows": lambda whole, width: whole[:, 1 : width + 1],
    "strided columns": lambda whole, width: whole[:, : 2 * width : 2],
    "transposed": lambda whole, width: whole[:, :width].T.contiguous().T,
}


@pytest.fixture(params=[*INSTRUCTION_SETS, "plain torch", pytest.param("cuda", marks=needs_cuda)])
def way(request):
    """A function like `apply_bitmask`, and the device of its logits."""
    if request.param in INSTRUCTION_SETS:
        with instruction_set(request.param):
            yield apply_bitmask, "cpu"
    else:
        yield (apply_bitmask, "cuda") if request.param == "cuda" else (mask_on_device, "cpu")


def masked(logits, allowed):
    forbidden = torch.ones(logits.shape, dtype=torch.bool)
    shared = min(logits.shape[-1], allowed.shape[-1])
    forbidden[..., :shared] = torch.from_numpy(~allowed[..., :shared])
    return logits.masked_fill(forbidden.to(logits.device), -torch.inf)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float64], ids=str)
def test_exactly_the_forbidden_logits_change(way, dtype, layout):
    apply, device = way
    rng = np.random.default_rng(0)
    for width, bits in [(1, 32), (31, 32), (64, 64), (100, 64), (70, 160), (5003, 5024)]:
        whole = torch.tensor(rng.normal(size=(4, 2 * width)), dtype=dtype, device=device)
        allowed = rng.random((4, bits)) < [[0], [0.05], [0.7], [1]]
        expected_whole = whole.clone()
        expected = LAYOUTS[layout](expected_whole, width)
        expected.copy_(masked(expected, allowed))
        logits = LAYOUTS[layout](whole, width)
        apply(logits, pack(allowed), None)
        assert torch.equal(logits, expected)
        assert torch.equal(whole, expected_whole)


@pytest.mark.parametrize("rows", [[], [2], [0, 3]])
@pytest.mark.parametrize("mask_rows", [1, 4])
def test_only_the_chosen_rows_change(way, rows, mask_rows):
    apply, device = way
    logits, allowed = torch.ones(4, 50, device=device), np.random.default_rng(0).random((mask_rows, 50)) < 0.5
    expected = logits.clone()
    expected[rows] = masked(logits, allowed)[rows]
    apply(logits, torch.from_numpy(pack(allowed)), rows)
    assert torch.equal(logits, expected)


def test_one_row_and_values_that_are_not_finite(way):
    apply, device = way
    logits = torch.tensor([np.nan, np.nan, np.inf, np.inf], device=device)
    apply(logits, pack([0, 1, 0, 1]), None)
    np.testing.assert_equal(logits.tolist(), [-np.inf, np.nan, -np.inf, np.inf])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_numpy_arrays_with_reversed_strides(dtype):
    logits, bitmask = np.ones((2, 40), dtype), pack([np.arange(40) < 3, np.arange(40) == 39])
    apply_bitmask(logits[::-1, ::-1], np.asfortranarray(bitmask), rows=np.array([1, 0, 1]))
    assert np.argwhere(logits == 1).tolist() == [[0, 0], [1, 37], [1, 38], [1, 39]]


def test_gradients_do_not_flow_through_masked_logits():
    weights = torch.ones(3, requires_grad=True)
    logits = weights * 2
    apply_bitmask(logits, pack([1, 0, 1]))
    logits.backward(torch.ones(3))
    assert weights.grad.tolist() == [2, 0, 2]


def test_other_devices_are_never_waited_for():
    logits = torch.empty(2, 100, device="meta")  # It has no values, so a wait would raise.
    apply_bitmask(logits, pack([1, 0]), rows=[1])
    assert logits._version == 1


def test_a_formatter_masks_logits_that_are_wider_than_its_vocabulary():
    logits = torch.zeros(BYTES.size + 50, dtype=torch.bfloat16)
    assert build(lambda f: f.regex("[ab]")).mask_logits(logits) is logits
    assert logits.isfinite().nonzero().flatten().tolist() == list(b"ab")


WORDS = np.zeros((2, 1), np.int32)


@pytest.mark.parametrize(
    ("logits", "bitmask", "rows", "message"),
    [
        ([0.0], WORDS, None, "a NumPy array or a torch tensor, not list"),
        (np.zeros((2, 3), int), WORDS, None, "logits must be float16"),
        (np.zeros((2, 3), ">f4"), WORDS, None, "logits must be float16"),
        (np.zeros((2, 1, 3)), WORDS, None, r"not \[2, 1, 3\]"),
        (np.broadcast_to(0.0, (2, 3)), WORDS, None, "read-only"),
        (torch.zeros(3).expand(2, 3), WORDS, None, "share memory"),
        (torch.zeros(1).as_strided((1, 3), (0, 0)), WORDS[0], None, "share memory"),
        (np.zeros((2, 3)), WORDS.astype(np.int64), None, "bitmask must be int32"),
        (np.zeros((3, 3)), WORDS, None, "bitmask has 2 rows and logits have 3"),
        (np.zeros((2, 3)), WORDS, [0, 2], "rows holds 2"),
        (np.zeros((2, 3)), WORDS, [-1], "rows holds -1"),
        (np.zeros((2, 3)), WORDS, [True, False], "rows must be row numbers"),
    ],
)
def test_bad_input_is_refused_before_anything_changes(logits, bitmask, rows, message):
    with pytest.raises((TypeError, ValueError), match=message):
        apply_bitmask(logits, bitmask, rows)
    assert not np.asarray(logits).any()


@needs_cuda
def test_cuda_never_waits_and_the_bitmask_may_be_reused_at_once():
    logits, bitmask = torch.zeros(40, 4096, device="cuda"), np.zeros(128, np.int32)
    apply_bitmask(logits[0].clone(), bitmask)  # Compiles the kernel.
    torch.cuda._sleep(10**8)  # The copies below queue up behind this.
    torch.cuda.set_sync_debug_mode("error")
    try:
        for row in range(40):
            bitmask[:] = pack(np.arange(4096) == row)
            apply_bitmask(logits[row], bitmask)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert logits.isfinite().nonzero().tolist() == [[row, row] for row in range(40)]
