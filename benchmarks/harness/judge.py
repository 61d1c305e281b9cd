"""jsonschema as the judge of a text, with exact numbers and ECMA-262's patterns."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal, localcontext
from functools import cache
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import jsonschema
import referencing
import regress


@cache
def searcher(pattern: str) -> Callable[[str], object]:
    """Patterns are ECMA-262, which Python's `re` is not."""
    for flags in ("u", ""):
        with suppress(regress.RegressError):
            return regress.Regex(pattern, flags).find
    return re.compile(pattern).search


@contextmanager
def exact_judging() -> Iterator[None]:
    ecma = SimpleNamespace(search=lambda pattern, text: searcher(pattern)(text))
    with (
        patch("jsonschema._keywords.re", ecma),
        patch("jsonschema._legacy_keywords.re", ecma),
        patch("jsonschema._utils.re", ecma),
        localcontext(prec=1000),
    ):
        yield


def number(text: str) -> Decimal | int:
    """Exact, since as floats 0.07 is no multiple of 0.01; and 2.0 is an integer."""
    value = Decimal(text)
    return int(value) if value == value.to_integral_value() else value


def first_error(schema: Any, text: str) -> jsonschema.ValidationError | None:
    exact = json.loads(json.dumps(schema), parse_float=number)
    kind = jsonschema.validators.validator_for(exact, default=jsonschema.Draft202012Validator)
    validator = kind(exact, format_checker=kind.FORMAT_CHECKER, registry=referencing.Registry())
    with exact_judging():
        return next(validator.iter_errors(json.loads(text, parse_float=number)), None)
