"""Addresses on a network: of machines, of mailboxes and of resources.

The pieces take their names from the RFCs' rules. An outer language may end in a newline, which
validators let through if they end their pattern with Python's `$`.
"""

from typing import NamedTuple

HEX = "[0-9A-Fa-f]"
PERCENT_ENCODED = f"%{HEX}{{2}}"
NON_ASCII = "\x80-\U0010ffff"

# IP addresses: RFC 3986, section 3.2.2.

_DEC_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
IPV4 = rf"(?:{_DEC_OCTET}\.){{3}}{_DEC_OCTET}"
_H16 = f"{HEX}{{1,4}}"


def _ipv6(most: int) -> str:
    """Eight groups, or up to `most` of them around `::`. An IPv4 address can stand for the last two."""
    before_last_two = [f"(?:{_H16}:){{6}}", f"::(?:{_H16}:){{0,{most - 2}}}"]
    before_last_two += [
        f"(?:{_H16}:){{{left}}}:(?:{_H16}:){{0,{most - 2 - left}}}" for left in range(1, most - 1)
    ]
    return (
        f"(?:(?:{'|'.join(before_last_two)})(?:{_H16}:{_H16}|{IPV4})"
        f"|(?::|(?:{_H16}:){{1,{most - 1}}}):{_H16}"
        f"|(?::|(?:{_H16}:){{1,{most}}}):)"
    )


IPV6 = _ipv6(7)

# Host names: RFC 1123. Whether a label that begins `xn--` is valid depends on the Punycode in it, so
# there are none of those. IDNA (RFC 5890) reserves all others with hyphens in these two places too.

LET_DIG = "[A-Za-z0-9]"
_LDH = "[A-Za-z0-9-]"


def _label(after_third: str, after_fourth: str) -> str:
    """A label; the arguments count the characters that may lie between that one and the last."""
    third = f"{LET_DIG}(?:{_LDH}{after_third}{LET_DIG})?"
    hyphen_and_fourth = f"-{LET_DIG}(?:{_LDH}{after_fourth}{LET_DIG})?"
    return f"{LET_DIG}(?:{LET_DIG}|{_LDH}(?:{third}|{hyphen_and_fourth}))?"


LABEL_OF_ANY_LENGTH = _label("*", "*")
_IDNA_LABEL = _label("{0,59}", "{0,58}")
_RESERVED_LABEL = f"(?:[A-WYZa-wyz0-9]{_LDH}|[Xx][A-MO-Za-mo-z0-9-])--{_LDH}{{0,58}}{LET_DIG}"
_LABEL = f"(?:{_IDNA_LABEL}|{_RESERVED_LABEL})"
HOSTNAME = rf"{_LABEL}(?:\.{_LABEL})*"
IDNA_HOSTNAME = rf"{_IDNA_LABEL}(?:\.{_IDNA_LABEL})*"
MAX_HOSTNAME = 253
OUTER_HOSTNAME = rf"[A-Za-z0-9{NON_ASCII}][A-Za-z0-9.\-{NON_ASCII}]*\n?"

# Mailboxes: RFC 5321, section 4.1.2, and RFC 6531.

ATEXT = r"A-Za-z0-9!#$%&'*+/=?^_`{|}~\-"
_SUB_DOMAIN = f"{LET_DIG}(?:{_LDH}*{LET_DIG})?"
_DOMAIN = rf"(?:{_SUB_DOMAIN}(?:\.{_SUB_DOMAIN})*|\[(?:{IPV4}|IPv6:{_ipv6(6)})\])"


def _mailbox(letters: str) -> str:
    atom = f"[{ATEXT}{letters}]+"
    return rf'(?:{atom}(?:\.{atom})*|"(?:[ !#-\[\]-~{letters}]|\\[ -~])+")@{_DOMAIN}'


EMAIL = _mailbox("")
IDN_EMAIL = _mailbox(NON_ASCII)
OUTER_EMAIL = "[^@]*@[^]*"  # All that `jsonschema` checks.

# URIs and IRIs: RFC 3986 and RFC 3987.

SCHEME = "[A-Za-z][A-Za-z0-9+.-]*"
UNRESERVED = r"A-Za-z0-9._~\-"
SUB_DELIMS = "!$&'()*+,;="
# The RFC goes on beyond U+FFFF, but the `rfc3987-syntax` package does not.
UCSCHAR = "\xa0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef"
_IPRIVATE = "\ue000-\uf8ff"
_IP_LITERAL = rf"\[(?:{IPV6}|v{HEX}+\.[{UNRESERVED}{SUB_DELIMS}:]+)\]"


def uri_character(others: str) -> str:
    """A character that any component of a URI may hold, or one of the others."""
    return f"(?:[{UNRESERVED}{SUB_DELIMS}{others}]|{PERCENT_ENCODED})"


class Identifiers(NamedTuple):
    absolute: str
    reference: str
    outer_absolute: str
    outer_reference: str


def _identifiers(letters: str, query_letters: str) -> Identifiers:
    def character(others: str) -> str:
        return uri_character(others + letters)

    authority = rf"//(?:{character(':')}*@)?(?:{_IP_LITERAL}|{character('')}*)(?::\d*)?"
    path_abempty = f"(?:/{character(':@/')}*)?"
    path_rootless = f"{character(':@')}{character(':@/')}*"
    rooted = f"(?:{authority}{path_abempty}|/(?:{path_rootless})?)?"
    path_noscheme = f"{character('@')}+{path_abempty}"
    tail = rf"(?:\?{character(':@/?' + query_letters)}*)?(?:#{character(':@/?')}*)?"
    outer = rf"[{UNRESERVED}{SUB_DELIMS}:/?#\[\]@%{letters and NON_ASCII}]*\n?"
    return Identifiers(
        absolute=f"{SCHEME}:(?:{rooted}|{path_rootless}){tail}",
        reference=f"(?:(?:{SCHEME}:)?{rooted}|{SCHEME}:{path_rootless}|{path_noscheme}){tail}",
        outer_absolute=f"{SCHEME}:{outer}",
        outer_reference=outer,
    )


URI = _identifiers("", "")
IRI = _identifiers(UCSCHAR, _IPRIVATE)
