"""A whole turn in the syntax of a chat template: reasoning, and then a text, calls or an answer."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from constrained.chat import ChatTemplate
from constrained.chat.calls import ARGUMENTS, ID, INDEX, NAME
from constrained.chat.messages import SHORT_ID_LENGTH
from constrained.errors import GrammarError
from constrained.formatter.captures.reader import Child
from constrained.formatter.parts.compound import Compound
from constrained.formatter.parts.markers import GAP, Prose
from constrained.formatter.parts.part import LinkContext, fresh_nonterminal
from constrained.formatter.parts.tools.arguments import Arguments
from constrained.formatter.parts.tools.choice import ReplyRules
from constrained.formatter.parts.tools.reply import reply_of
from constrained.formatter.parts.turns import Answer, TurnGrammar, free_text
from constrained.frontends.regex import parse_regex
from constrained.grammar import nodes
from constrained.grammar.nodes import ANY_TEXT, EMPTY, NOTHING, Complement, Intersection, Node, Text

_HOLES = re.compile(f"([{ARGUMENTS}{ID}{INDEX}])")
SHORTEST_TRIGGER = 3
"""A shorter one, such as the `[` of Python calls, is common in prose. It counts only at the very start."""


class TemplatedReply(Compound):
    def __init__(
        self,
        rules: ReplyRules,
        template: ChatTemplate,
        options: dict[str, Any],
        capture_name: str | None,
    ) -> None:
        super().__init__(fresh_nonterminal("tools"), capture_name)
        self._turn, self._syntax = template.turn, template.calls
        if self._syntax.separator is None and rules.min_calls > 1:
            raise GrammarError(
                f"the chat template writes one call in a turn, but min_calls={rules.min_calls}"
            )
        # Many templates sort the arguments, so their models know no other order.
        self._tools = [
            Arguments(tool, options | {"key_order": "any"}, self._syntax.notation) for tool in rules.tools
        ]
        self._pieces = [*self._tools, *filter(None, [rules.answer])]
        self._rules = rules

    def _link(self, context: LinkContext) -> Node:
        rules, turn, triggers = self._rules, TurnGrammar(self._turn, context), self._syntax.triggers
        anywhere = [trigger for trigger in triggers if len(trigger) >= SHORTEST_TRIGGER]
        text = free_text([*anywhere, *turn.reasoning_markers], rules.max_length)
        if at_start := [Text(trigger) for trigger in triggers if trigger not in anywhere]:
            text = Intersection(
                (text, Complement(nodes.sequence(GAP.body, nodes.choice(at_start), ANY_TEXT)))
            )
        ways = [self._calls(context, turn, None if at_start else text)]
        if not rules.min_calls and rules.answer:
            said = Answer.around(context.node_of(rules.answer))
            ways.append(nodes.sequence(turn.header, said, turn.ending(self._turn.text_end)))
        elif not rules.min_calls:
            ways.append(nodes.sequence(turn.header, turn.last_text(text)))
        reasoning = turn.optional_reasoning(
            rules.max_reasoning, anywhere, must_close=rules.asks_for_reasoning
        )
        return nodes.sequence(reasoning, GAP, nodes.choice(ways))

    def _calls(self, context: LinkContext, turn: TurnGrammar, text: Node | None) -> Node:
        """The calls of a turn, and any text before them."""
        syntax, least, most = self._syntax, self._rules.min_calls, self._rules.max_calls
        if most == 0:
            return NOTHING
        starts = []
        if text is not None and syntax.after_text is not None:
            literal, *rest = _HOLES.split(syntax.after_text)
            starts.append(
                nodes.sequence(turn.header, turn.text_through(text, literal), self._node("".join(rest), turn))
            )
        if not starts or self._turn.text_start:
            starts.append(self._node(syntax.opening.lstrip("\n"), turn))
        call = nodes.choice(self._call(body, context, turn) for body in syntax.bodies)
        call = _Call.around(call)
        more: Node = EMPTY
        if syntax.separator is not None:
            another = nodes.sequence(self._node(syntax.separator, turn), call)
            more = nodes.repeat(another, max(least - 1, 0), most and most - 1)
        ends = [turn.closing(closing, syntax.turn_end) for closing in syntax.closings]
        return nodes.sequence(nodes.choice(starts), call, more, nodes.choice(ends))

    def _call(self, body: str, context: LinkContext, turn: TurnGrammar) -> Node:
        start = min(body.index(NAME), body.index(ARGUMENTS))
        named = [self._node(body[start:], turn, tool.name, context.node_of(tool)) for tool in self._tools]
        return nodes.sequence(self._node(body[:start], turn), nodes.choice(named))

    def _node(self, text: str, turn: TurnGrammar, name: str = "", arguments: Node = EMPTY) -> Node:
        parts = []
        for piece in _HOLES.split(text):
            if piece == ARGUMENTS:
                parts.append(arguments)
            elif piece == ID:
                node = parse_regex(
                    f"[A-Za-z0-9]{{{SHORT_ID_LENGTH}}}" if self._syntax.short_ids else "[A-Za-z0-9_-]{1,64}"
                )
                parts.append(Prose.around(node))
            elif piece == INDEX:
                parts.append(parse_regex("0|[1-9][0-9]{0,3}"))
            else:
                parts.append(turn.markup.node(piece.replace(NAME, name)))
        return nodes.sequence(*parts)

    def _combined(self, text: str, inner: list[Child]) -> Any:
        return reply_of(inner, _Call, has_text=self._rules.max_length != 0)


class _Call(Prose):
    _is_leaf = False

    def _combined(self, text: str, inner: list[Child]) -> Any:
        call = next(child.value() for child in inner if isinstance(child.part, Arguments))
        ids = [child.value() for child in inner if isinstance(child.part, Prose)]
        return replace(call, id=ids[0]) if ids else call
