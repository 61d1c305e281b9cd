"""Checks the arguments of `apply_bitmask`, and masks what lives on the CPU in native code.

A tensor can exist only once its caller has imported torch, so nothing here imports it.
"""

import operator
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from constrained import _logits

# The bits of minus infinity, by the size of a float in bytes.
_MINUS_INFINITY = {2: 0xFC00, 4: 0xFF80_0000, 8: 0xFFF0_0000_0000_0000}
_BFLOAT16_MINUS_INFINITY = 0xFF80


def apply_bitmask(logits: Any, bitmask: Any, rows: Iterable[int] | None = None) -> None:
    """Set the logit of every token that the bitmask forbids to minus infinity, in place.

    Args:
        logits: A NumPy array or torch tensor of floats, `[width]` or `[batch, width]`, with any strides.
        bitmask: An int32 array or tensor in which token `t` is bit `t % 32` of word `t // 32`. It has a
            row for each row of logits, or one row for all. Tokens past its end are forbidden.
        rows: The rows to mask, each with the bitmask's row of the same number; by default all.
    """
    tensor = is_tensor(logits)
    _check_logits(logits, tensor)
    _check_bitmask(bitmask)
    chosen = _checked_rows(rows, _row_count(logits), _row_count(bitmask))
    if not tensor:
        _logits.apply_bitmask(logits, _host_words(bitmask), chosen, _MINUS_INFINITY[logits.itemsize])
    elif logits.is_cpu and not logits.requires_grad:
        torch = sys.modules["torch"]
        if logits.dtype is torch.bfloat16:  # NumPy has no such type, but only the bits matter.
            array, fill = logits.view(torch.int16).numpy(), _BFLOAT16_MINUS_INFINITY
        else:
            array, fill = logits.numpy(), _MINUS_INFINITY[logits.itemsize]
        _logits.apply_bitmask(array, _host_words(bitmask), chosen, fill)
    else:
        from constrained.masking.device import mask_on_device

        mask_on_device(logits, bitmask, chosen)


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def on_host(array: Any) -> NDArray[Any]:
    """An array, a tensor or a list as a NumPy array. Only a list, or a tensor on a device, is copied."""
    if type(array) is np.ndarray:
        return array
    if not is_tensor(array):
        return np.asarray(array)
    is_plain = array.is_cpu and not array.requires_grad  # `force` takes twice as long even then.
    converted: NDArray[Any] = array.numpy() if is_plain else array.numpy(force=True)
    return converted


def _check_logits(logits: Any, tensor: bool) -> None:
    if tensor:
        floats, strides = logits.is_floating_point(), logits.stride()
    elif isinstance(logits, np.ndarray):
        floats, strides = logits.dtype.kind == "f" and logits.dtype.isnative, logits.strides
        if not logits.flags.writeable:
            raise ValueError("logits are masked in place, but this array is read-only")
    else:
        raise TypeError(f"logits must be a NumPy array or a torch tensor, not {type(logits).__name__}")
    if not floats or logits.itemsize not in _MINUS_INFINITY:
        raise TypeError(f"logits must be float16, bfloat16, float32 or float64, not {logits.dtype}")
    if logits.ndim not in (1, 2):
        raise ValueError(f"logits must be [width] or [batch, width], not {list(logits.shape)}")
    if 0 in strides and 0 not in logits.shape and _is_broadcast(logits.shape, strides):
        raise ValueError("logits are masked in place, but these are broadcast and share memory; copy them")


def _is_broadcast(shape: Iterable[int], strides: Iterable[int]) -> bool:
    return any(size > 1 and stride == 0 for size, stride in zip(shape, strides, strict=True))


def _check_bitmask(bitmask: Any) -> None:
    if isinstance(bitmask, np.ndarray):
        words = bitmask.dtype == np.int32
    elif is_tensor(bitmask):
        words = bitmask.dtype is sys.modules["torch"].int32
    else:
        raise TypeError(f"bitmask must be a NumPy array or a torch tensor, not {type(bitmask).__name__}")
    if not words:
        raise TypeError(f"bitmask must be int32, not {bitmask.dtype}")
    if bitmask.ndim not in (1, 2):
        raise ValueError(f"bitmask must be [words] or [batch, words], not {list(bitmask.shape)}")


def _row_count(array: Any) -> int:
    return 1 if array.ndim == 1 else int(array.shape[0])


def _checked_rows(rows: Any, batch: int, masks: int) -> list[int] | None:
    if masks != 1 and (masks < batch or (masks > batch and rows is None)):
        raise ValueError(
            f"bitmask has {masks} rows and logits have {batch}; give a row for each, or one for all"
        )
    if rows is None:
        return None
    chosen = list(rows.tolist() if hasattr(rows, "tolist") else rows)
    for row in chosen:
        if isinstance(row, bool) or not hasattr(row, "__index__"):
            raise TypeError(f"rows must be row numbers, not {row!r}")
        if not 0 <= row < batch:
            raise ValueError(f"rows holds {row}, but logits have {batch} rows")
    return sorted(set(map(operator.index, chosen)))


def _host_words(bitmask: Any) -> NDArray[np.int32]:
    return np.ascontiguousarray(on_host(bitmask))
