"""Checks what `sample` and `probabilities` are given, and makes one row look like a batch of one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from constrained.formatter import Formatter
from constrained.masking.apply import is_tensor, on_host
from constrained.sampling.candidates import Array
from constrained.sampling.errors import SettingError
from constrained.sampling.masks import Filter
from constrained.sampling.settings import as_plain, is_number

_INT32 = np.dtype(np.int32)


class StepArguments:
    """The logits of one step. Each method turns another argument into a list with an entry per row."""

    __slots__ = ("_tensor", "count", "is_batch", "logits", "on_device", "width")

    def __init__(self, logits: Any) -> None:
        self._tensor, self.on_device = None, False
        if is_tensor(logits):
            self._tensor = logits = logits.detach() if logits.requires_grad else logits
            self.on_device = _stays_on_device(logits)
            if not self.on_device:
                logits = np.ascontiguousarray(logits.float().numpy())
        else:
            logits = np.asarray(logits)
            if logits.dtype.kind not in "fiu":
                raise TypeError(f"logits must be numbers, not {logits.dtype}")
            logits = np.asarray(logits, np.float32, order="C")
        if logits.ndim not in (1, 2) or logits.shape[-1] == 0:
            raise ValueError(f"logits must be [width] or [batch, width], not {list(logits.shape)}")
        self.is_batch: bool = logits.ndim == 2
        self.logits: Array = logits if self.is_batch else logits[None]
        self.count, self.width = self.logits.shape

    def histories(self, history: Any) -> list[Any]:
        if is_tensor(history):
            history = on_host(history)
        if history is None or len(history) == 0:
            return [()] * self.count
        return self._by_row("history", history)

    def prompt_lengths(self, prompt_length: Any) -> list[Any]:
        return self._by_row_or_for_all("prompt_length", prompt_length)

    def formatters(self, formatter: Any) -> list[Formatter | None]:
        if formatter is None:
            return [None] * self.count
        formatters = [formatter] if isinstance(formatter, Formatter) else self._by_row("formatter", formatter)
        for one in formatters:
            if one is not None and not isinstance(one, Formatter):
                raise TypeError(f"formatter must be a Formatter, as build() makes, not {type(one).__name__}")
        given = [id(one) for one in formatters if one is not None]
        if len(formatters) != self.count or len(set(given)) != len(given):
            raise ValueError("each row needs a formatter of its own; use formatter.clone()")
        return formatters

    def filters(self, filters: Any) -> list[tuple[Filter, ...]]:
        if not filters:
            return [()] * self.count
        return [read_filters(row) for row in self._by_row("filters", filters)]

    def bitmasks(self, bitmask: Any) -> list[NDArray[np.int32] | None]:
        if bitmask is None:
            return [None] * self.count
        if isinstance(bitmask, (list, tuple)):
            masks = [None if row is None else _checked_mask(on_host(row)) for row in bitmask]
        elif (rows := on_host(bitmask)).ndim < 2 or len(rows) == 1:
            return [_checked_mask(rows if rows.ndim < 2 else rows[0])] * self.count
        else:
            masks = [_checked_mask(row) for row in rows]
        if len(masks) != self.count:
            raise ValueError(f"bitmask has {len(masks)} rows and logits have {self.count}")
        return masks

    def points(self, point: Any) -> list[float]:
        points = self._by_row_or_for_all("point", point)
        for one in points:
            if not is_number(one) or not 0 <= one < 1:
                raise ValueError(f"point must be at least 0 and below 1, not {one!r}")
        return points

    def like_logits(self, array: NDArray[Any]) -> Array:
        """The array in the logits' library, and on their device."""
        if self._tensor is None:
            return array
        from constrained.masking.upload import upload

        return upload(array, self._tensor.device)

    def _by_row(self, name: str, value: Any) -> list[Any]:
        if not self.is_batch:
            return [value]
        if not hasattr(value, "__len__") or len(value) != self.count:
            raise ValueError(f"{name} must have an entry for each of the {self.count} rows of logits")
        return list(value)

    def _by_row_or_for_all(self, name: str, value: Any) -> list[Any]:
        value = as_plain(value)
        return self._by_row(name, value) if isinstance(value, (list, tuple)) else [value] * self.count


def read_filters(filters: Any) -> tuple[Filter, ...]:
    if filters is None:
        return ()
    if not isinstance(filters, list | tuple) or not all(isinstance(one, Filter) for one in filters):
        raise SettingError(
            f"filters must be a list of objects with begin, next, feed and clone, not {filters!r}"
        )
    return tuple(filters)


def _checked_mask(mask: NDArray[Any]) -> NDArray[np.int32]:
    if mask.dtype != _INT32 or mask.ndim != 1:
        raise TypeError(f"a row of a bitmask must be int32 [words], not {mask.dtype} {list(mask.shape)}")
    return mask


def _stays_on_device(tensor: Any) -> bool:
    return not tensor.is_cpu
