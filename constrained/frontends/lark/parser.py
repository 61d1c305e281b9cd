"""Lark text to rules. An error costs only its own statement, so one run finds all errors.

Imports come first, then the heads of all definitions, and then their bodies, since a name may be used
before its line. A template's body is read again for each list of arguments.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVarTuple

from constrained.errors import GrammarError, LimitError
from constrained.frontends.lark.bodies import Statement, is_terminal
from constrained.frontends.lark.lexer import Lexeme, statements
from constrained.frontends.lark.library import LIBRARIES
from constrained.frontends.lexing import Indentation, Spelling
from constrained.frontends.regex import parse_open_regex
from constrained.frontends.rules import Import, Rules, Span
from constrained.frontends.source import Source, check_size
from constrained.grammar.deadline import Deadline
from constrained.grammar.nodes import (
    NOTHING,
    Node,
    Role,
    Rule,
    Sequence,
    Shortest,
    Terminal,
    choice,
    sequence,
)
from constrained.grammar.walk import own_nodes
from constrained.limits import DEFAULT_LIMITS, Limits

_Arguments = TypeVarTuple("_Arguments")
_LAZY_PRIORITY = 10**41
"""Above any that can be written: in llguidance, a lazy lexeme that matches ends all others."""
_MOST_INSTANCES = 5000
_HARMLESS_OPTIONS = {"no_forcing", "allow_invalid_utf8", "allow_initial_skip"}
_DIRECTIVES = "%ignore, %import, %declare, %override and %extend"


@dataclass
class _Definition:
    """A head that has been read, and the statement that goes on with its body."""

    rule: Rule
    statement: Statement
    body_at: int
    parameters: list[str]
    extends: bool = False
    is_lazy: bool = False
    suffix: list[Lexeme] = field(default_factory=list)


@dataclass
class _Templates:
    """Those of a file and of all that it imports."""

    definitions: dict[Node, list[_Definition]] = field(default_factory=dict)
    instances: dict[tuple[object, ...], Rule] = field(default_factory=dict)
    unread: list[tuple[Rule, Rule, list[Node]]] = field(default_factory=list)
    placeholders: set[Node] = field(default_factory=set)
    """These stand for the parameters in a template as it was written."""


def lark_rules(text: str, *, file: str | None = None, limits: Limits = DEFAULT_LIMITS) -> Rules:
    """The rules, with any errors listed in them; `root()` raises those, or gives the grammar."""
    rules = Rules(Source(text.removeprefix("\ufeff"), file), limits, "lark", has_lexer=True)
    rules.lexer.follows_lark = True
    with Deadline(limits.compile_seconds):
        parser = _Parser(rules, _Templates())
        try:
            parser.parse()
            parser.read_instances()
        except RecursionError:
            raise LimitError("the grammar is nested too deeply to read", limit="nesting") from None
        parser.find_indentation()
    return rules


class _Parser:
    def __init__(self, rules: Rules, templates: _Templates) -> None:
        check_size(rules.source.text, rules.source.file or "a grammar", rules.limits)
        self._rules = rules
        self._source = rules.source
        self._lexer = rules.lexer
        self._templates = templates

    def parse(self) -> None:
        lines = statements(self._source.text, self._rules.comments)
        lines.sort(key=lambda line: line[0].text != "%import")
        definitions: list[_Definition] = []
        ignored: list[Statement] = []
        for line in lines:
            statement = Statement(line, self._rules, self._instance)
            self._attempt(self._read_head, statement, definitions, ignored)
        for definition in definitions:
            placeholders: list[Node] = [Rule(name, NOTHING) for name in definition.parameters]
            self._templates.placeholders.update(placeholders)
            self._attempt(self._define, definition.rule, definition, placeholders)
        for statement in ignored:
            self._attempt(self._ignore, statement)

    def _attempt(self, read: Callable[[*_Arguments], None], *arguments: *_Arguments) -> None:
        try:
            read(*arguments)
        except GrammarError as error:
            if not self._rules.has_too_many_errors():
                self._rules.errors.append(error)

    def _ignore(self, statement: Statement) -> None:
        node = statement.body(in_terminal=True)
        if not self._rules.importer:  # As in Lark, an imported file's does not count.
            self._lexer.ignored.append(node)

    def _read_head(
        self, statement: Statement, definitions: list[_Definition], ignored: list[Statement]
    ) -> None:
        if options := statement.accept("options"):
            if unknown := json.loads(options.text.removeprefix("%llguidance")).keys() - _HARMLESS_OPTIONS:
                raise self._source.error(f"the option {min(unknown)} is not supported", options.offset)
            statement.expect("end", "the end of the line")
            return
        directive = statement.accept("directive") or Lexeme("", "", 0)
        if directive.text in ("", "%override", "%extend"):
            definitions.append(self._read_definition(statement, directive.text))
        elif directive.text == "%ignore":
            if statement.peek().kind == "end":
                raise statement.unexpected("a terminal to ignore")
            ignored.append(statement)
        elif directive.text == "%import":
            self._read_import(statement)
        elif directive.text == "%declare":
            while True:
                name = statement.expect("name", "a name")
                self._lexer.terminals[self._new_rule(name, "")] = 0
                if statement.accept("end"):
                    break
        else:
            raise self._source.error(f"unknown directive; there are {_DIRECTIVES}", directive.offset)

    def _read_definition(self, statement: Statement, directive: str) -> _Definition:
        marks = ""
        while mark := statement.accept("?") or statement.accept("!"):
            marks += mark.text
        name = statement.expect("name", "the name of a rule; to go on with the rule above, begin with |")
        rule = self._new_rule(name, directive)
        parameters = [each.text for each in statement.names("}")] if statement.accept("{") else []
        if len(set(parameters)) < len(parameters):
            raise self._source.error("this template has a parameter twice", name.offset)
        definition = _Definition(rule, statement, 0, parameters, directive == "%extend")
        priority = int(statement.expect("number", "a priority").text) if statement.accept(".") else 0
        if statement.accept("["):
            self._read_attributes(statement, definition)
        statement.expect(":", f": after {name.text}")
        definition.body_at = statement.at
        earlier = self._templates.definitions.pop(rule, []) if definition.extends else []
        if definition.extends and len(parameters) != len(earlier[0].parameters if earlier else ()):
            raise self._source.error(f"`{name.text}` was defined with other parameters", name.offset)
        self._templates.definitions.pop(rule, None)
        if parameters:
            self._templates.definitions[rule] = [*earlier, definition]
            self._rules.instances.setdefault(rule, [])
        if definition.extends:
            return definition
        if is_terminal(name.text) or definition.is_lazy:
            self._lexer.terminals[rule] = _LAZY_PRIORITY if definition.is_lazy else priority
        else:
            rule.priority = priority
            is_inline = name.text.startswith("_")
            rule.role = Role.INLINE if is_inline else Role.INLINE_IF_ONE if "?" in marks else Role.BRANCH
        return definition

    def _new_rule(self, name: Lexeme, directive: str) -> Rule:
        is_known = self._rules.has(name.text)
        rule = self._rules.define(name.text, name.offset)
        if is_known and not directive:
            raise self._source.error(f"`{name.text}` is defined twice; use %override or %extend", name.offset)
        if directive and not is_known:
            raise self._source.error(f"there is no earlier `{name.text}` to {directive[1:]}", name.offset)
        return rule

    def _read_attributes(self, statement: Statement, definition: _Definition) -> None:
        """llguidance's, as in `text[lazy, suffix="."]`."""
        while True:
            name = statement.expect("name", "an attribute, such as lazy")
            if name.text not in ("lazy", "suffix", "capture"):
                reason = f"the attribute {name.text} is not supported; there are lazy, suffix and capture"
                raise self._source.error(reason, name.offset)
            definition.is_lazy |= name.text != "capture"
            if name.text == "suffix" or statement.peek().kind == "=":
                statement.expect("=")
                value = statement.accept("regex") or statement.accept("name") or statement.expect("string")
                if name.text == "suffix":
                    definition.suffix = [value, statement.lexemes[-1]]
            if not statement.accept(","):
                statement.expect("]", "a comma or ]")
                return

    def _define(self, rule: Rule, definition: _Definition, arguments: list[Node]) -> None:
        statement = definition.statement
        statement.at = definition.body_at
        if len(arguments) != len(definition.parameters):  # An imported file's use was read before %override.
            reason = f"`{rule.name}` is used with {len(arguments)} arguments in the file that it comes from"
            raise self._rules.error_at(reason, rule)
        by_name = dict(zip(definition.parameters, arguments, strict=True))
        body = statement.body(in_terminal=rule in self._lexer.terminals, arguments=by_name)
        if definition.suffix:
            suffix = Statement(definition.suffix, self._rules, self._instance)
            body = sequence(body, suffix.body(in_terminal=True))
        body = Shortest(body) if definition.is_lazy else body
        rule.body = choice([body, rule.body]) if definition.extends else body

    def _instance(self, name: Lexeme, template: Node, arguments: list[Node]) -> Node:
        templates = self._templates
        definitions = templates.definitions.get(template)
        if not (definitions or arguments) or template in templates.placeholders:
            return template
        wanted = len(definitions[0].parameters) if definitions else 0
        if len(arguments) != wanted and (definitions or self._rules.has(name.text)):
            reason = f"`{name.text}` takes {wanted} argument{'s' * (wanted != 1)}, not {len(arguments)}"
            raise self._source.error(reason, name.offset)
        if not definitions or not templates.placeholders.isdisjoint(arguments):
            templates.placeholders.add(draft := replace(template) if isinstance(template, Rule) else NOTHING)
            return draft
        assert isinstance(template, Rule)
        spellings = self._lexer.spellings
        key = (template, *(spellings[each].key if each in spellings else each for each in arguments))
        if key not in templates.instances:
            if len(templates.instances) >= _MOST_INSTANCES:
                raise self._source.error("this template makes new rules without end", name.offset)
            templates.instances[key] = replace(template, body=NOTHING)
            templates.unread.append((templates.instances[key], template, arguments))
        return templates.instances[key]

    def read_instances(self) -> None:
        while self._templates.unread and not self._rules.errors:
            instance, template, arguments = self._templates.unread.pop()
            self._rules.instances.setdefault(template, []).append(instance)
            for definition in self._templates.definitions.get(template, ()):
                self._attempt(self._define, instance, definition, arguments)

    def _read_import(self, statement: Statement) -> None:
        is_relative = bool(statement.accept("."))
        path = [statement.expect("name", "a name, as in %import common.WS")]
        while statement.accept("."):
            path.append(statement.expect("name", "a name"))
        if statement.accept("("):
            pairs = [(name, name) for name in statement.names(")")]
        elif len(path) > 1:
            name = path.pop()
            pairs = [(name, statement.expect("name", "a name") if statement.accept("->") else name)]
        else:
            raise statement.unexpected(f"the names to import, as in %import {path[0].text}.NAME")
        statement.expect("end", "the end of the line")
        for name, alias in pairs:
            if (known := self._rules.imports.get(alias.text)) and known.name.text != name.text:
                raise self._source.error(f"`{alias.text}` is imported twice", alias.offset)
            self._rules.imports[alias.text] = Import(None, _span(name), _span(alias))
        module = ".".join(each.text for each in path)
        if module in LIBRARIES and not is_relative:
            for name, alias in pairs:
                self._import_terminal(module, name, alias)
            return
        if module in ("python", "lark") and not is_relative:
            reason = (
                f"Lark's own {module}.lark is not built in; copy it beside this grammar, "
                f"and import from .{module}"
            )
            raise self._source.error(reason, path[0].offset)
        file = Path(*(each.text for each in path)).with_suffix(".lark")
        other = self._rules.imported(
            file, path[0].offset, lambda rules: _Parser(rules, self._templates).parse()
        )
        for name, alias in pairs:
            self._rules.take(other, _span(name), _span(alias))

    def _import_terminal(self, module: str, name: Lexeme, alias: Lexeme) -> None:
        library = LIBRARIES[module]
        if name.text not in library:
            names = ", ".join(each for each in library if not each.startswith("_"))
            raise self._source.error(f"{module} has no `{name.text}`; it has {names}", name.offset)
        regex, lazy = parse_open_regex(library[name.text], "python", self._rules.limits)
        rule = self._rules.rule(alias.text)
        rule.body = Terminal(regex)
        self._lexer.lazy |= lazy
        self._lexer.spellings[rule.body] = Spelling(f"/{library[name.text]}/", regex)
        self._lexer.terminals[rule] = 0

    def find_indentation(self) -> None:
        """A program would give Lark an `Indenter`. Here the declared names say that one is meant."""
        rules = self._rules
        declared = {rule.name.lstrip("_"): rule for rule in self._lexer.terminals if rule.body is NOTHING}
        if not {"INDENT", "DEDENT"} <= declared.keys() or rules.errors:
            return
        indent, dedent = declared["INDENT"], declared["DEDENT"]
        by_name = {rule.name.lstrip("_"): rule for rule in self._lexer.terminals}
        before_indent = (
            before
            for rule in rules.by_name.values()
            for node in own_nodes(rule)
            if isinstance(node, Sequence)
            for before, after in zip(node.parts, node.parts[1:], strict=False)
            if after is indent and isinstance(before, Rule) and before in self._lexer.terminals
        )
        if newline := by_name.get("NEWLINE") or by_name.get("NL") or next(before_indent, None):
            self._lexer.indentation = Indentation(newline, indent, dedent)
        else:
            reason = "indentation needs a terminal for the newline, named _NEWLINE or _NL"
            rules.errors.append(rules.error_at(reason, indent))


def _span(lexeme: Lexeme) -> Span:
    return Span(lexeme.offset, lexeme.text)
