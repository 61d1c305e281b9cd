"""The formats that are small notations of their own: UUIDs, pointers, templates and regexes."""

from constrained.frontends.json_schema.formats.addresses import HEX, NON_ASCII, PERCENT_ENCODED, UCSCHAR

# RFC 4122. Python's `uuid` takes odd digits and further hyphens too.

UUID = f"{HEX}{{8}}(?:-{HEX}{{4}}){{3}}-{HEX}{{12}}"
OUTER_UUID = "[^]{8}(?:-[^]{4}){3}-[^]{12,}"

# RFC 6901, and its relative form. `jsonschema` rejects any digit after a 0 in the count of levels.

POINTER = "(?:/(?:[^~]|~[01])*)?"
RELATIVE_POINTER = f"(?:0|[1-9]+0?)(?:#|{POINTER})"
OUTER_RELATIVE_POINTER = f"[0-9{NON_ASCII}][^]*"

# RFC 6570, without its reserved operators. The `uri-template` package rejects a name that begins
# with `%` and a prefix length of four digits.

_LITERAL = rf"[!#$&(-;=?-\[\]_a-z~{UCSCHAR}]|{PERCENT_ENCODED}"
_VARSPEC = rf"\w(?:\.?(?:\w|{PERCENT_ENCODED}))*(?::[1-9]\d{{0,2}}|\*)?"
URI_TEMPLATE = rf"(?:{_LITERAL}|\{{[+#./;?&]?{_VARSPEC}(?:,{_VARSPEC})*\}})*"
OUTER_URI_TEMPLATE = r"(?:[^{}]|\{[^}]*\})*"

# Regexes nest, so they are no regular language. These are the everyday ones, which ECMA-262 (with
# its `u` flag) and Python both take.

_GROUP_DEPTH = 2
_ESCAPE = r"\\[dDwWsSnrt^$\\.*+?()\[\]{}|/]"
_RANGE = "[a-f]-[f-z]|[A-F]-[F-Z]|[01]-[1-9]|[2-9]-9"
_CLASS = rf"\[\^?(?:[\w !\"#$%'()*+,./:;<=>?@{{}}]|{_ESCAPE}|\\-|{_RANGE})+-?\]"
_ASCENDING = "|".join(f"{low},[{low}-9]" for low in range(10))
_QUANTIFIER = rf"(?:[*+?]|\{{(?:[1-9]?\d,?|{_ASCENDING}|\d,[1-9]\d\d?)\}})\??"


def _regex(depth: int) -> str:
    group = rf"|\((?:\?:)?{_regex(depth - 1)}\)" if depth else ""
    atom = rf"[^^$\\*+?()\[\]{{}}|]|{_ESCAPE}|{_CLASS}{group}"
    return rf"(?:[$^|]|\\[bB]|(?:{atom})(?:{_QUANTIFIER})?)*"


REGEX = _regex(_GROUP_DEPTH)
