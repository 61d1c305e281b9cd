"""Reads one statement's lexemes: names, marks, and the body of a rule or a terminal."""

import json
from collections.abc import Callable, Mapping

from constrained.errors import GrammarError, SchemaError
from constrained.frontends.lark.lexer import Lexeme
from constrained.frontends.lark.terminals import range_spelling, regex_spelling, string_spelling
from constrained.frontends.rules import Rules, Span
from constrained.grammar.deadline import check_deadline
from constrained.grammar.nodes import (
    EMPTY,
    Complement,
    Intersection,
    Node,
    Role,
    Rule,
    Sequence,
    Terminal,
    Text,
    choice,
    optional,
    sequence,
)

_COUNTS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
_BEGINS_AN_ATOM = {"name", "string", "regex", "(", "[", "~", "json", "token"}
_ENDS_A_SEQUENCE = {"end", "|", ")", "]", "->", "&"}


def is_terminal(name: str) -> bool:
    return name.isupper()


class Statement:
    """`instance` makes the rule for a template's name and its arguments."""

    def __init__(
        self, lexemes: list[Lexeme], rules: Rules, instance: Callable[[Lexeme, Node, list[Node]], Node]
    ) -> None:
        self.lexemes = lexemes
        self.at = 0
        self._rules = rules
        self._source = rules.source
        self._instance = instance

    def peek(self, ahead: int = 0) -> Lexeme:
        return self.lexemes[self.at + ahead]

    def accept(self, kind: str) -> Lexeme | None:
        lexeme = self.lexemes[self.at]
        if lexeme.kind != kind:
            return None
        self.at += 1
        return lexeme

    def expect(self, kind: str, wanted: str = "") -> Lexeme:
        if lexeme := self.accept(kind):
            return lexeme
        raise self.unexpected(wanted or kind)

    def names(self, closer: str) -> list[Lexeme]:
        """Those up to a closing bracket, with commas between."""
        names = [self.expect("name", "a name")]
        while self.accept(","):
            names.append(self.expect("name", "a name"))
        self.expect(closer, f"a comma or {closer}")
        return names

    def unexpected(self, wanted: str) -> GrammarError:
        kind, text, offset = self.peek()
        if kind == "error":
            return self._source.error(text, offset)
        found = "the line ends" if kind == "end" else f"found {text[:40].splitlines()[0]}"
        return self._source.error(f"expected {wanted}, but {found}", offset)

    def body(self, *, in_terminal: bool, arguments: Mapping[str, Node] | None = None) -> Node:
        """The rest of the statement."""
        check_deadline()
        self._in_terminal, self._arguments = in_terminal, arguments or {}
        body = self._alternatives(0)
        if self.peek().kind in (")", "]"):
            raise self._source.error("this bracket closes nothing", self.peek().offset)
        self.expect("end", "the end of the line")
        return body

    def _alternatives(self, depth: int) -> Node:
        alternatives = []
        while True:
            node = self._sequence(depth)
            alternatives.append(self._with_suffix(node, depth) if self.peek().kind in ("&", "->") else node)
            if not self.accept("|"):
                return choice(alternatives)

    def _with_suffix(self, node: Node, depth: int) -> Node:
        while mark := self.accept("&"):
            self._require_terminal(mark)
            node = Intersection((node, self._sequence(depth)))
        if mark := self.accept("->"):
            if self._in_terminal:
                raise self._source.error("only the alternatives of a rule can have an alias", mark.offset)
            node = Sequence((node,))
            self._rules.lexer.aliases[node] = self.expect("name", "a name after ->").text
        return node

    def _sequence(self, depth: int) -> Node:
        items, lexemes = [], self.lexemes
        while lexemes[self.at].kind not in _ENDS_A_SEQUENCE:
            node = self._atom(depth)
            kind = lexemes[self.at].kind
            if kind in _COUNTS:
                self.at += 1
                node = self._rules.repeated(node, *_COUNTS[kind])
            elif kind == "{" or (kind == "~" and self.peek(1).kind == "number"):
                node = self._rules.repeated(node, *self._counts())
            items.append(node)
        return sequence(*items)

    def _counts(self) -> tuple[int, int | None]:
        offset = self.peek().offset
        if self.accept("~"):
            least = most = self.accept("number")
            if self.accept(".."):
                most = self.expect("number", "the most count, as in ~2..5")
        else:
            self.expect("{")
            least = most = self.accept("number")
            if self.accept(","):
                most = self.accept("number")
            elif not least:
                raise self.unexpected("a count, as in {2,5}")
            self.expect("}")
        return self._source.counts(int(least.text) if least else 0, most and int(most.text), offset)

    def _atom(self, depth: int) -> Node:
        lexeme = self.lexemes[self.at]
        kind = lexeme.kind
        if kind not in _BEGINS_AN_ATOM:
            raise self._no_atom()
        self.at += 1
        if kind == "name":
            return self._name(lexeme, depth)
        if kind in ("string", "regex"):
            return self._terminal(lexeme)
        if kind in ("json", "token"):
            if self._in_terminal:
                reason = (
                    f"{'%json' if kind == 'json' else 'a token'} can stand only in a rule, not in a terminal"
                )
                raise self._source.error(reason, lexeme.offset)
            span = Span(lexeme.offset, lexeme.text)
            return self._json(span) if kind == "json" else self._rules.token(span)
        self._source.check_depth(depth + 1, lexeme.offset, self._rules.limits)
        if kind == "~":
            self._require_terminal(lexeme)
            return Complement(self._atom(depth + 1))
        inner = self._alternatives(depth + 1)
        if self.peek().kind == "end":
            raise self._source.error("this bracket is never closed on its line", lexeme.offset)
        self.expect(")" if kind == "(" else "]")
        return inner if kind == "(" else optional(inner)

    def _no_atom(self) -> GrammarError:
        kind, text, offset = self.peek()
        if kind == "directive":
            return self._source.error(f"{text} is not supported here; there is %json {{...}}", offset)
        if kind in _COUNTS and self.peek(-1).kind in _COUNTS:
            return self._source.error("a second ?, * or + needs brackets around the first", offset)
        return self.unexpected("a name, a string, a regex or a bracket")

    def _require_terminal(self, mark: Lexeme) -> None:
        if not self._in_terminal:
            raise self._source.error(f"this {mark.text} can stand only in a terminal", mark.offset)

    def _name(self, name: Lexeme, depth: int) -> Node:
        if self._in_terminal and not is_terminal(name.text):
            reason = f"a terminal can't use the rule `{name.text}`; the names of terminals are in capitals"
            raise self._source.error(reason, name.offset)
        node = self._arguments.get(name.text) or self._rules.use(name.text, name.offset)
        arguments: list[Node] = []
        if self.lexemes[self.at].kind == "{" and self.peek(1).kind not in ("number", ","):
            self._source.check_depth(depth + 1, name.offset, self._rules.limits)
            while self.accept(",") or (not arguments and self.accept("{")):
                arguments.append(self._atom(depth + 1))
            self.expect("}", "a comma or }")
        elif depth and self.lexemes[self.at].kind in (",", "}"):
            return node  # It may be a template that is passed to another.
        return self._instance(name, node, arguments)

    def _terminal(self, lexeme: Lexeme) -> Node:
        rules, span = self._rules, Span(lexeme.offset, lexeme.text)
        if lexeme.kind == "regex":
            check_deadline()
            spelling = regex_spelling(lexeme, self._source, rules.limits, rules.lexer.lazy)
        elif self.accept(".."):
            last = self.expect("string", "the range's last character")
            spelling = range_spelling(lexeme, last, self._source)
            span = Span(lexeme.offset, self._source.text[lexeme.offset : last.offset + len(last.text)])
        else:
            spelling = string_spelling(lexeme, self._source)
            if not spelling.literal:
                return EMPTY
        is_plain = spelling.literal and isinstance(spelling.regex, Text)
        node = spelling.regex if is_plain else Terminal(spelling.regex)
        rules.terminals[node], rules.lexer.spellings[node] = span, spelling
        return node

    def _json(self, span: Span) -> Node:
        from constrained.frontends.json_schema import compile_schema

        schema = json.loads(span.text.removeprefix("%json"))
        options = schema.get("x-guidance")
        is_compact = isinstance(options, dict) and options.get("whitespace_flexible") is False
        try:
            body = compile_schema(
                schema, whitespace="compact" if is_compact else "flexible", limits=self._rules.limits
            )
        except SchemaError as error:
            raise self._source.error(f"in this schema, at {error}", span.offset) from None
        rule = Rule("json", body, Role.LEAF)
        self._rules.terminals[rule] = span
        self._rules.lexer.foreign.add(rule)
        return rule
