"""Tool definitions for templates that expect every parameter to have a description and one plain type."""

from typing import Any

from constrained.json_pointers import local_target

_MOST_DEPTH = 6


def spelled_out(tool: dict[str, Any]) -> dict[str, Any]:
    """This changes only what the prompt says. The masks still follow the whole schema."""
    function = tool.get("function", tool)
    root = function.get("parameters") or {"type": "object"}
    function = {"description": ""} | function | {"parameters": _plain(root, root, _MOST_DEPTH)}
    return {"type": "function", "function": function}


def _plain(given: Any, root: Any, depth: int) -> dict[str, Any]:
    """References are followed, and a union stands for its first member that is not null."""
    schema: dict[str, Any] = dict(given) if isinstance(given, dict) else {}
    for _ in range(_MOST_DEPTH):
        members = [local_target(root, schema.pop("$ref", None))]
        members += [each for key in ("anyOf", "oneOf", "allOf") for each in schema.pop(key, ())]
        schema = next((m for m in members if isinstance(m, dict) and m.get("type") != "null"), {}) | schema
    kinds = schema.get("type") or ("object" if "properties" in schema else "string")
    kind = kinds if isinstance(kinds, str) else next((each for each in kinds if each != "null"), "string")
    schema = {"description": ""} | schema | {"type": kind}

    def inner(keyword: str) -> dict[str, Any]:
        return _plain(schema.get(keyword) if depth else None, root, max(depth - 1, 0))

    if kind == "array":
        schema["items"] = inner("items")
    elif kind == "object":
        listed = schema.get("properties", {}) if depth else {}
        schema["properties"] = {name: _plain(each, root, depth - 1) for name, each in listed.items()}
        schema.setdefault("required", [])
        if depth < _MOST_DEPTH:
            schema["additionalProperties"] = inner("additionalProperties")
    return schema
