"""Parses lexemes into rules. After an error it resumes at the next rule, so one run finds all errors."""

import re

from constrained.errors import GrammarError
from constrained.frontends.kbnf.lexer import (
    CURLY_QUOTE,
    CURLY_QUOTES,
    UNCLOSED_QUOTE,
    Lexeme,
    lexemes,
    unquote,
)
from constrained.frontends.kbnf.terminals import terminal
from constrained.frontends.rules import Bracket, Rules, Span
from constrained.frontends.source import Source, check_size
from constrained.grammar.deadline import Deadline, check_deadline
from constrained.grammar.nodes import NOTHING, Node, choice, repeat
from constrained.limits import Limits

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_COUNTS = {"?": (0, 1), "*": (0, None), "+": (1, None), ")": (1, 1), "]": (0, 1), "}": (0, None)}
_DEFINES = ("::=", "=")
_POSTFIX = ("?", "*", "+")
_NEXT_RULE = re.compile(r"(?:\n|;)[ \t]*(?=\(\*|[A-Za-z_][\w-]*\s*(?:[:=]|->))")
_RUNS_INTO_A_RULE = re.compile(r";\s*\n|\n[^\S\n]*\w+\s*::=")


class KbnfParser:
    def __init__(self, source: Source, limits: Limits) -> None:
        check_size(source.text, source.file or "a grammar", limits)
        self.source = source
        self.limits = limits
        self.rules = Rules(source)
        self.bodies: dict[str, list[Node]] = {}
        self.strings: list[Lexeme] = []  # Those of the rule at hand.
        self.previous = self.next = Lexeme(";", "", 0)
        self.restart(0)

    def parse(self) -> Rules:
        """Every rule that is defined or used; one that is only used matches nothing."""
        self.parse_all().raise_errors()
        return self.rules

    def parse_all(self) -> Rules:
        """Like `parse`, but errors are only listed."""
        with Deadline(self.limits.compile_seconds):
            while self.next.kind != "end" and not self.rules.has_too_many_errors():
                self.strings = []
                known_errors = len(self.rules.errors)
                try:
                    self.read_rule()
                except GrammarError as error:
                    self.recover(error, known_errors)
        for name, alternatives in self.bodies.items():
            self.rules.rule(name).body = choice(alternatives)
        return self.rules

    def read_rule(self) -> None:
        if self.next.kind != "name":
            raise self.unexpected("the name of a rule")
        name = self.advance()
        self.rules.define(name.text, name.offset)
        if self.next.kind not in _DEFINES:
            raise self.unexpected(f"::= after {name.text}")
        self.bodies.setdefault(name.text, []).append(self.read_body(self.advance()))

    def recover(self, error: GrammarError, known_errors: int) -> None:
        """Lists the error, or the unclosed quote behind it, and moves on to the next rule."""
        unclosed = next((string for string in self.strings if _RUNS_INTO_A_RULE.search(string.text)), None)
        if unclosed:
            del self.rules.errors[known_errors:]
            self.rules.forget_uses_after(unclosed.offset)
        elif self.next.text == UNCLOSED_QUOTE:
            unclosed = self.next
        elif self.next.kind == "error" and self.previous.offset + len(self.previous.text) == self.next.offset:
            self.rules.forget_uses_after(self.previous.offset)  # The `a` of `[a-z]` is not a name.
        at = unclosed.offset if unclosed else self.next.offset
        if unclosed:
            curly = re.compile(rf".*?({CURLY_QUOTES})").match(self.source.text, at)
            reason, offset = (CURLY_QUOTE, curly.start(1)) if curly else (UNCLOSED_QUOTE, at)
            error = self.source.error(reason, offset)
        self.rules.errors.append(error)
        if not unclosed and self.previous.kind == "name" and self.next.kind in _DEFINES:
            self.restart(self.previous.offset)
        else:
            found = _NEXT_RULE.search(self.source.text, at)
            self.restart(found.end() if found else len(self.source.text))

    def read_body(self, defines: Lexeme) -> Node:
        brackets = [Bracket(defines.kind, defines.offset)]
        while True:
            while self.next.kind in _CLOSERS:
                self.source.check_depth(len(brackets), self.next.offset, self.limits)
                brackets.append(Bracket(self.next.kind, self.advance().offset))
            brackets[-1].items.append(self.with_postfix(self.read_symbol(brackets)))
            while self.next.kind == _CLOSERS.get(brackets[-1].mark):
                group = repeat(brackets.pop().body(), *_COUNTS[self.advance().kind])
                brackets[-1].items.append(self.with_postfix(group))
            if self.next.kind == "|":
                brackets[-1].next_alternative()
            if self.next.kind in ("|", ","):
                self.advance()
            elif self.next.kind == ";" and len(brackets) == 1:
                self.advance()
                return brackets[0].body()
            elif self.next.kind in (";", "end"):
                raise self.unfinished(brackets, self.previous)
            elif self.next.kind in _CLOSERS.values():
                raise self.unexpected(_CLOSERS.get(brackets[-1].mark, ";"))

    def read_symbol(self, brackets: list[Bracket]) -> Node:
        if self.next.kind == "string":
            return self.read_string(self.advance())
        if self.next.kind != "name":
            raise self.unexpected('a name, a string or a bracket (nothing is written "")')
        last, name = self.previous, self.advance()
        if self.next.kind in _DEFINES:
            raise self.unfinished(brackets, last)
        return self.rules.use(name.text, name.offset)

    def read_string(self, string: Lexeme) -> Node:
        self.strings.append(string)
        try:
            node = terminal(unquote(string, self.source), self.source, self.limits)
        except GrammarError as error:
            if self.rules.has_too_many_errors():
                raise
            self.rules.errors.append(error)
            return NOTHING
        return self.rules.written(node, Span(string.offset, string.text))

    def with_postfix(self, node: Node) -> Node:
        if self.next.kind in _POSTFIX:
            node = repeat(node, *_COUNTS[self.advance().kind])
        if self.next.kind in _POSTFIX:
            raise self.source.error("a second ?, * or + needs brackets around the first", self.next.offset)
        return node

    def restart(self, offset: int) -> None:
        self.lexemes, self.next = lexemes(self.source.text, offset), Lexeme(";", "", offset)
        self.advance()

    def advance(self) -> Lexeme:
        check_deadline()
        self.previous, self.next = self.next, next(self.lexemes)
        while self.next.kind == "comment":
            self.rules.comments[self.next.offset + 2] = self.next.text[2:-2]
            self.next = next(self.lexemes)
        return self.previous

    def unexpected(self, wanted: str) -> GrammarError:
        if self.next.kind == "error":
            return self.source.error(self.next.text, self.next.offset)
        found = "the end" if self.next.kind == "end" else self.next.text[:40].partition("\n")[0]
        return self.source.error(f"expected {wanted}, but found {found}", self.next.offset)

    def unfinished(self, brackets: list[Bracket], last: Lexeme) -> GrammarError:
        if len(brackets) > 1:
            return self.source.error("this bracket is never closed", brackets[-1].offset)
        return self.source.error("a semicolon must end the rule", last.offset + len(last.text))
