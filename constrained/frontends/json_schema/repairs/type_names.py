"""Types as other languages name them, such as `int`, `STRING`, `List[str]` and `string[]`."""

import re
from typing import Any

from constrained.frontends.json_schema.algebra.values import TYPE_NAMES

_Schema = dict[str, Any]

_SYNONYMS = {
    "null": "none nonetype nil",
    "boolean": "bool",
    "integer": "int long short bigint biginteger",
    "number": "float double decimal real bigdecimal float32 float64 f32 f64",
    "string": "str",
    "array": "list tuple sequence arraylist vec vector queue stack deque",
    "object": "dict map mapping hashmap hashtable dictionary record json_object",
}
_PLAIN: dict[str, _Schema] = {
    **{name: {"type": kind} for kind, names in _SYNONYMS.items() for name in (kind, *names.split())},
    "any": {},
    "set": {"type": "array", "uniqueItems": True},
    "hashset": {"type": "array", "uniqueItems": True},
    "char": {"type": "string", "minLength": 1, "maxLength": 1},
    "datetime": {"type": "string", "format": "date-time"},
    **{name: {"type": "string", "format": name} for name in ("date", "date-time", "uuid")},
}
_SIZED_INTEGER = re.compile(r"(u|uint|i|int)(8|16|32|64)|uint")
_GENERIC = re.compile(r"(?:typing\.)?(\w+)\s*[\[<](.+)[\]>]")
_LONGEST = 200


def schema_of_type(name: Any) -> _Schema | None:
    """What a type's name, or a list of names, stands for; None if that is not plain."""
    if isinstance(name, list | tuple):
        return _union([schema_of_type("null" if each is None else each) for each in name]) if name else None
    if not isinstance(name, str) or len(name) > _LONGEST:
        return None
    name = re.sub(r",\s*optional\b.*", "", name.lower()).strip()  # As in a NumPy docstring.
    if name in _PLAIN:
        return dict(_PLAIN[name])
    if len(names := _split(name, "|")) > 1:
        return schema_of_type(names)
    if sized := _SIZED_INTEGER.fullmatch(name):
        bits = int(sized[2] or 64)
        least = 0 if name.startswith("u") else -(2 ** (bits - 1))
        return {"type": "integer", "minimum": least, "maximum": least + 2**bits - 1}
    if name.endswith("[]"):
        return _generic("array", [name[:-2]])
    return _generic(found[1], _split(found[2], ",")) if (found := _GENERIC.fullmatch(name)) else None


def is_standard(given: Any) -> bool:
    return all(name in TYPE_NAMES for name in (given if isinstance(given, list | tuple) else [given]))


def _generic(name: str, arguments: list[str]) -> _Schema | None:
    if name in ("optional", "union"):
        return schema_of_type(arguments + ["null"] * (name == "optional"))
    is_tuple = name == "tuple" and arguments[-1] != "..."
    outer, inner = _PLAIN.get(name, {}), [schema_of_type(each) for each in arguments if each != "..."]
    if None in inner:
        return None
    if is_tuple:
        return outer | {"prefixItems": inner, "minItems": len(inner), "maxItems": len(inner)}
    if outer.get("type") == "array" and len(inner) == 1:
        return outer | {"items": inner[0]}
    if outer.get("type") == "object" and len(inner) == 2 and inner[0] in ({}, {"type": "string"}):
        return outer | {"additionalProperties": inner[1]}
    return None


def _union(schemas: list[_Schema | None]) -> _Schema | None:
    known = [schema for schema in schemas if schema is not None]
    if len(known) < len(schemas):
        return None
    if all(isinstance(schema.get("type"), str) and len(schema) == 1 for schema in known):
        return {"type": list(dict.fromkeys(schema["type"] for schema in known))}
    return {"anyOf": known}


def _split(text: str, separator: str) -> list[str]:
    """At the separators that are outside all brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "[<") - (character in "]>")
        if character == separator and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts]
