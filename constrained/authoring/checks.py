"""A grammar's errors, and warnings about useless rules and loops that a model might never leave."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from random import Random
from typing import Literal

from constrained.authoring.document import FormatDocument
from constrained.authoring.examples import read_examples
from constrained.authoring.findings import Finding
from constrained.authoring.sampling import SentenceSampler
from constrained.authoring.walks import is_blank
from constrained.engines import State
from constrained.errors import ConstrainedError, GrammarError, LimitError, SchemaError
from constrained.frontends.rules import Rules
from constrained.grammar import charsets
from constrained.grammar.costs import least_costs, parser_children
from constrained.grammar.loops import body_with_loops
from constrained.grammar.nodes import (
    NOTHING,
    Chars,
    Choice,
    Complement,
    Node,
    Repeat,
    Rule,
    Sequence,
    Terminal,
    Text,
)
from constrained.grammar.queries import is_empty
from constrained.grammar.walk import children, has_assertions, own_nodes, reachable

_ALLOW = re.compile(r"^[ \t]*allow:[ \t]*([\w, -]+)", re.MULTILINE)
_INVISIBLE = re.compile(r"[\u00a0\u00ad\u200b\u202f\u2060\ufeff]")
_BACKSPACE = re.compile(r"(?:[^\\]|\\[^b])*+\\b")
_OUTWARD = re.compile(r"^\\b|(?<!\\)(?:\\\\)*\\b\Z|\(\?[=!][^()]*\)\Z")
_ENDING_STEPS = [*[30] * 20, 300]  # Bytes added to each sample. Ambiguity makes long ones costly.


def check(document: FormatDocument) -> list[Finding]:
    """The findings, in file order. A file with errors gets no warnings, which might be false."""
    try:
        if document.is_schema:
            from constrained.authoring.schema_checks import check_schema  # Grammars need none of its imports.

            findings = check_schema(document)
        else:
            errors = document.rules.all_errors(document.start) + read_examples(document.rules)[1]
            findings = [Finding("error", "invalid", error) for error in errors]
            findings = findings or _Linter(document.rules, document.start).findings()
    except ConstrainedError as error:
        return [Finding("error", "invalid", _placed(error, document))]
    return sorted(findings, key=lambda finding: (finding.error.line or 0, finding.error.column or 0))


def _placed(error: ConstrainedError, document: FormatDocument) -> GrammarError:
    if isinstance(error, GrammarError) and error.file:
        return error
    reason = error.reason if isinstance(error, GrammarError | LimitError | SchemaError) else str(error)
    return GrammarError(reason, file=str(document.path))


class _Linter:
    def __init__(self, rules: Rules, start: str | None) -> None:
        self.rules = rules
        self.root = rules.start_rule(start)
        self.grammar = rules.root(start)
        self.layout = rules.lexer.layout_rules()
        self.used = {node.name for node in [*reachable(self.root), *self.layout] if isinstance(node, Rule)}
        for template in rules.instances:
            self.used |= {node.name for node in own_nodes(template) if isinstance(node, Rule)}
        markers = rules.lexer.indentation[1:] if rules.lexer.indentation else ()
        everything = Repeat(Choice(tuple(rules.by_name.values())), 0, None)
        self.productive = least_costs(everything, self.cost_of_leaf, dict.fromkeys(markers, 0))

    def cost_of_leaf(self, leaf: Node) -> int | None:
        spelling = self.rules.lexer.spellings.get(leaf)
        if self.rules.has_lexer and not (spelling and not has_assertions(spelling.regex)):
            return 1  # It may depend on the text around it.
        return None if is_empty(leaf) else 1

    def findings(self) -> list[Finding]:
        found = [finding for name in self.rules.definitions for finding in self.of_rule(name)]
        found += self.invisible_characters()
        found += self.misread_boundaries()
        if self.rules.has_lexer and self.root in self.productive and is_empty(self.grammar):
            reason = (
                f"`{self.root.name}` matches nothing: in each of its sentences, the lexer gives some "
                "text to a terminal with a longer match or a higher priority"
            )
            return [Finding("error", "never-finishes", self.rules.error_at(reason, self.root))]
        lists = [names for comment in self.rules.comments.values() for names in _ALLOW.findall(comment)]
        allowed = set(re.findall(r"[\w-]+", " ".join(lists)))
        if "open-ending" not in allowed and self.root in self.productive and self.is_open_ended():
            reason = (
                "more can follow every sentence, so nothing makes the model end; "
                "finish with a text that can't come earlier, or bound the last repetition"
            )
            found.append(Finding("warning", "open-ending", self.rules.error_at(reason, self.root)))
        return [finding for finding in found if finding.severity == "error" or finding.code not in allowed]

    def of_rule(self, name: str) -> Iterator[Finding]:
        rule, offsets = self.rules.rule(name), self.rules.definitions[name]
        if name not in self.used:
            yield self.warning(
                "unreachable", f"`{name}` can't be reached from `{self.root.name}`", offsets[0]
            )
        if rule not in self.productive and rule not in self.rules.instances:
            reason = f"`{name}` can never finish: {self.obstacle(rule)}"
            severity: Literal["error", "warning"] = "error" if rule is self.root else "warning"
            yield Finding(severity, "never-finishes", self.rules.source.error(reason, offsets[0]))
        if self.rules.syntax == "gbnf":
            for offset in offsets[:-1]:
                yield self.warning("replaced", f"a later definition of `{name}` replaces this one", offset)
        if name in self.used and rule not in self.layout:
            places = {self.offset_of(loop, offsets[0]) for loop in _whitespace_loops(rule)}
            for offset in places:
                reason = "a model can write whitespace here for ever; give it a bound, such as {0,20}"
                yield self.warning("unbounded-whitespace", reason, offset)

    def invisible_characters(self) -> Iterator[Finding]:
        """These come with text pasted from web pages, and the model would have to write them."""
        for span in set(self.rules.terminals.values()):
            if found := _INVISIBLE.search(span.text):
                name, escape = unicodedata.name(found[0]).lower(), f"\\u{ord(found[0]):04X}"
                reason = f"this is a {name}; retype it, or write {escape} if you mean it"
                yield self.warning("invisible-character", reason, span.offset + found.start())

    def misread_boundaries(self) -> Iterator[Finding]:
        """In KBNF, the two ways in which a `\\b` does not do what it seems to."""
        for node, span in self.rules.terminals.items():
            if (
                self.rules.syntax != "kbnf"
                or not span.text.startswith("#")
                or span.text.startswith("#substrs")
            ):
                continue
            if not span.text.startswith("#r") and (found := _BACKSPACE.match(span.text)):
                reason = r'in a string, \b is a backspace; for a word boundary, write \\b, or use #r"..."'
                yield self.warning("backspace", reason, span.offset + found.end() - 2)
            elif not self.rules.has_lexer and _looks_outward(span.text) and node is not self.root.body:
                reason = (
                    "this regex sees only its own text, so the assertion at its edge does not see what "
                    "stands beside it; a directive such as %token gives the grammar a lexer, in which it does"
                )
                yield self.warning("blind-assertion", reason, span.offset)

    def obstacle(self, rule: Rule) -> str:
        if rule.body is NOTHING and rule in self.rules.lexer.terminals:
            return "it is only declared; define it, or fill it with `rules=`"
        blocked = [
            node for node in _own_nodes(rule.body, into_terminals=False) if node not in self.productive
        ]
        names = [f"`{node.name}`" for node in blocked if isinstance(node, Rule)]
        if not names:
            return "it holds a class or regex that matches nothing"
        return f"each of its alternatives needs {' or '.join(names)}; add one that does not"

    def offset_of(self, node: Node, default: int) -> int:
        own = (self.rules.terminals.get(each) for each in _own_nodes(node, into_terminals=False))
        return next((span.offset for span in own if span), default)

    def is_open_ended(self) -> bool:
        """Whether sampled sentences, extended at random, never reach a state that must stop."""
        if self.is_finite() or self.rules.lexer.ignored:  # Ignored text can follow any sentence.
            return False
        rng = Random(0)
        sampler = SentenceSampler(self.grammar, rng)
        with suppress(GrammarError, LimitError):
            for steps in _ENDING_STEPS:
                if not _goes_on(sampler.start.after_bytes(sampler.sentence().encode()), steps, rng):
                    return False
            return True
        return False

    def is_finite(self) -> bool:
        """True only if the language is surely finite: every loop is bounded and no rule is recursive."""
        waiting = {node: set(children(node)) for node in reachable(self.root)}
        for node in waiting:
            if isinstance(node, Complement) or (isinstance(node, Repeat) and node.most is None):
                return False
        try:
            TopologicalSorter(waiting).prepare()
        except CycleError:
            return False
        return True

    def warning(self, code: str, reason: str, offset: int) -> Finding:
        return Finding("warning", code, self.rules.source.error(reason, offset))


def _looks_outward(written: str) -> bool:
    """Whether a regex has a word boundary at either end, or ends with a lookahead."""
    form, pattern = re.split("[\"']", written[:-1], maxsplit=1)
    return bool(_OUTWARD.search(pattern if form == "#r" else pattern.replace("\\\\", "\\")))


def _goes_on(state: State | None, steps: int, rng: Random) -> bool:
    for _ in range(steps):
        if state is None or not state.can_continue:
            return False
        state = state.after_bytes(bytes([rng.choice(state.next_bytes())]))
    return True


def _own_nodes(body: Node, *, into_terminals: bool) -> list[Node]:
    """The nodes of a rule's body, down to the names of rules."""
    below = children if into_terminals else parser_children
    return reachable(body, lambda node: () if isinstance(node, Rule) else below(node))


def _whitespace_loops(rule: Rule) -> Iterator[Node]:
    """The loops and regexes of a rule that can repeat whitespace without end."""
    for node in _own_nodes(body_with_loops(rule), into_terminals=False):
        inside = _own_nodes(node, into_terminals=True) if isinstance(node, Terminal) else [node]
        if any(isinstance(each, Repeat) and each.most is None and _is_blank(each.body) for each in inside):
            yield node


def _is_blank(body: Node) -> bool:
    """Whether the node matches whitespace and nothing else."""
    pending, seen, has_blank = [body], {body}, False
    for node in pending:
        if isinstance(node, Text | Chars):
            ranges = charsets.of(node.text) if isinstance(node, Text) else node.ranges
            if not is_blank(ranges):
                return False
            has_blank = has_blank or bool(ranges)
        elif not isinstance(node, Rule | Sequence | Choice | Repeat | Terminal):
            return False
        pending += [child for child in children(node) if child not in seen]
        seen.update(children(node))
    return has_blank
