"""Chooses the parser for a grammar: by the syntax that is named, the suffix of its file, or its text."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from constrained import grammars
from constrained.errors import GrammarError
from constrained.frontends.gbnf import gbnf_rules
from constrained.frontends.kbnf import kbnf_rules
from constrained.frontends.lark import lark_rules
from constrained.frontends.rules import Rules, Syntax
from constrained.frontends.source import read_source, remembering
from constrained.limits import DEFAULT_LIMITS, Limits

_PARSERS = {"kbnf": kbnf_rules, "gbnf": gbnf_rules, "lark": lark_rules}
SYNTAXES: tuple[Syntax, ...] = ("kbnf", "gbnf", "lark")

_ENDS_A_KBNF_RULE = re.compile(r";\s*$", re.MULTILINE)
_LARK_RULE = re.compile(r"^[ \t]*[?!]*[\w-]+ *(?:\.-?\d+ *|\[.*\] *)?:(?!:?=)", re.MULTILINE)
_FILE_NAME = re.compile(r"[^\s\"';]+\.(?:kbnf|gbnf|lark)", re.IGNORECASE)


@dataclass(frozen=True)
class GrammarSource:
    """A grammar as a program gives it. It keeps the files that it reads, so it works where they are not."""

    text: str
    file: str | None
    syntax: Syntax | None
    imports: dict[Path, bytes] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, grammar: str | os.PathLike[str], syntax: Syntax | None) -> "GrammarSource":
        """From a grammar's text, a built-in grammar's name, or a path."""
        if not isinstance(grammar, str | os.PathLike):
            raise TypeError(f"a grammar is its text or the Path of a file, not {type(grammar).__name__}")
        if not isinstance(grammar, str):
            return cls(read_source(grammar), os.fspath(grammar), syntax)
        return (
            cls.of(grammars.path(grammar), None) if grammar in grammars.NAMES else cls(grammar, None, syntax)
        )

    def rules(self, limits: Limits) -> Rules:
        with remembering(self.imports):
            return rules_of(self.text, self.file, limits, self.syntax)

    def is_stale(self) -> bool:
        """Whether an imported file has changed since it was read."""
        return any(not path.is_file() or path.read_bytes() != data for path, data in self.imports.items())


def syntax_of(file: str) -> Syntax:
    """By the file's suffix; KBNF for one that is not known."""
    return next((syntax for syntax in SYNTAXES if PurePath(file).name.lower().endswith(f".{syntax}")), "kbnf")


def rules_of(
    text: str, file: str | None, limits: Limits = DEFAULT_LIMITS, syntax: Syntax | None = None
) -> Rules:
    """The rules, with any errors listed in them. A text without a file can't import files."""
    if syntax is not None:
        if syntax not in SYNTAXES:
            raise ValueError(f"syntax must be 'kbnf', 'gbnf' or 'lark', not {syntax!r}")
        return _PARSERS[syntax](text, file=file, limits=limits)
    if file is None and _FILE_NAME.fullmatch(text):
        raise GrammarError(f"a str is the text of a grammar; for a file, pass Path({text!r})")
    rules = _PARSERS[syntax_of(file or "")](text, file=file, limits=limits)
    if rules.syntax != "kbnf" or not rules.errors or not (other := _in_another_syntax(text, limits)):
        return rules
    if file is None:
        return other
    name, offsets = other.syntax, other.definitions.get(other.default_start, [0])
    reason = (
        f"this is {'Lark' if name == 'lark' else 'GBNF, with its root rule and no semicolons'}; give it "
        f"a file whose name ends in .{name} (`constrained convert` then prints it as KBNF)"
    )
    return Rules(rules.source, errors=[rules.source.error(reason, offsets[0])])


def _in_another_syntax(text: str, limits: Limits) -> Rules | None:
    """For a text that is not KBNF. Where it looks like KBNF, only a reading without errors counts."""
    is_like_kbnf = _ENDS_A_KBNF_RULE.search(text)
    rules = gbnf_rules(text, limits=limits)
    if "root" in rules.definitions and not (rules.errors and (is_like_kbnf or _LARK_RULE.search(text))):
        return rules
    if _LARK_RULE.search(text):
        rules = lark_rules(text, limits=limits)
        if not (rules.errors and (is_like_kbnf or "::=" in text)):
            return rules
    return None
