"""The result of parsing a grammar: the rules, the places of names and terminals, and the errors."""

import os
import re
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from constrained.errors import GrammarError
from constrained.frontends.lexing import LexerSpec, lexed
from constrained.frontends.source import Source, read_source
from constrained.frontends.tokens import TokenSet
from constrained.grammar.nodes import EMPTY, NOTHING, Node, Role, Rule, Text, choice, repeat, sequence
from constrained.limits import DEFAULT_LIMITS, Limits
from constrained.vocabulary import Vocabulary

Syntax = Literal["kbnf", "gbnf", "lark"]

_MAX_ERRORS = 100
_LONGEST_NAME = 200
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class Span(NamedTuple):
    offset: int
    text: str


class Import(NamedTuple):
    """Where a name comes from. The spans lie in the importing file, and are equal if the name is kept."""

    file: str | None
    """None for a built-in terminal, or if the file could not be read."""
    name: Span
    alias: Span


@dataclass
class Bracket:
    """An open bracket, or the `::=` of the rule itself, and what has been read since."""

    mark: str
    offset: int
    alternatives: list[Node] = field(default_factory=list)
    items: list[Node] = field(default_factory=list)

    def next_alternative(self) -> None:
        self.alternatives.append(sequence(*self.items))
        self.items = []

    def body(self) -> Node:
        return choice([*self.alternatives, sequence(*self.items)])


