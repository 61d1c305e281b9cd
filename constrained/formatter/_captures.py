"""Turn the spans of a parse into the values of the named parts."""

from functools import cached_property
from typing import Any, cast

from constrained.formatter._extractor import Extractor
from constrained.formatter._parser import Found, Output, Parser
from constrained.formatter._parts import ChoiceExtractor, Part
from constrained.grammar.nodes import Capture, Node
from constrained.limits import Limits


class CaptureReader:
    """Reads the outputs of one grammar. It does no work until the first of them is read."""

    def __init__(self, grammar: Node, limits: Limits) -> None:
        self._grammar = grammar
        self._limits = limits

    @cached_property
    def _parser(self) -> Parser:
        return Parser(self._grammar, self._limits, _is_leaf)

    def read(self, output: Output) -> dict[str, Any]:
        repeats = self._parser.repeats
        if all(_part(capture).capture_name is None for capture in repeats):
            return {}
        parse = self._parser.parse(output)
        values: dict[int, Any] = {}  # A choice shares its value with the part chosen: make it once.
        captures: dict[str, Any] = {}
        for index, found in enumerate(parse):
            name = _part(found.capture).capture_name
            if name is None:
                continue
            source = index
            while parse[source].inner and isinstance(parse[source].capture.label, ChoiceExtractor):
                source += 1
            if source not in values:
                values[source] = _value(parse[source], output)
            if repeats[found.capture]:
                captures.setdefault(name, []).append(values[source])
            else:
                captures[name] = values[source]
        return captures


def _part(capture: Capture) -> Extractor:
    return cast(Extractor, capture.label)


def _is_leaf(capture: Capture) -> bool:
    return isinstance(capture.label, Part) and capture.label._is_leaf


def _value(found: Found, output: Output) -> Any:
    part, text = _part(found.capture), output.text(found.start, found.end)
    if isinstance(part, ChoiceExtractor):
        return text
    try:
        if isinstance(part, Part):
            return part._value(text)
        extracted = part.extract(text)
    except Exception as error:
        if not any(note.endswith(text) for note in getattr(error, "__notes__", ())):
            error.add_note(f"while reading this part of the output: {text}")
        raise
    return None if extracted is None else extracted[1]
