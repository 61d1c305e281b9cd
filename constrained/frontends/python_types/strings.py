"""Strings, bytes and UUIDs."""

import re
import unicodedata
from functools import cache

from constrained.errors import GrammarError, LimitError, SchemaError
from constrained.frontends.python_types.demands import DISTINCT
from constrained.frontends.python_types.marks import Core, JsonSchema, intersection, regex, string_in
from constrained.frontends.regex import classes, parse_regex
from constrained.grammar import charsets
from constrained.grammar.nodes import ANY_CHAR, Chars, Node, choice, repeat, sequence

_ASCII = Chars(((0, 0x7F),))
_USES_UNICODE_TABLES = re.compile(r"\\[pPwWdDbB<>]|\(\?[a-zA-Z]*i")
_LAST_IDEOGRAPH = 0x3FFFF
_FLAGS = {re.ASCII: "a", re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x"}
BASE64_SYMBOLS = {"base64url": "-_", "base64": "+/"}
_BASE64_DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"


def string(core: Core, config: Core) -> JsonSchema:
    def setting(name: str) -> int | None:
        found: int | None = core.get(name, config.get(f"str_{name}"))
        return found

    lengths = {"minLength": setting("min_length") or None, "maxLength": setting("max_length")}
    keywords = {name: length for name, length in lengths.items() if length is not None}
    languages = []
    if "pattern" in core:
        languages.append(_matching(core["pattern"], core.get("regex_engine", config.get("regex_engine"))))
    if core.get("ascii_only"):
        languages.append(repeat(_ASCII, 0, None))
    # pydantic strips before it checks, and changes the case afterwards.
    if setting("strip_whitespace") and ("pattern" in core or "minLength" in keywords or core.get(DISTINCT)):
        languages.append(parse_regex(r"(?s)(?:\S(?:.*\S)?)?", dialect="rust"))
    if core.get(DISTINCT) and (setting("to_lower") or setting("to_upper")):
        case = "Lowercased" if setting("to_lower") else "Uppercased"
        languages.append(parse_regex(rf"\P{{Changes_When_{case}}}*", dialect="ecma"))
    return string_in(intersection(*languages), **keywords) if languages else {"type": "string", **keywords}


def whole_match(pattern: re.Pattern[str]) -> JsonSchema:
    if not isinstance(pattern.pattern, str):
        raise SchemaError("a regex of bytes matches no JSON string")
    return string_in(_matching(pattern, None, search=False))


def _matching(pattern: str | re.Pattern[str], engine: str | None, *, search: bool = True) -> Node:
    """The strings in which the pattern is found, by the regex engine that pydantic will use."""
    is_python = engine == "python-re" or not isinstance(pattern, str)
    if not isinstance(pattern, str):
        flags = "".join(letter for flag, letter in _FLAGS.items() if pattern.flags & flag)
        pattern = f"(?{flags}){pattern.pattern}" if flags else pattern.pattern
    try:
        language = parse_regex(pattern, dialect="python" if is_python else "rust", search=search)
    except GrammarError as error:
        raise SchemaError(f"this pattern cannot be enforced: {error}") from None
    except LimitError as error:
        raise SchemaError(f"this pattern cannot be enforced: {error.reason}") from None
    return (
        intersection(language, _text_without_new_characters())
        if not is_python and _USES_UNICODE_TABLES.search(pattern)
        else language
    )


@cache
def _text_without_new_characters() -> Node:
    """Text without the newest characters, which our Unicode tables have and pydantic's may lack."""
    assigned = classes.unicode_property("Assigned") or ()
    codes = (code for first, last in assigned for code in range(first, min(last, _LAST_IDEOGRAPH) + 1))
    newest = charsets.normalize((code, code) for code in codes if unicodedata.category(chr(code)) == "Cn")
    return repeat(charsets.to_node(charsets.negate(newest)), 0, None)


def byte_string(core: Core, config: Core) -> JsonSchema:
    """Bytes in the encoding that the configuration names. Their lengths count bytes, not characters."""
    least, most = core.get("min_length", 0), core.get("max_length")
    encoding = config.get("val_json_bytes", "utf8")
    if encoding == "hex":
        return string_in(
            repeat(regex("[0-9a-f]{2}" if core.get(DISTINCT) else "[0-9A-Fa-f]{2}"), least, most)
        )
    if encoding == "base64":
        alphabets = list(BASE64_SYMBOLS.values())[: 1 if core.get(DISTINCT) else 2]
        return string_in(choice([base64(symbols, least, most) for symbols in alphabets]))
    if most is None:
        return {"type": "string", "minLength": least} if least else {"type": "string"}
    return string_in(choice([repeat(_ASCII, least, most), repeat(ANY_CHAR, least, most // 4)]))


def base64(symbols: str, least: int = 0, most: int | None = None, *, ascii_only: bool = False) -> Node:
    """The padded encodings of `least` to `most` bytes, in the alphabet that ends with these symbols."""
    # These bits of a group's four digits are the top bits of its three bytes.
    first, second, third = (32, 8, 2) if ascii_only else (0, 0, 0)

    def digits(*clear_bits: int) -> Node:
        return sequence(*(_base64_digit(symbols, bits) for bits in clear_bits))

    endings = [
        digits(),
        sequence(digits(first, 15), regex("==")),
        sequence(digits(first, second, 3), regex("=")),
    ]
    group = digits(first, second, third, 0)
    return choice(
        sequence(
            repeat(group, max(0, -((rest - least) // 3)), None if most is None else (most - rest) // 3), end
        )
        for rest, end in enumerate(endings)
    )


@cache
def _base64_digit(symbols: str, clear_bits: int) -> Node:
    return charsets.to_node(
        charsets.of(digit for value, digit in enumerate(_BASE64_DIGITS + symbols) if not value & clear_bits)
    )


def uuid(core: Core) -> JsonSchema:
    if "version" not in core and not core.get(DISTINCT):
        return {"type": "string", "format": "uuid"}
    digit = "[0-9a-f]" if core.get(DISTINCT) else "[0-9A-Fa-f]"
    version, variant = (core["version"], "[89ABab]") if "version" in core else (digit, digit)
    shape = regex(f"{digit}{{8}}(?:-{digit}{{4}}){{3}}-{digit}{{12}}")
    return string_in(intersection(shape, regex(f".{{14}}{version}.{{4}}{variant}.*")), format="uuid")
