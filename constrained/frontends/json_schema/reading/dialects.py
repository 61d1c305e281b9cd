"""What differs between the drafts of JSON Schema."""

import re
from typing import Any, NamedTuple

from constrained.frontends.json_schema.faults import Fault


class Dialect(NamedTuple):
    foreign: frozenset[str]
    """Other drafts' keywords. Output must be valid both with them and, as validators read it, without."""
    specifications: tuple[str, ...]
    """Names in `referencing.jsonschema`, to try in turn."""
    id_keyword: str = "$id"
    ref_hides_siblings: bool = False


_SINCE_2020 = frozenset(["prefixItems", "$dynamicRef"])
_SINCE_2019 = _SINCE_2020 | {
    "$recursiveRef",
    "dependentRequired",
    "dependentSchemas",
    "maxContains",
    "minContains",
    "unevaluatedItems",
    "unevaluatedProperties",
}
_SINCE_7 = _SINCE_2019 | {"if", "then", "else"}
_SINCE_6 = _SINCE_7 | {"const", "contains", "propertyNames"}

DRAFT_2019 = Dialect(_SINCE_2020 | {"dependencies"}, ("DRAFT201909",))
LENIENT = Dialect(frozenset(), ("DRAFT202012", "DRAFT7", "DRAFT4"))
_DRAFTS = {
    "-04": Dialect(_SINCE_6, ("DRAFT4",), "id", ref_hides_siblings=True),
    "-06": Dialect(_SINCE_7, ("DRAFT6",), ref_hides_siblings=True),
    "-07": Dialect(_SINCE_2019, ("DRAFT7",), ref_hides_siblings=True),
    "/2019-09": DRAFT_2019,
    "/2020-12": Dialect(frozenset(["dependencies", "$recursiveRef"]), ("DRAFT202012",)),
}
_DRAFT_URI = re.compile(r"https?://json-schema\.org/draft(-0\d|/\d{4}-\d\d)/")


def dialect_of(contents: Any, default: Dialect) -> Dialect:
    if not isinstance(contents, dict) or "$schema" not in contents:
        return default
    uri = contents["$schema"]
    if not isinstance(uri, str):
        raise Fault("$schema must be a string", contents, "$schema")
    draft = _DRAFT_URI.match(uri)
    if draft and draft[1] < "-04":
        raise Fault("drafts before draft 4 are not supported", contents, "$schema")
    return _DRAFTS.get(draft[1], LENIENT) if draft else LENIENT
