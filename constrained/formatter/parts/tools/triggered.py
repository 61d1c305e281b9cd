"""Free text in which a trigger starts a call such as `{"name": ..., "arguments": ...}`."""

from __future__ import annotations

from typing import Any

from constrained.chat.turns import THINK_TAGS
from constrained.errors import GrammarError
from constrained.formatter.captures.reader import Child
from constrained.formatter.parts.compound import Compound
from constrained.formatter.parts.markers import GAP, Markers, Prose
from constrained.formatter.parts.part import LinkContext, checked_text, fresh_nonterminal
from constrained.formatter.parts.tools.arguments import Arguments
from constrained.formatter.parts.tools.choice import ReplyRules
from constrained.formatter.parts.tools.reply import reply_of
from constrained.formatter.parts.turns import Answer, TurnGrammar
from constrained.frontends.json_schema.writing.spelling import PUNCTUATION, listed_string
from constrained.grammar import nodes
from constrained.grammar.nodes import EMPTY, Node, Sealed, Text


class TriggeredReply(Compound):
    def __init__(
        self,
        rules: ReplyRules,
        trigger: Markers,
        end: Markers,
        arguments_key: str,
        options: dict[str, Any],
        capture_name: str | None,
    ) -> None:
        super().__init__(fresh_nonterminal("tools"), capture_name)
        if not trigger:
            raise GrammarError("tools need a trigger, which tells a call from free text")
        if checked_text(arguments_key, "arguments_key") == "name":
            raise GrammarError("arguments_key cannot be 'name', which is the key of the tool's name")
        self._tools = [Arguments(tool, options) for tool in rules.tools]
        self._pieces = [*self._tools, *filter(None, [rules.answer])]
        self._rules, self._trigger, self._end = rules, trigger, end
        self._arguments_key, self._whitespace = arguments_key, options["whitespace"]

    def _link(self, context: LinkContext) -> Node:
        rules, trigger = self._rules, self._trigger.spellings(context)
        least, most = max(rules.min_calls, 1 if rules.answer else 0), rules.max_calls
        # Whitespace between calls is no free text, so a limit on that leaves room for it.
        gap = EMPTY if rules.max_length is None else GAP
        turn = TurnGrammar(THINK_TAGS, context)
        excluded = turn.reasoning_markers if rules.asks_for_reasoning else []
        before = Prose.around(trigger.text_through(rules.max_length, gap, excluded), trigger.texts)
        after = nodes.sequence(GAP, self._end.spellings(context).node()) if self._end else EMPTY
        call = nodes.sequence(before, GAP, self._call(context), after)
        closing_words = Prose.around(trigger.text_without(rules.max_length, excluded))
        ways = [nodes.sequence(nodes.repeat(call, least, most and most - 1), closing_words)]
        if most:
            ways.append(nodes.repeat(call, most, most))
        if rules.answer and not rules.min_calls:
            ways.append(Answer.around(context.node_of(rules.answer)))
        if not rules.asks_for_reasoning:
            return nodes.choice(ways)
        reasoning = turn.optional_reasoning(rules.max_reasoning, trigger.texts)
        return nodes.sequence(reasoning, GAP, nodes.choice(ways))

    def _call(self, context: LinkContext) -> Node:
        marks = PUNCTUATION[self._whitespace]
        between = Sealed(nodes.sequence(marks.comma, listed_string(self._arguments_key), marks.colon))
        named = [
            nodes.sequence(listed_string(tool.name), between, context.node_of(tool)) for tool in self._tools
        ]
        opening = Sealed(nodes.sequence(marks.open_object, Text('"name"'), marks.colon))
        return nodes.sequence(opening, nodes.choice(named), Sealed(marks.close_object))

    def _combined(self, text: str, inner: list[Child]) -> Any:
        return reply_of(inner, Arguments, has_text=self._rules.max_length != 0)
