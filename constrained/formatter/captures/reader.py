"""Turn the spans of a parse into the values of the named parts."""

from functools import cached_property, partial
from typing import Any, cast

from constrained.formatter.captures.parser import Found, Output, Parser
from constrained.formatter.parts.basic import ChoiceExtractor, Part
from constrained.formatter.parts.compound import Compound, Match, RepeatPart, with_inner_parts
from constrained.formatter.parts.extractor import Extractor
from constrained.grammar.nodes import Capture, Node
from constrained.limits import DEFAULT_LIMITS, Limits


class CaptureReader:
    """Reads the outputs of one grammar. It does no work until the first of them is read."""

    def __init__(self, grammar: Node, limits: Limits) -> None:
        self._grammar = grammar
        self._limits = limits

    @cached_property
    def _parser(self) -> Parser:
        return Parser(self._grammar, self._limits, _is_leaf)

    @cached_property
    def _always_listed(self) -> list[str]:
        """The names inside a `repeat`, which give a list however many times it comes."""
        loops = [part for part in map(_part, self._parser.repeats) if isinstance(part, RepeatPart)]
        inner = (part for loop in loops for part in with_inner_parts(loop)[:-1])
        return [part.capture_name for part in inner if part.capture_name]

    def read(self, output: Output) -> dict[str, Any]:
        repeats = self._parser.repeats
        captures: dict[str, Any] = {}
        if any(_part(capture).capture_name for capture in repeats):
            values = _Values(self._parser.parse(output), output)
            for index, found in enumerate(values.parse):
                if (name := _part(found.capture).capture_name) is None:
                    continue
                if repeats[found.capture] or name in self._always_listed:
                    captures.setdefault(name, []).append(values.at(index))
                else:
                    captures[name] = values.at(index)
        for name in self._always_listed:
            captures.setdefault(name, [])
        return captures


def value_of(part: Node, text: str) -> Any:
    """The value of one linked part, for a text that it matches."""
    output = Output([text.encode()])
    return _Values(Parser(part, DEFAULT_LIMITS, _is_leaf).parse(output), output).at(0)


class _Values:
    """Each value is made once, and only on demand, since making it may run the user's code."""

    def __init__(self, parse: list[Found], output: Output) -> None:
        self.parse = parse
        self._output = output
        self._made: dict[int, Any] = {}

    def at(self, index: int) -> Any:
        if index not in self._made:
            found = self.parse[index]
            part, text = _part(found.capture), self._output.text(found.start, found.end)
            if isinstance(part, ChoiceExtractor):
                self._made[index] = self.at(index + 1) if found.inner else text
            elif isinstance(part, Compound):
                self._made[index] = part._combined(text, self._directly_inside(index))
            else:
                self._made[index] = _leaf_value(part, text)
        return self._made[index]

    def _directly_inside(self, index: int) -> list[Match]:
        matches, child = [], index + 1
        while child <= index + self.parse[index].inner:
            matches.append(Match(_part(self.parse[child].capture), partial(self.at, child)))
            child += 1 + self.parse[child].inner
        return matches


def _part(capture: Capture) -> Extractor:
    return cast(Extractor, capture.label)


def _is_leaf(capture: Capture) -> bool:
    return isinstance(capture.label, Part) and capture.label._is_leaf


def _leaf_value(part: Extractor, text: str) -> Any:
    try:
        if isinstance(part, Part):
            return part._value(text)
        extracted = part.extract(text)
    except Exception as error:
        if not any(note.endswith(text) for note in getattr(error, "__notes__", ())):
            error.add_note(f"while reading this part of the output: {text}")
        raise
    return None if extracted is None else extracted[1]
