"""Literals and enums: the members that pydantic can read back from JSON."""

import json
import operator
from collections.abc import Callable
from enum import Enum
from typing import Any, cast

from pydantic_core import PydanticSerializationError, SchemaValidator, ValidationError, to_jsonable_python

from constrained.frontends.python_types.demands import DISTINCT, KEY
from constrained.frontends.python_types.marks import Core, JsonSchema, NoJsonForm

_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
_CHECKS: dict[str, Callable[[Any, Any], Any]] = {
    "ge": operator.ge,
    "gt": operator.gt,
    "le": operator.le,
    "lt": operator.lt,
    "min_length": lambda value, least: len(value) >= least,
    "max_length": lambda value, most: len(value) <= most,
    "multiple_of": lambda value, step: not value % step,
}


def one_of(core: Core, members: list[Any], config: Core) -> JsonSchema:
    own = {
        name: core[name]
        for name in ("type", "expected", "cls", "members", "sub_type", "strict")
        if name in core
    }
    reader = {"type": "dict", "keys_schema": own} if core.get(KEY) else own
    validator = SchemaValidator(cast(Any, reader), {"strict": bool(config.get("strict"))})
    if core.get(DISTINCT):
        members = list(dict.fromkeys(members))  # 1 and True are equal.
    by_type: dict[str | None, list[Any]] = {}
    for member in members:
        try:
            value = to_jsonable_python(member.value if isinstance(member, Enum) else member)
            if core.get(KEY) and not isinstance(value, str):
                value = json.dumps(value)
            validator.validate_json(json.dumps({value: 0} if core.get(KEY) else value, allow_nan=False))
            if all(check(member, core[name]) for name, check in _CHECKS.items() if name in core):
                by_type.setdefault(_TYPES.get(type(value)), []).append(value)
        except (PydanticSerializationError, ValidationError, TypeError, ValueError):
            continue
    # The type keeps 1 from being written as 1.0, which pydantic would not take for it.
    groups = [
        {"type": kind, "enum": values} if kind else {"enum": values} for kind, values in by_type.items()
    ]
    if not groups:
        raise NoJsonForm(f"pydantic reads none of {members!r} from JSON{' keys' if core.get(KEY) else ''}")
    return groups[0] if len(groups) == 1 else {"anyOf": groups}
