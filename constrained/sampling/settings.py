"""A setting is a dataclass field with a reader, which checks a value and puts it in a standard form."""

import dataclasses
import math
import numbers
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from constrained.sampling.errors import SettingError

Reader = Callable[[Any], Any]
"""Raises TypeError or ValueError with the rest of a sentence that begins with the setting's name."""

LARGEST = 1e30
"""The bound on settings and on what they add to a logit, which keeps float32 arithmetic finite."""


class CheckedSettings:
    """The base of frozen dataclasses whose fields are made by `setting`."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):  # type: ignore[arg-type]
            value = getattr(self, field.name)
            if "reader" not in field.metadata or (value is None and field.default is None):
                continue
            object.__setattr__(self, field.name, read_setting(field.name, value, field.metadata["reader"]))


def read_setting(name: str, value: Any, reader: Reader) -> Any:
    try:
        return reader(value)
    except (TypeError, ValueError) as error:
        raise SettingError(f"{name} {error}") from None


def setting(default: Any, reader: Reader) -> Any:
    return dataclasses.field(default=default, metadata={"reader": reader})


def number(at_least: float = -LARGEST, at_most: float = LARGEST, *, above: float | None = None) -> Reader:
    low = f"above {above:g}" if above is not None else f"at least {at_least:g}"
    high = f" and at most {at_most:g}" if at_most < LARGEST else ""
    wanted = "a finite number" if above is None and at_least == -LARGEST else f"a number, {low}{high}"

    def read(value: Any) -> float:
        if not is_number(value) or not at_least <= value <= at_most or (above is not None and value <= above):
            is_huge = is_number(value) and at_most == LARGEST and LARGEST < abs(value) < math.inf
            raise ValueError(f"must be {wanted}{f', below {LARGEST:g} in size' * is_huge}, not {value!r}")
        return float(value)

    return read


def integer(at_least: int = 0) -> Reader:
    def read(value: Any) -> int:
        if not is_integer(value) or value < at_least:
            raise ValueError(f"must be an integer, at least {at_least}, not {value!r}")
        return min(operator.index(value), 2**31 - 1)  # No row or history is longer.

    return read


def or_off(reader: Reader) -> Reader:
    """For a setting that 0 turns off. vLLM and llama.cpp write -1 for that."""
    return lambda value: reader(0 if is_number(value) and value == -1 else value)


def switch(value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"must be True or False, not {value!r}")
    return bool(value)


fraction = number(0, 1)


def is_number(value: Any) -> bool:
    return is_integer(value) or (
        isinstance(value, numbers.Real) and not isinstance(value, bool) and not math.isnan(value)
    )


def is_integer(value: Any) -> bool:
    # The check against an abstract class is slow, and this runs at every step.
    return type(value) is int or (isinstance(value, numbers.Integral) and not isinstance(value, bool))


def as_plain(value: Any) -> Any:
    """An array or tensor as lists; anything else as it is."""
    return value.tolist() if hasattr(value, "tolist") else value