@dataclass
class Rules:
    """A name's `Rule` is made when first met, and matches nothing until it gets a body."""

    source: Source
    limits: Limits = DEFAULT_LIMITS
    syntax: Syntax = "kbnf"
    has_lexer: bool = False
    lexer: LexerSpec = field(default_factory=LexerSpec)
    by_name: dict[str, Rule] = field(default_factory=dict)
    definitions: dict[str, list[int]] = field(default_factory=dict)
    uses: dict[str, list[int]] = field(default_factory=dict)
    terminals: dict[Node, Span] = field(default_factory=dict)
    """Each terminal as it was written."""
    comments: dict[int, str] = field(default_factory=dict)
    """By the offset at which their text begins."""
    errors: list[GrammarError] = field(default_factory=list)
    imports: dict[str, Import] = field(default_factory=dict)
    """By the name that they have here."""
    importer: "Rules | None" = field(default=None, repr=False)
    modules: dict[str, "Rules"] = field(default_factory=dict)
    """The files that this one imports."""
    instances: dict[Rule, list[Rule]] = field(default_factory=dict)
    """The rules that were made from each template."""
    tokens: dict[Rule, TokenSet] = field(default_factory=dict)
    """Until `bind_tokens`, each of these rules matches the text that it was written as."""
    _advice_left: int = 300_000
    """The work left for "did you mean" hints. Each scans all names, so only the first errors get one."""

    def __post_init__(self) -> None:
        if surrogate := _SURROGATE.search(self.source.text):
            raise self.source.error("a lone surrogate is not a character", surrogate.start())

    @property
    def default_start(self) -> str:
        return "root" if self.syntax == "gbnf" else "start"

    def has(self, name: str) -> bool:
        return name in self.definitions or name in self.imports

    def rule(self, name: str) -> Rule:
        return self.by_name.get(name) or self.by_name.setdefault(name, Rule(name, NOTHING))

    def define(self, name: str, offset: int) -> Rule:
        self.definitions.setdefault(name, []).append(offset)
        return self.rule(name)

    def use(self, name: str, offset: int) -> Rule:
        offsets = self.uses.setdefault(name, [])
        if not offsets or offsets[-1] < offset or offset not in offsets:  # A template is read several times.
            offsets.append(offset)
        return self.rule(name)

    def written(self, terminal: Node, span: Span) -> Node:
        """Records how a terminal was written, under a copy of it, since equal regexes share one node."""
        if terminal is not EMPTY and terminal is not NOTHING:
            terminal = copy(terminal)
            self.terminals[terminal] = span
        return terminal

    def fill(self, name: str, body: Node) -> None:
        """Puts a grammar from elsewhere in the place of a rule."""
        named = self.by_name[name]
        for rule in self.instances.get(named, [named]):
            rule.body = body
            self.lexer.foreign.add(rule)
            self.lexer.filled.add(rule)

    def token(self, span: Span) -> Rule:
        rule = Rule(span.text, Text(span.text), Role.LEAF)
        try:
            self.tokens[rule] = TokenSet.parse(span.text)
        except GrammarError as error:
            raise self.source.error(error.reason, span.offset) from None
        self.terminals[rule] = span
        self.lexer.foreign.add(rule)
        return rule

    def repeated(self, item: Node, least: int, most: int | None) -> Node:
        """Like `repeat`, but a negated token takes the counts itself."""
        tokens = self.tokens.get(item) if isinstance(item, Rule) else None
        if not (tokens and tokens.is_negated and tokens.counts == (1, 1)) or most in (0, 1):
            return repeat(item, least, most)
        tokens.counts = max(least, 1), most
        return repeat(item, min(least, 1), 1)

    def bind_tokens(self, vocabulary: Vocabulary | None) -> None:
        for rules in self.with_modules():
            for rule, tokens in rules.tokens.items():
                if vocabulary is None:
                    raise self.error_at("this token has a meaning only with a model's vocabulary", rule)
                try:
                    rule.body = tokens.node(vocabulary)
                except GrammarError as error:
                    raise self.error_at(error.reason, rule) from None

    def imported(
        self, file: Path, offset: int, parse: Callable[["Rules"], object], *, is_built_in: bool = False
    ) -> "Rules":
        """The rules of a file beside this one, as `parse` reads them. Its errors are added to this file's."""
        if self.source.file is None and not is_built_in:
            raise self.source.error("only a grammar in a file can import another file", offset)
        path = os.path.normpath(Path(self.source.file or "").parent / file)
        if path not in self.modules:
            importer, depth = self, 0
            while importer.importer and os.path.normpath(importer.source.file or "") != path:
                importer, depth = importer.importer, depth + 1
            if os.path.normpath(importer.source.file or "") == path or depth > self.limits.nesting:
                raise self.source.error(f"{file} imports itself through this line", offset)
            try:
                source = Source(read_source(path), path)
            except GrammarError as error:
                raise error if error.line else self.source.error(f"{file} {error.reason}", offset) from None
            lexer = self.lexer if self.syntax == "lark" else LexerSpec()
            parse(other := Rules(source, self.limits, self.syntax, lexer=lexer, importer=self))
            self.modules[path] = other
            self.errors += other.all_errors(next(iter([*other.definitions, *other.imports]), None))
        return self.modules[path]

    def take(self, other: "Rules", name: Span, alias: Span) -> None:
        """Imports one name. A rule from a file that ignores text keeps that file's lexer to itself."""
        if not other.has(name.text):
            raise self.source.error(f"in {other.source.file}, {other.missing(name.text)}", name.offset)
        self.imports[alias.text] = Import(other.source.file, name, alias)
        if other.lexer is not self.lexer and other.lexer.has_layout() and not self.errors:
            rule = Rule(alias.text, other.root(name.text), Role.INLINE)
            self.lexer.foreign.add(rule)
        else:
            rule = other.rule(name.text)
            rule.name = alias.text
        self.by_name[alias.text] = rule

    def with_modules(self) -> list["Rules"]:
        """This file, and those that it imports at any depth."""
        found = [self]
        for rules in found:
            found += rules.modules.values()
        return found

    def error_at(self, reason: str, node: Node) -> GrammarError:
        """An error at the place of a rule or a terminal, which may lie in an imported file."""
        for rules in self.with_modules():
            if span := rules.terminals.get(node):
                return rules.source.error(reason, span.offset)
            for name, offsets in rules.definitions.items():
                if rules.by_name[name] is node or node in self.instances.get(rules.by_name[name], ()):
                    return rules.source.error(reason, offsets[0])
        return GrammarError(reason, file=self.source.file)

    def forget_uses_after(self, offset: int) -> None:
        self.uses = {
            name: kept for name, each in self.uses.items() if (kept := [at for at in each if at < offset])
        }

    def has_too_many_errors(self) -> bool:
        """Whether there are so many errors that more would not help."""
        return len(self.errors) >= _MAX_ERRORS

    def all_errors(self, start: str | None = None, *, filled: Iterable[str] = ()) -> list[GrammarError]:
        """The errors of syntax and of names, in the file's order. `filled` names need no definition."""
        if self.has_too_many_errors():
            return self.errors
        known, start = {*self.definitions, *self.imports, *filled}, start or self.default_start
        unknown = [(at, name) for name, each in self.uses.items() if name not in known for at in each]
        errors = [self.source.error(self.missing(name), at) for at, name in sorted(unknown)[:_MAX_ERRORS]]
        errors = sorted(self.errors + errors, key=lambda error: (error.line or 0, error.column or 0))
        if not (self.definitions or self.imports):
            return errors or [GrammarError("the grammar has no rules", file=self.source.file)]
        if start not in known and start not in self.uses and not self.errors:
            reason = self.missing(start, "; define it, or name another rule as the start")
            errors.append(self.source.error(reason, next(iter(self.definitions.values()), [0])[0]))
        return errors

    def root(self, start: str | None = None, *, filled: Iterable[str] = ()) -> Rule:
        """The grammar from a start rule on, with its lexer, if it has no errors."""
        rule = self.start_rule(start, filled=filled)
        if not self.has_lexer:
            return rule
        return Rule(rule.name, lexed(rule, self.lexer, self.error_at, self.limits), Role.INLINE)

    def start_rule(self, start: str | None = None, *, filled: Iterable[str] = ()) -> Rule:
        """The same as it was written, without the lexer."""
        _raise_first(self.all_errors(start, filled=filled))
        return self.rule(start or self.default_start)

    def raise_errors(self) -> None:
        """Raises for errors of syntax, but not for names that are not defined."""
        _raise_first(self.errors)

    def missing(self, name: str, advice: str = "") -> str:
        """The reason for an error about a name that no rule has."""
        from difflib import get_close_matches

        if self._advice_left < 0 or len(name) > _LONGEST_NAME:
            return f"no rule is named `{name[:_LONGEST_NAME]}`{advice}"
        self._advice_left -= (len(self.definitions) + len(self.comments)) * len(name)
        definition = re.compile(rf"^[^\S\n]*{re.escape(name)}\s*(::)?=", re.MULTILINE)
        for offset, comment in self.comments.items():
            if definition.search(comment):
                line = self.source.text.count("\n", 0, offset) + 1
                return f"no rule is named `{name}`, except inside the comment from line {line}: is it closed?"
        by_lower_case = {known.lower(): known for known in [*self.definitions, *self.imports]}
        if close := get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.7):
            advice = f"; did you mean `{by_lower_case[close[0]]}`?"
        return f"no rule is named `{name}`{advice}"


def _raise_first(errors: list[GrammarError]) -> None:
    if errors:
        for later in errors[1:]:
            errors[0].add_note(str(later))
        raise errors[0]
