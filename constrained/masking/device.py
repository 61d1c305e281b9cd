"""Masks tensors that native code can't reach: a Triton kernel on CUDA, and plain torch elsewhere."""

import functools
import importlib.util
from typing import Any

import numpy as np
import torch

from constrained.masking.upload import upload


def mask_on_device(logits: torch.Tensor, bitmask: Any, rows: list[int] | None) -> None:
    if rows == [] or logits.numel() == 0:
        return
    logits = _as_matrix(logits)
    words = _as_matrix(upload(bitmask, logits.device)).contiguous()
    chosen = None if rows is None else upload(np.array(rows, np.int64), logits.device)
    # Autograd does not see what a kernel writes.
    if logits.is_cuda and not logits.requires_grad and _has_triton():
        from constrained.masking.triton import mask_with_triton

        with torch.cuda.device(logits.device):
            mask_with_triton(logits, words, chosen)
    else:
        mask_with_torch(logits, words, chosen)


def mask_with_torch(logits: torch.Tensor, words: torch.Tensor, rows: torch.Tensor | None) -> None:
    batch, width = logits.shape
    shifts = torch.arange(32, dtype=torch.int32, device=logits.device)
    forbidden = ((words[:batch, :, None] >> shifts) & 1).flatten(1)[:, :width] == 0
    forbidden = torch.nn.functional.pad(forbidden, (0, width - forbidden.shape[1]), value=True)
    if rows is not None:
        chosen = torch.zeros((batch, 1), dtype=torch.bool, device=logits.device).index_fill_(0, rows, True)
        forbidden = forbidden & chosen
    logits.masked_fill_(forbidden, -torch.inf)


def _as_matrix(tensor: torch.Tensor) -> torch.Tensor:
    return tensor[None] if tensor.ndim == 1 else tensor


@functools.cache
def _has_triton() -> bool:
    return importlib.util.find_spec("triton") is not None
