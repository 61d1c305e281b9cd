"""A field whose default fails its own validation cannot be left out."""

from typing import Any, cast

from pydantic_core import SchemaValidator, ValidationError

from constrained.frontends.python_types.marks import Core

_NEEDS_PYTHON = ("function-", "definition-ref", "model", "dataclass", "call")


def has_invalid_default(core: Core, config: Core) -> bool:
    """Only what pydantic can tell without running the user's code."""
    if "default" not in core or not core.get("validate_default", config.get("validate_default")):
        return False
    if _needs_python(core["schema"]):
        return False
    try:
        SchemaValidator(core["schema"], cast(Any, config)).validate_python(core["default"])
    except ValidationError:
        return True
    return False


def _needs_python(part: Any) -> bool:
    if isinstance(part, dict):
        return str(part.get("type")).startswith(_NEEDS_PYTHON) or _needs_python(list(part.values()))
    return isinstance(part, list | tuple) and any(map(_needs_python, part))
