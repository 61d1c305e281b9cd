"""GBNF text to rules. A rule ends with its line, unless a bracket is open or a `|` stands at the break."""

import re

from constrained.errors import GrammarError
from constrained.frontends.rules import Bracket, Rules, Span
from constrained.frontends.source import Scanner, Source, check_size
from constrained.grammar import charsets
from constrained.grammar.deadline import Deadline, check_deadline
from constrained.grammar.nodes import ANY_CHAR, EMPTY, Node, Text
from constrained.limits import DEFAULT_LIMITS, Limits

_BLANK = re.compile(r"(?:[^\S\r\n]|\ufeff)+|\#(?P<comment>[^\r\n]*)|(?P<newline>[\r\n])")
_NAME = re.compile(r"[A-Za-z0-9_-]+")
_HEAD = re.compile(r"[A-Za-z0-9_-]+[ \t]*::=")
_NEXT_RULE = re.compile(r"\n[ \t]*(?=[A-Za-z0-9_-]+[ \t]*:*=)")
_QUANTIFIER = re.compile(r"[?*+]|\{\s*([0-9]{1,20})\s*(?:(,)\s*([0-9]{1,20})?\s*)?\}")
_TOKEN = re.compile(r"!?<[^>\r\n]+>")
_SHORT_COUNTS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
_HEX_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8}))")
_ESCAPES = dict(zip('ntr\\"[]-', '\n\t\r\\"[]-', strict=True))
_CAUSES = {
    r"[“”„‘’«»]": 'this is a curly quote; use a straight one, "',
    "'": "GBNF's strings take double quotes",
    ";": "GBNF has no semicolons; if this file is KBNF, its name must end in .kbnf",
    r"\(\*|/[/*]": "GBNF's comments begin with #; if this file is KBNF, its name must end in .kbnf",
    r"!?<": 'a token is written <think> or <[1000]>; for plain text, write "<think>"',
    r"\{": "expected a count after an item, such as {2}, {2,} or {2,5}",
    r"[?*+]": "there is nothing to repeat",
    r"\)": "this bracket closes nothing",
}


