"""The format of a model's whole turn: any reasoning, and then tool calls or the answer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, chain
from typing import Any

from constrained.asking.formats import Format, with_parts_of
from constrained.asking.layout import Layout
from constrained.chat import ChatTemplate
from constrained.chat.turns import THINK_TAGS
from constrained.chat.turns import Turn as Markup
from constrained.extraction import answering
from constrained.extraction.answering import Turn
from constrained.formatter import FormatterBuilder, Reply, ToolCall
from constrained.formatter.captures.reader import Child
from constrained.formatter.parts.compound import Compound, Template, check_count
from constrained.formatter.parts.markers import GAP, ReasoningPart
from constrained.formatter.parts.part import LinkContext, fresh_nonterminal
from constrained.formatter.parts.tools import definitions_of
from constrained.formatter.parts.tools.choice import ReplyRules
from constrained.formatter.parts.tools.definitions import tools_in
from constrained.formatter.parts.tools.reply import reply_of
from constrained.formatter.parts.tools.templated import SHORTEST_TRIGGER, TemplatedReply
from constrained.formatter.parts.turns import Answer, TemplatedReasoning, TurnGrammar, free_text
from constrained.grammar import nodes
from constrained.grammar.nodes import EMPTY, Node

_REPLY = "__reply"


@dataclass(frozen=True)
class Permissions:
    """What the model may do besides answering, as the caller wrote it."""

    tools: Any
    """Empty if there are none."""
    tool_choice: Any
    max_calls: int | None
    max_reasoning: int

    def turn(self, answer: FormatterBuilder | None) -> Turn:
        """The same as a responder needs it. Bad values are refused here, before a model is loaded."""
        check_count("max_reasoning", self.max_reasoning, may_be_none=False)
        max_reasoning: int | None = self.max_reasoning
        if answer is not None and _begins_with_reasoning(answer):
            if self.tools or max_reasoning:
                raise ValueError("this builder lays out the whole turn, so tools and max_reasoning go in it")
            max_reasoning = None
        if not self.tools:
            if self.tool_choice not in ("auto", "none"):
                raise ValueError(f"tool_choice is {self.tool_choice!r}, but there are no tools")
            return Turn(answer, [], "none", 0, max_reasoning)
        given = tools_in(self.tools)
        rules = ReplyRules(given, 0, self.max_calls, None, None).under(self.tool_choice)
        allowed = [tool.name for tool in rules.tools]
        choice = "none" if rules.max_calls == 0 else "required" if rules.min_calls else "auto"
        if choice == "required" and len(allowed) == 1 < len(given):
            choice = allowed[0]
        definitions = [tool for tool in definitions_of(self.tools) if tool["function"]["name"] in allowed]
        return Turn(answer, definitions, choice, rules.max_calls, max_reasoning)


class TurnFormat:
    """The format that a model is asked under, and how to read what it writes.

    `max_reasoning` is how much of the reasoning the format holds: a server reports it apart.
    """

    def __init__(
        self, format: Format, permissions: Permissions, template: ChatTemplate | None, max_reasoning: int
    ) -> None:
        self._format = format
        self._layout: Layout | None = None
        if format.builder and not permissions.tools and not max_reasoning:
            self.builder = format.builder
            return
        markup = template.turn if template else THINK_TAGS if max_reasoning else Markup()
        self.builder = builder = with_parts_of(format.builder)
        answer = _Enclosed(format.builder._template) if format.builder else None
        if permissions.tools:
            part = builder.tools(
                permissions.tools,
                template=template,
                answer=answer,
                tool_choice=permissions.tool_choice,
                max_calls=permissions.max_calls,
                max_reasoning=max_reasoning if template or max_reasoning else None,
                capture_name=_REPLY,
            )
            self._layout = _layout_with_calls(markup, template, has_prose=answer is None)
        else:
            if not max_reasoning:  # The prompt ends with the template's answer prefix.
                markup = Markup(text_end=markup.text_end, markers=markup.markers)
            part = builder._add(_TurnWithoutCalls(markup, answer, max_reasoning))
            self._layout = Layout(markup)
        builder.append_str(str(part))

    def read(self, written: answering.Reply) -> Reply:
        captures = dict(written.formatter.captures)
        reply: Reply = captures.pop(_REPLY, None) or Reply(written.text, [], written.text)
        text = reply.text.strip()
        answer = None
        if not reply.calls:
            answer = self._format.value(captures, reply.answer if self._format.builder else text)
        return replace(reply, text=text, answer=answer, reasoning=written.reasoning or reply.reasoning)

    def growing(self, pieces: Iterable[str]) -> Iterator[Reply]:
        """The reply so far, each time that it grows. It has no calls, and its answer is not validated."""
        layout = self._layout
        splits = (layout.split(written) if layout else ("", written) for written in accumulate(pieces))
        reasoning = text = ""
        for thought, said in splits:
            if said:
                reasoning = thought
                break
            if thought != reasoning:
                yield Reply("", [], None, reasoning := thought)
        else:
            return

        def additions(texts: Iterable[str]) -> Iterator[str]:
            nonlocal text
            for longer in texts:
                if added := longer[len(text) :]:
                    text = longer
                    yield added

        for answer in self._format.growing(additions(chain([said], (later for _, later in splits)))):
            yield Reply(text, [], answer, reasoning)


class _Enclosed(Template):
    """Another builder's whole format as one part. Its value is its text."""

    def _combined(self, text: str, inner: list[Child]) -> str:
        return text


class _TurnWithoutCalls(Compound):
    """Any reasoning, and then the answer or free text. Its value is a `Reply`."""

    def __init__(self, markup: Markup, answer: _Enclosed | None, max_reasoning: int) -> None:
        super().__init__(fresh_nonterminal("turn"), _REPLY)
        self._markup, self._max_reasoning = markup, max_reasoning
        self._pieces = [answer] if answer else []

    def _link(self, context: LinkContext) -> Node:
        markup, turn = self._markup, TurnGrammar(self._markup, context)
        if self._pieces:
            said = nodes.sequence(
                Answer.around(context.node_of(self._pieces[0])), turn.ending(markup.text_end)
            )
        else:  # A block in the text would be reasoning without a limit.
            markers = markup.markers or markup.reasoning
            starts = [markers.start.strip()] if markers and markers.start.strip() else []
            said = turn.last_text(free_text(starts, None))
        block = turn.reasoning(self._max_reasoning)
        return nodes.sequence(block, EMPTY if block is EMPTY else GAP, turn.header, said)

    def _combined(self, text: str, inner: list[Child]) -> Reply:
        return reply_of(inner, ToolCall, has_text=True)


def _layout_with_calls(markup: Markup, template: ChatTemplate | None, *, has_prose: bool) -> Layout:
    triggers = template.calls.triggers if template else ("<tool_call>",)
    anywhere = [trigger for trigger in triggers if has_prose and len(trigger) >= SHORTEST_TRIGGER]
    return Layout(markup, triggers, anywhere)


def _begins_with_reasoning(builder: FormatterBuilder) -> bool:
    """Whether a caller's own format has a place for the reasoning, whose block must then be left open."""
    spans_turn = ReasoningPart | TemplatedReasoning | TemplatedReply
    return any(isinstance(first, spans_turn) for first in builder._template[:1])
