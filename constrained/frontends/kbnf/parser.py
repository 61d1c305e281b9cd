"""Lexemes to rules. A name's `Rule` is made when first met, and gets its body at the end."""

from dataclasses import dataclass, field

from constrained.errors import GrammarError, LimitError
from constrained.frontends.kbnf.lexer import Lexeme, Source, lexemes, unquote
from constrained.frontends.kbnf.terminals import terminal
from constrained.grammar.nodes import NOTHING, Node, Rule, choice, repeat, sequence
from constrained.limits import Limits

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_COUNTS = {"?": (0, 1), "*": (0, None), "+": (1, None), ")": (1, 1), "]": (0, 1), "}": (0, None)}
_DEFINES = ("::=", "=")
_POSTFIX = ("?", "*", "+")


@dataclass
class Rules:
    """A grammar's rules by name, with the offsets of their definitions and uses."""

    by_name: dict[str, Rule] = field(default_factory=dict)
    definitions: dict[str, list[int]] = field(default_factory=dict)
    uses: dict[str, list[int]] = field(default_factory=dict)


@dataclass
class _Bracket:
    """An open bracket, or the `::=` of the rule itself."""

    opener: Lexeme
    alternatives: list[Node] = field(default_factory=list)
    items: list[Node] = field(default_factory=list)

    def body(self) -> Node:
        return choice([*self.alternatives, sequence(*self.items)])


class Parser:
    def __init__(self, source: Source, limits: Limits) -> None:
        self.source = source
        self.limits = limits
        self.rules = Rules()
        self.lexemes = lexemes(source)
        self.next = self.previous = next(self.lexemes)

    def parse(self) -> Rules:
        """Every rule that is defined or used; one that is only used matches nothing."""
        bodies: dict[str, list[Node]] = {}
        while self.next.kind != "end":
            if self.next.kind != "name":
                raise self.unexpected("the name of a rule")
            name = self.advance()
            if self.next.kind not in _DEFINES:
                raise self.unexpected(f"::= after {name.text}")
            self.rules.definitions.setdefault(name.text, []).append(name.offset)
            bodies.setdefault(name.text, []).append(self.read_body(self.advance()))
        for defined, alternatives in bodies.items():
            self.rule(defined).body = choice(alternatives)
        return self.rules

    def read_body(self, defines: Lexeme) -> Node:
        brackets = [_Bracket(defines)]
        while True:
            while self.next.kind in _CLOSERS:
                if len(brackets) > self.limits.nesting:
                    place = self.source.place(self.next.offset)
                    raise LimitError(
                        f"{place}: brackets nest over {self.limits.nesting} deep", limit="nesting"
                    )
                brackets.append(_Bracket(self.advance()))
            brackets[-1].items.append(self.with_postfix(self.read_symbol(brackets)))
            while self.next.kind == _CLOSERS.get(brackets[-1].opener.kind):
                group = repeat(brackets.pop().body(), *_COUNTS[self.advance().kind])
                brackets[-1].items.append(self.with_postfix(group))
            if self.next.kind == "|":
                brackets[-1].alternatives.append(sequence(*brackets[-1].items))
                brackets[-1].items = []
            if self.next.kind in ("|", ","):
                self.advance()
            elif self.next.kind == ";" and len(brackets) == 1:
                self.advance()
                return brackets[0].body()
            elif self.next.kind in (";", "end"):
                raise self.unfinished(brackets, self.previous)
            elif self.next.kind in _CLOSERS.values():
                raise self.unexpected(_CLOSERS.get(brackets[-1].opener.kind, ";"))

    def read_symbol(self, brackets: list[_Bracket]) -> Node:
        if self.next.kind == "string":
            return terminal(unquote(self.advance(), self.source), self.source, self.limits)
        if self.next.kind != "name":
            raise self.unexpected('a name, a string or a bracket (nothing is written "")')
        last, name = self.previous, self.advance()
        if self.next.kind in _DEFINES:
            raise self.unfinished(brackets, last)
        self.rules.uses.setdefault(name.text, []).append(name.offset)
        return self.rule(name.text)

    def with_postfix(self, node: Node) -> Node:
        if self.next.kind in _POSTFIX:
            node = repeat(node, *_COUNTS[self.advance().kind])
        if self.next.kind in _POSTFIX:
            raise self.source.error("a second ?, * or + needs brackets around the first", self.next.offset)
        return node

    def rule(self, name: str) -> Rule:
        return self.rules.by_name.setdefault(name, Rule(name, NOTHING))

    def advance(self) -> Lexeme:
        self.previous, self.next = self.next, next(self.lexemes)
        return self.previous

    def unexpected(self, wanted: str) -> GrammarError:
        found = "the end" if self.next.kind == "end" else self.next.text[:40].partition("\n")[0]
        return self.source.error(f"expected {wanted}, but found {found}", self.next.offset)

    def unfinished(self, brackets: list[_Bracket], last: Lexeme) -> GrammarError:
        if len(brackets) > 1:
            return self.source.error("this bracket is never closed", brackets[-1].opener.offset)
        return self.source.error("a semicolon must end the rule", last.offset + len(last.text))
