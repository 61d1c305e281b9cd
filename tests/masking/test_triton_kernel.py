"""What can be known of the CUDA kernel without a GPU: its logic, and that it compiles."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from constrained.masking.device import mask_on_device
from constrained.masking.upload import _PinnedBuffer

triton = pytest.importorskip("triton")

INTERPRETED = """
import itertools, torch
from constrained import apply_bitmask
from constrained.masking.triton import mask_with_triton

torch.manual_seed(0)
shapes = [(33, 2, 1), (5000, 100, 1), (4100, 200, 2)]  # The width, the mask's words, the columns' stride.
dtypes = [torch.float32, torch.float16, torch.bfloat16]
cases = list(itertools.product(dtypes, shapes, [1, 3], [None, [0, 2]]))
for dtype, (width, word_count, stride), mask_rows, rows in cases:
    whole = torch.randn(3, width * stride + 7).to(dtype)
    words = torch.randint(-(2**31), 2**31, (mask_rows, word_count), dtype=torch.int32)
    expected = whole.clone()
    apply_bitmask(expected[:, : width * stride : stride], words, rows)
    mask_with_triton(whole[:, : width * stride : stride], words, rows and torch.tensor(rows))
    assert torch.equal(whole, expected), (dtype, width, mask_rows, rows)
print(len(cases))
"""


def test_the_interpreted_kernel_masks_as_native_code_does():
    # Triton chooses its interpreter when it is imported.
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    run = subprocess.run([sys.executable, "-c", INTERPRETED], env=environment, capture_output=True, text=True)
    assert run.stdout == "36\n", run.stderr


@pytest.mark.parametrize(("dtype", "has_rows"), [("fp32", False), ("fp16", True), ("bf16", False)])
def test_the_kernel_compiles_for_sm_90(dtype, has_rows, tmp_path, monkeypatch):
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from constrained.masking.triton import BLOCK, mask_kernel

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    constants = {"BLOCK": BLOCK} | ({} if has_rows else {"rows": None})
    types = {"logits": f"*{dtype}", "words": "*i32", "rows": "*i64"} | dict.fromkeys(constants, "constexpr")
    signature = {name: types.get(name, "i32") for name in mask_kernel.arg_names}
    kernel = triton.compile(ASTSource(mask_kernel, signature, constants), target=GPUTarget("cuda", 90, 32))
    assert kernel.asm["cubin"].startswith(b"\x7fELF")
    assert ".target sm_90" in kernel.asm["ptx"]


class PretendsToBeOnCuda(torch.Tensor):
    is_cuda = True


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a Triton that can't run")
def test_torch_masks_where_triton_is_installed_and_cannot_run(caplog):
    logits = torch.zeros(1, 3).as_subclass(PretendsToBeOnCuda)
    mask_on_device(logits, np.array([0b101], np.int32), None)
    assert logits.tolist() == [[0, -np.inf, 0]] and "plain torch masks" in caplog.text


def test_pinned_memory_is_on_the_host_whatever_the_default_device(monkeypatch):
    empty = torch.empty
    monkeypatch.setattr(torch, "empty", lambda *size, pin_memory, **options: empty(*size, **options))
    monkeypatch.setattr(torch.cuda, "Event", object)
    with torch.device("meta"):
        assert _PinnedBuffer(8).bytes.is_cpu
