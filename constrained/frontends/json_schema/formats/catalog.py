"""The table of formats, each with an inner and an outer approximation.

Validators disagree at the edges of most formats, and some formats are not regular at all. The inner
language holds only strings that both the RFC and the common validators accept; output comes from it. The
outer one holds every string that either accepts; what must *not* have the format comes from its complement.
"""

from functools import cache
from typing import NamedTuple

from constrained.frontends.json_schema.formats import addresses, notations, times
from constrained.frontends.regex import parse_regex
from constrained.grammar.nodes import ANY_CHAR, Intersection, Node, Repeat


class _Format(NamedTuple):
    inner: str
    outer: str
    max_length: int | None = None


_ANYTHING = "[^]*"

_FORMATS = {
    "date": _Format(times.DATE, times.OUTER_DATE),
    "time": _Format(times.TIME, times.OUTER_TIME),
    "date-time": _Format(times.DATE_TIME, times.OUTER_DATE_TIME),
    "duration": _Format(times.DURATION, times.OUTER_DURATION),
    "ipv4": _Format(addresses.IPV4, addresses.IPV4),
    "ipv6": _Format(addresses.IPV6, addresses.IPV6),
    "hostname": _Format(addresses.HOSTNAME, addresses.OUTER_HOSTNAME, addresses.MAX_HOSTNAME),
    "idn-hostname": _Format(addresses.IDNA_HOSTNAME, addresses.OUTER_HOSTNAME, addresses.MAX_HOSTNAME),
    "email": _Format(addresses.EMAIL, addresses.OUTER_EMAIL),
    "idn-email": _Format(addresses.IDN_EMAIL, addresses.OUTER_EMAIL),
    "uri": _Format(addresses.URI.absolute, addresses.URI.outer_absolute),
    "uri-reference": _Format(addresses.URI.reference, addresses.URI.outer_reference),
    "iri": _Format(addresses.IRI.absolute, addresses.IRI.outer_absolute),
    "iri-reference": _Format(addresses.IRI.reference, addresses.IRI.outer_reference),
    "uri-template": _Format(notations.URI_TEMPLATE, notations.OUTER_URI_TEMPLATE),
    "uuid": _Format(notations.UUID, notations.OUTER_UUID),
    "json-pointer": _Format(notations.POINTER, notations.POINTER),
    "relative-json-pointer": _Format(notations.RELATIVE_POINTER, notations.OUTER_RELATIVE_POINTER),
    "regex": _Format(notations.REGEX, _ANYTHING),
}


def string_format(name: str) -> tuple[Node, Node] | None:
    """The strings that surely have a format and those that may; None if the name means nothing.

    Where the format is exact, the two are the same object.
    """
    return _languages(_FORMATS[name]) if name in _FORMATS else None


@cache
def _languages(patterns: _Format) -> tuple[Node, Node]:
    inner = parse_regex(patterns.inner, dialect="ecma")
    outer = inner if patterns.outer == patterns.inner else parse_regex(patterns.outer, dialect="ecma")
    if patterns.max_length is not None:
        inner = Intersection((inner, Repeat(ANY_CHAR, 0, patterns.max_length)))
    return inner, outer
