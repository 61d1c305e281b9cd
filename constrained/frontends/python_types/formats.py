"""The formats that pydantic names in its schemas and checks in Python."""

import zoneinfo
from collections.abc import Callable
from functools import cache

from constrained.frontends.decimals import scaled_decimals
from constrained.frontends.json_schema.formats.addresses import ATEXT, HEX, IDNA_HOSTNAME, IPV4, IPV6
from constrained.frontends.python_types.marks import intersection, regex
from constrained.grammar.nodes import Complement, Node, Text, choice, optional, sequence

_RESERVED_DOMAINS = ("arpa", "invalid", "local", "localhost", "onion", "test")
"""The top-level domains that the `email-validator` package turns down."""


def _email() -> Node:
    local = intersection(regex(rf"[{ATEXT}]+(?:\.[{ATEXT}]+)*"), regex(".{1,64}"))
    reserved = "|".join("".join(f"[{c}{c.upper()}]" for c in name) for name in _RESERVED_DOMAINS)
    ending = intersection(regex(r".*\.[A-Za-z]{2,}"), Complement(regex(rf".*\.(?:{reserved})")))
    # The longest local part leaves this much of an address's 254 characters.
    return sequence(local, Text("@"), intersection(regex(IDNA_HOSTNAME), ending, regex(".{1,189}")))


def _name_and_email() -> Node:
    name = regex("[A-Za-z\xc0-\xd6\xd8-\xf6\xf8-\u024f0-9'_ -]{1,200}")
    return choice([_email(), sequence(name, Text(" <"), _email(), Text(">"))])


def _interface(address: str, bits: int) -> Node:
    return sequence(regex(address), optional(sequence(Text("/"), scaled_decimals(0, bits))))


def _ipv4_network() -> Node:
    """An address with no bit set beyond its prefix."""
    networks = [regex(IPV4)]
    for prefix in range(33):
        free_bits = [min(max(8 * octet - prefix, 0), 8) for octet in (1, 2, 3, 4)]
        octets = ["|".join(map(str, range(0, 256, 1 << bits))) if bits else r"\d+" for bits in free_bits]
        address = intersection(regex(IPV4), regex(r"\.".join(f"(?:{octet})" for octet in octets)))
        networks.append(sequence(address, Text(f"/{prefix}")))
    return choice(networks)


def _ipv6_network() -> Node:
    """One address, or groups that the prefix covers in full and then `::`."""
    networks = [regex(f"{IPV6}(?:/128)?")]
    for groups in range(8):
        address = regex(f"(?:{HEX}{{1,4}}:){{{groups}}}:/" if groups else "::/")
        networks.append(sequence(address, scaled_decimals(16 * groups, 128)))
    return choice(networks)


_FORMATS: dict[str, Callable[[], Node]] = {
    "email": _email,
    "fraction": lambda: regex(r"-?(?:0|[1-9]\d{0,63})(?:\.\d{1,64}|/[1-9]\d{0,63})?"),
    "name-email": _name_and_email,
    "ipvanyaddress": lambda: regex(f"{IPV4}|{IPV6}"),
    "ipv4interface": lambda: _interface(IPV4, 32),
    "ipv6interface": lambda: _interface(IPV6, 128),
    "ipvanyinterface": lambda: choice([_interface(IPV4, 32), _interface(IPV6, 128)]),
    "ipv4network": _ipv4_network,
    "ipv6network": _ipv6_network,
    "ipvanynetwork": lambda: choice([_ipv4_network(), _ipv6_network()]),
    "zoneinfo": lambda: choice(map(Text, sorted(zoneinfo.available_timezones()))),
}


def format_language(name: str) -> Node | None:
    """Strings that pydantic takes for one of its formats; None for any other name."""
    return _language(name) if name in _FORMATS else None


@cache
def _language(name: str) -> Node:
    return _FORMATS[name]()
