"""Checks a learnt syntax against calls that were not among the probes, as the template writes them."""

from __future__ import annotations

from weakref import WeakSet

from constrained.chat import ChatTemplate
from constrained.chat.probes import Call
from constrained.errors import ConstrainedError
from constrained.formatter.captures.reader import value_of
from constrained.formatter.parts.tools.choice import ReplyRules
from constrained.formatter.parts.tools.definitions import Tool
from constrained.formatter.parts.tools.reply import ToolCall
from constrained.formatter.parts.tools.templated import TemplatedReply
from constrained.grammar.queries import Recognizer, symbols_of

_STOP = {"properties": {"at": {"type": "string"}, "for": {"type": "number"}}, "additionalProperties": False}
_TRIP = {
    "code": {"type": "string"},
    "direct": {"type": "boolean"},
    "seats": {"items": {"type": "integer"}},
    "stops": {"items": _STOP},
    "to": {"type": "string"},
}
_TOOLS = [
    Tool("plan_trip", {"properties": _TRIP}),
    Tool("get-time", {"properties": {"zone": {"type": "integer"}}}),
]
_CALLS = [
    Call(
        "plan_trip",
        {
            "code": "42",
            "direct": False,
            "seats": [7, 8],
            "stops": [{"at": "Le Puy", "for": -1.5}],
            "to": "Nice",
        },
        "a1b2c3d4e",
    ),
    Call("get-time", {"zone": 3}, "f5g6h7i8j"),
]
_OPTIONS = {"whitespace": "flexible", "registry": None, "optional_anywhere": False}

_checked: WeakSet[ChatTemplate] = WeakSet()


def check_syntax(template: ChatTemplate) -> None:
    if template in _checked:
        return
    grammar = TemplatedReply(ReplyRules(_TOOLS, 0, None, None, None), template, _OPTIONS, None)._grammar()
    recognizer = Recognizer(grammar)
    for calls in [_CALLS[:1], _CALLS] if template.calls.separator is not None else [_CALLS[:1]]:
        text = template.probes.turn(calls)
        end = max(recognizer.ends(symbols_of(text.encode())), default=0)
        try:
            read = value_of(grammar, text.encode()[:end].decode()).calls
        except ConstrainedError:
            read = []
        if read != [ToolCall(call.name, call.arguments) for call in calls]:
            raise template.refusal(f"writes this call unlike the others: {text!r:.400}")
    _checked.add(template)
