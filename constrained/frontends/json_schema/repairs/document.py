"""Repairs a whole document, in a copy, and lists what was done."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from constrained.frontends.json_schema.repairs.keywords import rename_snake_case, repair
from constrained.frontends.json_schema.repairs.wrappers import unwrapped
from constrained.frontends.json_schema.subschemas import Path, subschemas
from constrained.json_pointers import json_pointer


class Repair(NamedTuple):
    pointer: str
    reason: str


class Repaired(NamedTuple):
    schema: Any
    """The given object itself, if it needs no repair."""
    repairs: list[Repair]
    root: Path = ()
    """Where the schema was in the given document."""


def repaired(document: Any) -> Repaired:
    given, root = unwrapped(document)
    repairs = [Repair(json_pointer(*root), "this is read as the schema, without its wrapper")] if root else []
    if not isinstance(given, dict):
        return Repaired(given, repairs, root)
    schema = _copy(given)
    made = list(_repairs(schema, root, renames=False))
    if not made:
        return Repaired(given, repairs, root)
    made += _repairs(schema, root, renames=True)
    return Repaired(schema, repairs + made, root)


def _repairs(document: dict[str, Any], root: Path, *, renames: bool) -> Iterator[Repair]:
    for path, schema in subschemas(document):
        notes = [*(rename_snake_case(schema) if renames else ()), *repair(schema, document)]
        yield from (Repair(json_pointer(*root, *path, *steps), reason) for steps, reason in notes)


def _copy(document: dict[str, Any]) -> Any:
    """A copy of the dicts and lists alone, of any depth. What is shared stays shared."""
    copies: dict[int, Any] = {id(document): dict(document)}
    pending = [copies[id(document)]]
    for container in pending:
        for key, value in container.items() if isinstance(container, dict) else enumerate(container):
            if isinstance(value, dict | list):
                if id(value) not in copies:
                    copies[id(value)] = value.copy()
                    pending.append(copies[id(value)])
                container[key] = copies[id(value)]
    return pending[0]
