"""Turn the spans of a parse into the values of the named parts."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol, cast

from constrained.formatter.captures.parser import CaptureParser, CaptureSpan, Output
from constrained.formatter.captures.trees import TreeReader
from constrained.grammar.nodes import Capture, Node
from constrained.limits import DEFAULT_LIMITS, Limits


class Label(Protocol):
    """What the reader needs from the label of a `Capture`, which is a part of the format."""

    _is_leaf: bool
    _is_transparent: bool
    _token_names: Mapping[int, str]

    @property
    def capture_name(self) -> str | None: ...

    def _combined(self, text: str, inner: list["Child"]) -> Any: ...

    def _repeated_names(self) -> list[str]:
        """The capture names that the part repeats. Each gives a list, however many times it matched."""


class Child(NamedTuple):
    """A part that matched directly inside another, and a function that computes its value."""

    part: Label
    value: Callable[[], Any]


class CaptureReader:
    """Reads the outputs of one grammar. It does no work until the first of them is read."""

    def __init__(self, grammar: Node, limits: Limits) -> None:
        self._grammar = grammar
        self._limits = limits

    @cached_property
    def _parser(self) -> CaptureParser:
        return CaptureParser(self._grammar, self._limits, _is_leaf)

    @cached_property
    def _repeated_names(self) -> list[str]:
        return [
            name for capture in self._parser.outline.repeats for name in _label(capture)._repeated_names()
        ]

    @cached_property
    def trees(self) -> TreeReader:
        return TreeReader(self._grammar, self._limits)

    def read(self, output: Output) -> dict[str, Any]:
        repeats = self._parser.outline.repeats
        captures: dict[str, Any] = {}
        if any(_label(capture).capture_name for capture in repeats):
            values = _CaptureValues(self._parser.parse(output), output)
            for index, span in enumerate(values.spans):
                if (name := _label(span.capture).capture_name) is None:
                    continue
                if repeats[span.capture] or name in self._repeated_names:
                    captures.setdefault(name, []).append(values.at(index))
                else:
                    captures[name] = values.at(index)
        for name in self._repeated_names:
            captures.setdefault(name, [])
        return captures


def value_of(part: Node, text: str) -> Any:
    """The value of one linked part, for a text that it matches."""
    output = Output([text.encode()])
    return _CaptureValues(CaptureParser(part, DEFAULT_LIMITS, _is_leaf).parse(output), output).at(0)


class _CaptureValues:
    """Each value is made once, and only on demand, since making it may run the user's code."""

    def __init__(self, spans: list[CaptureSpan], output: Output) -> None:
        self.spans = spans
        self._output = output
        self._made: dict[int, Any] = {}

    def at(self, index: int) -> Any:
        # A loop, since choices can nest deeper than Python's stack.
        while self.spans[index].descendants and _label(self.spans[index].capture)._is_transparent:
            index += 1
        if index not in self._made:
            span = self.spans[index]
            text = self._output.text(span.start, span.end, _label(span.capture)._token_names)
            self._made[index] = _label(span.capture)._combined(text, self._children(index))
        return self._made[index]

    def _children(self, index: int) -> list[Child]:
        children, child = [], index + 1
        while child <= index + self.spans[index].descendants:
            children.append(Child(_label(self.spans[child].capture), partial(self.at, child)))
            child += 1 + self.spans[child].descendants
        return children


def _label(capture: Capture) -> Label:
    return cast(Label, capture.label)


def _is_leaf(capture: Capture) -> bool:
    return _label(capture)._is_leaf
