"""What a set asks of the records and unions that it holds."""

import dataclasses
from collections.abc import Callable
from typing import Any

from constrained.errors import SchemaError
from constrained.frontends.python_types.demands import DISTINCT, HASHABLE
from constrained.frontends.python_types.hashing import can_be_unhashable, hashes_its_fields
from constrained.frontends.python_types.marks import Core

_Demand = Callable[[Core, Core], Core]


def as_set_member(record: Core, demand: _Demand) -> Core:
    """A copy of a model, dataclass or named tuple, whose fields meet the demands made of it.

    A record is hashed and compared by its fields.
    """
    cls = record["cls"]
    demands = {DISTINCT: True} if record.get(DISTINCT) else {}
    if record.get(HASHABLE) and hashes_its_fields(cls):
        demands[HASHABLE] = True
    if not demands or record.get("root_model"):
        return record
    declared = dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ()
    takes_extras = record.get("config", {}).get("extra_fields_behavior") == "allow"
    if DISTINCT in demands and (takes_extras or not all(field.compare for field in declared)):
        raise SchemaError(
            f"a min_length above 1 needs distinct items, and {cls.__name__} has extra or uncompared fields"
        )
    unhashed = {field.name for field in declared if not (field.compare if field.hash is None else field.hash)}

    def member(name: str, field: Core) -> Core:
        own = {key: True for key in demands if key != HASHABLE or name not in unhashed}
        core = field["schema"]
        # Left out, a field is a second spelling of its default, and the default may have no hash.
        if core["type"] == "default" and (DISTINCT in own or (own and _may_be_unhashable(core))):
            core = core["schema"]
        return {**field, "schema": demand(core, own)}

    def down(core: Core) -> Core:
        if core["type"] not in ("model-fields", "dataclass-args", "named-tuple"):
            return {**core, "schema": down(core["schema"])} if "schema" in core else core
        fields: Any = core["fields"]
        if isinstance(fields, dict):
            return {**core, "fields": {name: member(name, field) for name, field in fields.items()}}
        return {**core, "fields": [member(field["name"], field) for field in fields]}

    return down(record)


def without_equal_numbers(choices: list[Core]) -> list[Core]:
    """1, True and Decimal("1") are equal in a set, so a union keeps only one of the ways to write it."""
    ways = [_way_to_write_numbers(core) for core in choices]
    kept = next((way for way in ("number", "decimal", "fraction") if way in ways), "bool")
    return [core for core, way in zip(choices, ways, strict=True) if way in (None, kept)]


def _way_to_write_numbers(core: Core) -> str | None:
    members = core.get("expected", core.get("members", ()))
    if core["type"] == "bool" or any(isinstance(member, bool) for member in members):
        return "bool"
    if core["type"] in ("int", "float") or any(isinstance(member, int | float) for member in members):
        return "number"
    return core["type"] if core["type"] in ("decimal", "fraction") else None


def _may_be_unhashable(default: Core) -> bool:
    if "default_factory" in default:
        # A factory is not called here, so its field's type must tell.
        factory = default["default_factory"]
        is_known = factory in (tuple, frozenset)
        return factory in (list, dict, set) or (not is_known and can_be_unhashable(default["schema"]))
    try:
        hash(default.get("default"))
    except TypeError:
        return True
    return False
