"""A grammar whose rules are replaced by other parts, or captured by name."""

from collections.abc import Iterable, Mapping

from constrained.errors import GrammarError
from constrained.formatter.parts.basic import GrammarPart
from constrained.formatter.parts.compound import Compound
from constrained.formatter.parts.extractor import Extractor
from constrained.formatter.parts.part import LinkContext, Part, checked_text, fresh_nonterminal
from constrained.frontends.grammar_file import GrammarSource
from constrained.frontends.rules import Rules
from constrained.grammar.nodes import Capture, Node
from constrained.limits import DEFAULT_LIMITS, Limits


class ComposedGrammar(Compound, GrammarPart):
    def __init__(
        self,
        source: GrammarSource,
        start: str | None,
        capture_name: str | None,
        rules: Mapping[str, Extractor | str],
        captures: Mapping[str, str] | Iterable[str],
    ) -> None:
        super().__init__(source, start, capture_name)
        self._replacements = {
            name: part
            if isinstance(part, Extractor)
            else checked_text(part, f"rules[{name!r}], if not a part,")
            for name, part in rules.items()
        }
        self._pieces = tuple(self._replacements.values())
        if not isinstance(captures, Mapping):
            captures = {name: name for name in ([captures] if isinstance(captures, str) else captures)}
        self._captured = [CapturedRule(self, rule, name) for name, rule in captures.items()]
        self._checked_rules(DEFAULT_LIMITS)  # Raises any error in the grammar early.

    def _checked_rules(self, limits: Limits) -> Rules:
        rules = self._source.rules(limits)
        rules.start_rule(self._start, filled=self._replacements)
        for name in [*self._replacements, *(captured.rule for captured in self._captured)]:
            if name not in rules.by_name:
                raise GrammarError(rules.missing(name), file=self._source.file)
        return rules

    def _link(self, context: LinkContext) -> Node:
        rules = self._checked_rules(context.limits)
        rules.bind_tokens(context.vocabulary)
        for name, part in self._replacements.items():
            rules.fill(name, context.node_of(part))
        for captured in self._captured:
            named = rules.by_name[captured.rule]
            for rule in rules.instances.get(named, [named]):
                rule.body = Capture(rule.body, captured)
        return rules.root(self._start, filled=self._replacements)


class CapturedRule(Part):
    """The label of a rule whose text is captured."""

    _is_leaf = False

    def __init__(self, grammar: GrammarPart, rule: str, capture_name: str) -> None:
        super().__init__(fresh_nonterminal("rule"), capture_name)
        self._owner = grammar
        self.rule = rule

    def _compile(self, limits: Limits) -> Node:
        return self._owner._source.rules(limits).rule(self.rule)
