"""Write texts and plain regexes as quoted KBNF strings."""

import re
from collections.abc import Generator

from constrained.grammar import charsets
from constrained.grammar.nodes import ANY_CHAR, Chars, Choice, Node, Ranges, Repeat, Text
from constrained.grammar.walk import children, each, evaluate

POSTFIX = {(0, 1): "?", (0, None): "*", (1, None): "+"}

_ESCAPES = {"\n": r"\n", "\t": r"\t", "\r": r"\r", "\\": r"\\"}
_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")
_SPECIAL_IN_CLASS = re.compile(r"[\\\[\]^&~-]")
_CHOICE, _SEQUENCE, _ATOM = range(3)


def quoted(text: str) -> str:
    quote = "'" if '"' in text and "'" not in text else '"'
    escapes = _ESCAPES | {quote: "\\" + quote}
    return quote + "".join(escapes.get(char) or _visible(char) for char in text) + quote


def quoted_regex(regex: Node) -> str:
    """A plain regex in Rust's syntax, quoted; the caller puts `#` or `#e` in front."""
    return quoted(evaluate(regex, _visit)[0])


def _visible(char: str) -> str:
    if char.isprintable():
        return char
    return rf"\x{ord(char):02X}" if char < "\x80" else rf"\u{{{ord(char):X}}}"


def _visit(node: Node) -> Generator[Node, tuple[str, int], tuple[str, int]]:
    """A node's source, and how tightly that binds."""
    if isinstance(node, Text):
        return _SPECIAL.sub(r"\\\g<0>", node.text), _ATOM if len(node.text) == 1 else _SEQUENCE
    if isinstance(node, Chars):
        return regex_class(node.ranges), _ATOM
    parts: list[tuple[str, int]] = yield from each(children(node))
    if isinstance(node, Repeat):
        counts = f"{node.least}" if node.least == node.most else f"{node.least},{node.most or ''}"
        return _grouped(*parts[0], _ATOM) + POSTFIX.get((node.least, node.most), f"{{{counts}}}"), _SEQUENCE
    if len(parts) == 1:
        return parts[0]
    if isinstance(node, Choice):
        return "|".join(source for source, _ in parts), _CHOICE
    return "".join(_grouped(*part, _SEQUENCE) for part in parts), _SEQUENCE


def _grouped(source: str, binds: int, needed: int) -> str:
    return source if binds >= needed else f"({source})"


def regex_class(ranges: Ranges) -> str:
    if ranges == ANY_CHAR.ranges:
        return "(?s:.)"
    others = charsets.negate(ranges)
    negated = len(others) < len(ranges)
    members = []
    for first, last in others if negated else ranges:
        low, high = (_SPECIAL_IN_CLASS.sub(r"\\\g<0>", chr(code)) for code in (first, last))
        members.append(low if first == last else low + high if first + 1 == last else f"{low}-{high}")
    return f"[{'^' * negated}{''.join(members)}]"
