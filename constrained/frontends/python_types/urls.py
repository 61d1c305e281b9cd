"""URLs that both RFC 3987 and the WHATWG parser in pydantic take."""

from constrained.frontends.json_schema.formats.addresses import (
    IPV4,
    IPV6,
    LABEL_OF_ANY_LENGTH,
    PERCENT_ENCODED,
    SCHEME,
    UCSCHAR,
    UNRESERVED,
    uri_character,
)
from constrained.frontends.python_types.demands import DISTINCT
from constrained.frontends.python_types.marks import Core, JsonSchema, intersection, regex, string_in
from constrained.grammar.nodes import Complement, Node, Text, choice, repeat, sequence

_SPECIAL = ("ftp", "http", "https", "ws", "wss")
"""The schemes whose URLs always have a host. `file` has rules of its own."""
_USUAL_MAX_LENGTH = 2083

_PORT = r"(?::(?:[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5]|[1-9]\d{0,3}|0))?"
_USER = rf"(?:(?:[{UNRESERVED}!$&'()*+;=:]|{PERCENT_ENCODED})+@)?"
_PATH = uri_character(f":@/{UCSCHAR}")
_QUERY = uri_character(f":@/?{UCSCHAR}")
_TAIL = rf"(?:\?{_QUERY}*)?(?:#{_QUERY}*)?"

_NORMAL_PATH = rf"(?:/[\w~-][{UNRESERVED}]*)*(?:/|/[\w~-][{UNRESERVED}]*)(?:\?[{UNRESERVED}&=+]+)?"


def url(core: Core, config: Core) -> JsonSchema:
    lengths = {"minLength": core.get("min_length"), "maxLength": core.get("max_length")}
    keywords = {name: length for name, length in lengths.items() if length is not None}
    # pydantic measures and compares URLs after normalizing them, so there they must be normal already.
    normal = (
        core.get(DISTINCT)
        or "min_length" in core
        or core.get("max_length", _USUAL_MAX_LENGTH) < _USUAL_MAX_LENGTH
    )
    spellings = _normal(core) if normal else _any(core, bool(core.get("strict", config.get("strict"))))
    return string_in(choice(spellings), format="url", **keywords)


def _any(core: Core, strict: bool) -> list[Node]:
    host = choice([_name(), regex(rf"{IPV4}|\[{IPV6}\]")])
    server = sequence(regex("" if strict else _USER), host, regex(_PORT))
    if core["type"] == "multi-host-url":
        server = sequence(server, repeat(sequence(regex(","), server), 0, None))
    rest = regex(f"(?:/{_PATH}*)?{_TAIL}")
    spellings = [sequence(_schemes(core, "file"), regex("://"), server, rest)]
    if not core.get("host_required"):
        hostless = regex(f":(?:(?:///|{uri_character(':@')}){_PATH}*){_TAIL}")
        if core["type"] == "url":
            spellings.append(sequence(_schemes(core, "file", *_SPECIAL), hostless))
        if "file" in core.get("allowed_schemes", ["file"]):
            spellings.append(regex(f"file:///(?:{uri_character('@')}{_PATH}*)?{_TAIL}"))
    return spellings


def _normal(core: Core) -> list[Node]:
    origin = intersection(sequence(_schemes(core, "file"), regex("://"), _name()), regex("[^A-Z]*"))
    spellings = [sequence(origin, regex(_NORMAL_PATH))]
    if not core.get("host_required") and "file" in core.get("allowed_schemes", ["file"]):
        spellings.append(regex(f"file://{_NORMAL_PATH}"))
    return spellings


def _name() -> Node:
    """A host name. One whose last label is a number would be read as an IPv4 address."""
    last_label = intersection(regex(LABEL_OF_ANY_LENGTH), regex("[A-Za-z].*"))
    return sequence(regex(rf"(?:{LABEL_OF_ANY_LENGTH}\.)*"), last_label)


def _schemes(core: Core, *excluded: str) -> Node:
    if (allowed := core.get("allowed_schemes")) is not None:
        return choice([Text(scheme) for scheme in allowed if scheme not in excluded])
    return intersection(regex(SCHEME.replace("A-Z", "")), Complement(choice(map(Text, excluded))))
