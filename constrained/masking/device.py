"""Masks tensors that native code can't reach: a Triton kernel on CUDA, and plain torch elsewhere."""

import functools
import importlib.util
import logging
from typing import Any

import numpy as np
import torch

from constrained.masking.upload import upload

_logger = logging.getLogger(__name__)


def mask_on_device(logits: torch.Tensor, bitmask: Any, rows: list[int] | None) -> None:
    if rows == [] or logits.numel() == 0:
        return
    logits = _as_matrix(logits)
    words = _as_matrix(upload(bitmask, logits.device)).contiguous()
    chosen = None if rows is None else upload(np.array(rows, np.int64), logits.device)
    # Autograd does not see what a kernel writes.
    if logits.is_cuda and not logits.requires_grad and _can_run_triton(logits.device):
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
def _can_run_triton(device: torch.device) -> bool:
    """Triton may be installed and yet not run: it needs a C compiler, Python's headers and a recent GPU."""
    if importlib.util.find_spec("triton") is None:
        return False
    try:
        from constrained.masking.triton import mask_with_triton

        words = torch.zeros(1, 1, dtype=torch.int32, device=device)
        with torch.cuda.device(device):
            mask_with_triton(torch.zeros(1, 32, device=device), words, None)
    except Exception as error:
        _logger.warning("Triton can't run on %s, so plain torch masks the logits: %s", device, error)
        return False
    return True
