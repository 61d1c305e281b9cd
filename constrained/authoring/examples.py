"""Read and run the `accept:` and `reject:` examples in a grammar's comments."""

import json
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from constrained.authoring.document import FormatDocument
from constrained.authoring.expectations import abridged
from constrained.authoring.matching import Matcher
from constrained.authoring.trees import BranchReader
from constrained.errors import GrammarError
from constrained.frontends.kbnf.lexer import Lexeme, unquote
from constrained.frontends.rules import Rules
from constrained.grammar.nodes import Text, choice, sequence
from constrained.printer.quoting import quoted

_HEAD = re.compile(r"^[ \t]*(accept|reject)(?:[ \t]+([\w-]+))?[ \t]*:[ \t]*", re.MULTILINE | re.IGNORECASE)
_STRING = re.compile(r"""("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')[ \t]*,?[ \t]*""")
_MALFORMED = (
    r"""expected an example in straight quotes, as in accept: "text"; inside one, *) is written \x2a)"""
)
_MOST_EXPLAINED = 3
"""To name the symbols that a rule expected, it is compiled anew. Further rules list characters."""


class Example(NamedTuple):
    accepted: bool
    rule: str | None
    text: str
    offset: int


@dataclass
class Report:
    count: int
    failures: list[GrammarError] = field(default_factory=list)
    unreached: list[str] = field(default_factory=list)
    """The rules that no accepted example uses."""


def read_examples(rules: Rules) -> tuple[list[Example], list[GrammarError]]:
    """The examples, and an error for each malformed one."""
    examples: list[Example] = []
    errors: list[GrammarError] = []
    for offset, comment in rules.comments.items():
        for head in _HEAD.finditer(comment):
            try:
                examples += _line(rules, head, offset)
            except GrammarError as error:
                errors.append(error)
    return examples, errors


def named_rules(rules: Rules) -> list[tuple[str, int]]:
    """The names in heads such as `accept number:`, with their offsets."""
    heads = ((head, offset) for offset, text in rules.comments.items() for head in _HEAD.finditer(text))
    return [(head[2], offset + head.start(2)) for head, offset in heads if head[2]]


def _line(rules: Rules, head: re.Match[str], offset: int) -> list[Example]:
    if head[2] and not rules.has(head[2]):
        raise rules.source.error(rules.missing(head[2]), offset + head.start(2))
    examples, at = [], head.end()
    while string := _STRING.match(head.string, at):
        text = unquote(Lexeme("string", string[1], offset + at), rules.source).value
        examples.append(Example(head[1].lower() == "accept", head[2], text, offset + at))
        at = string.end()
    if not examples or head.string[at : at + 1] not in ("", "\n"):
        raise rules.source.error(_MALFORMED, offset + at)
    return examples


def run_examples(rules: Rules, start: str | None) -> Report:
    default = rules.start_rule(start).name
    examples, errors = read_examples(rules)
    report = Report(len(examples) + len(errors), errors)
    tested = _TestedRules(rules, [example.rule or start for example in examples])
    reached = {rule.name for rule in rules.lexer.layout_rules()}
    for accepted, rule, text, offset in examples:
        name, shown, reason = rule or start, abridged(quoted(text)), ""
        if not tested.matches(name, text):
            reason = f"{shown} should be accepted; {tested.why_not(name, text)}" if accepted else ""
        elif accepted:
            reached |= tested.rules_used(name, text)
        else:
            reason = f"{shown} should be rejected, but `{rule or default}` matches it"
        if reason:
            report.failures.append(rules.source.error(reason, offset))
    report.unreached = [name for name in rules.definitions if name not in reached]
    return report


class _TestedRules:
    """One grammar for many start rules, since each may reach all the others: `"0:" first | "1:" second`."""

    def __init__(self, rules: Rules, names: list[str | None]) -> None:
        self._rules = rules
        self._roots = {name: rules.root(name) for name in dict.fromkeys(names)}
        self._tags = {name: f"{number}:" for number, name in enumerate(self._roots)}
        tagged = [sequence(Text(self._tags[name]), root) for name, root in self._roots.items()]
        self._grammar = choice([*tagged, Text("none")])  # So that it matches something.
        self._matcher = Matcher(self._grammar)
        self._explainers: dict[str | None, Matcher] = {}

    def matches(self, name: str | None, text: str) -> bool:
        return self._matcher.matches(self._tags[name] + text)

    def rules_used(self, name: str | None, text: str) -> set[str]:
        return self._reader.rules_used(self._tags[name] + text)

    def why_not(self, name: str | None, text: str) -> str:
        if not self._matcher.can_begin(self._tags[name]):
            return "nothing matches"
        if name not in self._explainers and len(self._explainers) < _MOST_EXPLAINED:
            self._explainers[name] = Matcher(self._roots[name], self._rules)
        tag = "" if name in self._explainers else self._tags[name]
        mismatch = self._explainers.get(name, self._matcher).mismatch(tag + text)
        assert mismatch
        return f"at character {mismatch.offset - len(tag) + 1}, {mismatch.reason}"

    @cached_property
    def _reader(self) -> BranchReader:
        return BranchReader(self._grammar)


def run_schema_examples(document: FormatDocument) -> Report:
    """A schema's own `examples`, each of which should be accepted with its keys in any order."""
    options = document.schema_options | {"key_order": "any", "whitespace": "spaced"}
    matcher = Matcher(replace(document, schema_options=options).root)
    schema = document.schema
    examples = schema.get("examples", []) if isinstance(schema, dict) else []
    report = Report(len(examples))
    for index, example in enumerate(examples):
        text = json.dumps(example, ensure_ascii=False, default=float)
        text = text.encode(errors="backslashreplace").decode()  # A lone surrogate stays an escape.
        if mismatch := matcher.mismatch(text):
            reason = (
                f"{abridged(text)} should be accepted; at character {mismatch.offset + 1}, {mismatch.reason}"
            )
            report.failures.append(GrammarError(reason, file=f"{document.path}#/examples/{index}"))
    return report
