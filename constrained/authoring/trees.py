"""A sentence's parse, by the same parser and with the same preferences as a formatter's captures."""

from typing import NamedTuple

from constrained.formatter.captures.parser import CaptureParser, Output
from constrained.grammar.nodes import Capture, Node, Rule
from constrained.grammar.walk import reachable, rewritten
from constrained.limits import DEFAULT_LIMITS

_MOST_BYTES = 400


class Branch(NamedTuple):
    rule: str
    text: str
    """Only the first 100 characters or more, since in a deep tree the whole texts take quadratic memory."""
    depth: int
    byte_span: tuple[int, int]


class TreeReader:
    def __init__(self, root: Node) -> None:
        root = rewritten(root, lambda node: None)  # A copy, since its rules are changed.
        for rule in reachable(root):
            if isinstance(rule, Rule):
                rule.body = Capture(rule.body, rule.name)
        self._parser = CaptureParser(root, DEFAULT_LIMITS, lambda capture: False)

    def read(self, sentence: str) -> list[Branch]:
        """Each use of a rule, from left to right and outer before inner."""
        output = Output([sentence.encode()])
        branches: list[Branch] = []
        last_inner: list[int] = []
        for index, found in enumerate(self._parser.parse(output)):
            while last_inner and last_inner[-1] < index:
                last_inner.pop()
            text = output.text(found.start, min(found.end, found.start + _MOST_BYTES))
            branches.append(Branch(str(found.capture.label), text, len(last_inner), (found.start, found.end)))
            last_inner.append(index + found.descendants)
        return branches