class GbnfParser(Scanner):
    def __init__(self, source: Source, limits: Limits) -> None:
        check_size(source.text, source.file or "a grammar", limits)
        super().__init__(source.text)
        self.source = source
        self.limits = limits
        self.rules = Rules(source, limits, "gbnf")

    def parse_all(self) -> Rules:
        with Deadline(self.limits.compile_seconds):
            while self.skip_blanks(across_lines=True) and not self.rules.has_too_many_errors():
                start = self.at
                try:
                    self.read_rule()
                except GrammarError as error:
                    self.rules.errors.append(error)
                    found = _NEXT_RULE.search(self.text, max(start, self.text.rfind("\n", 0, self.at)))
                    self.at = found.end() if found else len(self.text)
        return self.rules

    def read_rule(self) -> None:
        name = self.take(_NAME)
        if not name:
            raise self.unexpected("the name of a rule; to go on with the rule above, put it in brackets")
        rule = self.rules.define(name[0], name.start())
        self.skip_blanks(across_lines=False)
        if not self.accept("::="):
            hint = "; to go on with the rule above, put it in brackets" * (len(self.rules.definitions) > 1)
            raise self.source.error(f"expected ::= after {name[0]}{hint}", self.at)
        rule.body = self.read_body()  # As in llama.cpp, a later definition replaces an earlier one.

    def read_body(self) -> Node:
        brackets = [Bracket("::=", self.at)]
        while True:
            check_deadline()
            bracket, before = brackets[-1], self.at
            char = self.skip_blanks(across_lines=True)
            on_new_line = "\n" in self.text[before : self.at] or "\r" in self.text[before : self.at]
            may_go_on = len(brackets) > 1 or char == "|" or not bracket.items
            if not char or (on_new_line and (not may_go_on or _HEAD.match(self.text, self.at))):
                if len(brackets) > 1:
                    raise self.source.error("this bracket is never closed", bracket.offset)
                return bracket.body()
            if self.accept("|"):
                bracket.next_alternative()
            elif not self.text.startswith("(*", self.at) and self.accept("("):
                self.source.check_depth(len(brackets), self.at, self.limits)
                brackets.append(Bracket("(", self.at - 1))
            elif len(brackets) > 1 and self.accept(")"):
                brackets[-2].items.append(bracket.body())
                brackets.pop()
            elif bracket.items and (quantifier := self.take(_QUANTIFIER)):
                bracket.items[-1] = self.rules.repeated(bracket.items[-1], *self.counts(quantifier))
            else:
                bracket.items.append(self.read_symbol())

    def read_symbol(self) -> Node:
        start = self.at
        if _HEAD.match(self.text, start):
            raise self.source.error("each rule begins on a line of its own", start)
        if name := self.take(_NAME):
            return self.rules.use(name[0], start)
        if token := self.take(_TOKEN):
            return self.rules.token(Span(start, token[0]))
        node: Node
        if self.accept('"'):
            node = self.read_string(start)
        elif self.accept("["):
            node = self.read_class(start)
        elif self.accept("."):
            node = ANY_CHAR
        else:
            raise self.unexpected("a name, a string, a class or a bracket")
        return self.rules.written(node, Span(start, self.text[start : self.at]))

    def read_string(self, start: int) -> Node:
        chars = []
        while not self.accept('"'):
            offset, code = self.at, self.read_character(start)
            if code in charsets.SURROGATES:
                raise self.source.error(r"this is not a character; above \uFFFF, write \U0001F41F", offset)
            chars.append(chr(code))
        return Text("".join(chars)) if chars else EMPTY

    def read_class(self, start: int) -> Node:
        negated, members = self.accept("^"), []
        while not self.accept("]"):
            offset = self.at
            first = last = self.read_character(start)
            if not self.text.startswith("-]", self.at) and self.accept("-"):
                last = self.read_character(start)
            if last < first:
                raise self.source.error("this range runs backwards", offset)
            members.append((first, last))
        ranges = charsets.normalize(members)
        return charsets.to_node(charsets.negate(ranges) if negated else ranges)

    def read_character(self, opener: int) -> int:
        start = self.at
        if start == len(self.text) or _NEXT_RULE.match(self.text, start):
            what = "quote" if self.text[opener] == '"' else "bracket"
            curly = "; a curly quote does not close it" * bool(re.search("[“”]", self.text[opener:start]))
            raise self.source.error(f"this {what} is never closed{curly}", opener)
        if escape := self.take(_HEX_ESCAPE):
            if (code := int(escape[escape.lastindex or 0], 16)) > charsets.LAST_CODE_POINT:
                raise self.source.error("this code point is above U+10FFFF", start)
            return code
        if not self.accept("\\"):
            self.at += 1
            return ord(self.text[start])
        letter = self.text[self.at : self.at + 1]
        if letter not in _ESCAPES:
            reason = (
                rf"unknown escape \{letter.strip()}; there are \n \t \r \\ \" \[ \] \- \xHH \uHHHH \UHHHHHHHH"
            )
            raise self.source.error(reason, start)
        self.at += 1
        return ord(_ESCAPES[letter])

    def counts(self, quantifier: re.Match[str]) -> tuple[int, int | None]:
        if quantifier[0] in _SHORT_COUNTS:
            return _SHORT_COUNTS[quantifier[0]]
        least = int(quantifier[1])
        most = int(quantifier[3]) if quantifier[3] else None if quantifier[2] else least
        return self.source.counts(least, most, quantifier.start())

    def skip_blanks(self, *, across_lines: bool) -> str:
        """Returns the next character, or none at the end."""
        while (blank := _BLANK.match(self.text, self.at)) and (across_lines or not blank["newline"]):
            if blank["comment"] is not None:
                self.rules.comments[self.at + 1] = blank["comment"]
            self.at = blank.end()
        return self.text[self.at : self.at + 1]

    def unexpected(self, wanted: str) -> GrammarError:
        causes = (cause for start, cause in _CAUSES.items() if re.compile(start).match(self.text, self.at))
        return self.source.error(next(causes, f"expected {wanted}"), self.at)


def gbnf_rules(text: str, *, file: str | None = None, limits: Limits = DEFAULT_LIMITS) -> Rules:
    """The rules, with any errors listed in them; `root()` raises those, or gives the grammar."""
    return GbnfParser(Source(text.removeprefix("\ufeff"), file), limits).parse_all()
