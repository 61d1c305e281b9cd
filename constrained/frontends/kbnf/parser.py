"""Parses lexemes into rules. After an error it resumes at the next rule, so one run finds all errors."""

import re
from dataclasses import replace
from itertools import pairwise, takewhile

from constrained.errors import GrammarError
from constrained.frontends.kbnf.directives import DIRECTIVES, declare_terminals, import_rules
from constrained.frontends.kbnf.lexer import Lexeme, Quoted, lexemes, unquote
from constrained.frontends.kbnf.terminals import spelling, terminal
from constrained.frontends.rules import Bracket, Rules, Span
from constrained.frontends.source import CURLY_QUOTE, CURLY_QUOTES, UNCLOSED_QUOTE, check_size
from constrained.grammar.deadline import Deadline, check_deadline
from constrained.grammar.nodes import EMPTY, NOTHING, Choice, Node, Rule, choice, repeat

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_COUNTS = {"?": (0, 1), "*": (0, None), "+": (1, None), ")": (1, 1), "]": (0, 1), "}": (0, None)}
_DEFINES = ("::=", "=")
_POSTFIX = ("?", "*", "+", "counts")
_NEXT_RULE = re.compile(r"(?:\n|;)[ \t]*(?=\(\*|%[a-z]|[A-Za-z_][\w-]*\s*(?:[:=]|->))")
_RULE_I = re.compile(r"\bi\s*[:=(]")
_RUNS_INTO_A_RULE = re.compile(r";\s*\n|\n[^\S\n]*\w+\s*::=")


class KbnfParser:
    def __init__(self, rules: Rules) -> None:
        check_size(rules.source.text, rules.source.file or "a grammar", rules.limits)
        self.source = rules.source
        self.limits = rules.limits
        self.rules = rules
        self.quoted: dict[Node, Quoted] = {}
        """The string of each terminal, also of those in imported files."""
        self.names_i = bool(_RULE_I.search(self.source.text)) and _defines_i(self.source.text)
        """Whether a rule is named `i`. Then `"a"i` is two items, as it always was."""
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
                    if self.next.kind == "directive":
                        self.read_directive()
                    else:
                        self.read_rule()
                except GrammarError as error:
                    self.recover(error, known_errors)
            for name, alternatives in self.bodies.items():
                self.rules.rule(name).body = choice(alternatives)
            if self.rules.has_lexer:
                spellings = {
                    node: spelling(string, node, self.limits) for node, string in self.quoted.items()
                }
                self.rules.lexer.spellings |= spellings
        return self.rules

    def read_directive(self) -> None:
        directive, lexer = self.next, self.rules.lexer
        if directive.text not in DIRECTIVES:
            raise self.source.error(f"unknown directive; there are {', '.join(DIRECTIVES)}", directive.offset)
        self.advance()
        if directive.text == "%ignore":
            body = self.read_body(directive)
            ignored = body.parts if isinstance(body, Choice) else [body]
            self.rules.has_lexer = True
            lexer.ignored += ignored
            lexer.terminals = {each: 0 for each in ignored if isinstance(each, Rule)} | lexer.terminals
            return
        words = []
        while self.next.kind in ("name", "string", "number", ","):
            if directive.text == "%keywords" and self.next.text[0] in "\"'":
                self.read_string(self.advance())  # Like any string of the grammar, it is then a keyword.
            else:
                words.append(self.advance())
        if self.next.kind != ";":
            raise self.unexpected(f"a semicolon to end {directive.text}")
        words = [word for word in words if word.kind != ","]
        if directive.text != "%import":
            declare_terminals(self.rules, directive, words)
        elif self.rules.definitions or self.rules.uses:
            raise self.source.error("imports come before all rules and other directives", directive.offset)
        else:
            import_rules(self.rules, directive, words, self.parse_import)
        self.advance()

    def parse_import(self, other: Rules) -> None:
        parser = KbnfParser(other)
        parser.parse_all()
        if not other.lexer.has_layout():
            self.quoted |= parser.quoted
            self.rules.lexer.include(other.lexer)
            self.rules.has_lexer |= other.has_lexer

    def read_rule(self) -> None:
        if self.next.kind != "name":
            raise self.unexpected("the name of a rule")
        name = self.advance()
        if name.text in self.rules.imports:
            reason = f"`{name.text}` is imported; give this rule another name, or list the names to import"
            raise self.source.error(reason, name.offset)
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
        self.skip_leading_bar()
        while True:
            while self.next.kind in _CLOSERS:
                self.source.check_depth(len(brackets), self.next.offset, self.limits)
                brackets.append(Bracket(self.next.kind, self.advance().offset))
                self.skip_leading_bar()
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

    def skip_leading_bar(self) -> None:
        if self.next.kind == "|":
            self.advance()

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
        has_flag = self.next == ("name", "i", string.offset + len(string.text)) and not self.names_i
        span = Span(string.offset, string.text + self.advance().text if has_flag else string.text)
        try:
            quoted = unquote(string, self.source)
            if has_flag and quoted.form:
                raise self.source.error("only a plain string takes i; in a regex, write (?i)", string.offset)
            quoted = replace(quoted, form="i") if has_flag and quoted.value else quoted
            node = terminal(quoted, self.source, self.limits)
        except GrammarError as error:
            if self.rules.has_too_many_errors():
                raise
            self.rules.errors.append(error)
            return NOTHING
        node = self.rules.written(node, span)
        if node is not EMPTY:
            self.quoted[node] = quoted
        return node

    def with_postfix(self, node: Node) -> Node:
        if self.next.kind in _POSTFIX:
            node = repeat(node, *self.read_counts())
        if self.next.kind in _POSTFIX:
            raise self.source.error("a second ?, * or + needs brackets around the first", self.next.offset)
        return node

    def read_counts(self) -> tuple[int, int | None]:
        kind, text, offset = self.advance()
        if kind != "counts":
            return _COUNTS[kind]
        least, comma, most = (part.strip() for part in text[1:-1].partition(","))
        return self.source.counts(
            int(least or 0), int(most) if most else None if comma else int(least), offset
        )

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


def _defines_i(text: str) -> bool:
    readable = takewhile(lambda lexeme: lexeme.kind not in ("end", "error"), lexemes(text))
    code = (lexeme for lexeme in readable if lexeme.kind != "comment")
    return any(name.text == "i" and mark.kind in _DEFINES for name, mark in pairwise(code))
