"""Which spans of one output the nodes of a grammar match.

There are two ways to tell. The scanner is native and does only the work that is asked for, but it reads
nested text once for each level. The chart reads it once, but in Python, and it explores every parse of an
ambiguous text. Neither is always the quicker, so they race: when scans of recursive nodes have read the
text several times over, each further scan pays for as much work on the chart, which takes over
once it is complete.
"""

from collections.abc import Iterator

from constrained.formatter.captures.chart import Chart
from constrained.formatter.captures.ends import Ends
from constrained.formatter.captures.outline import Outline
from constrained.formatter.captures.scanner import CHECKPOINT_SPACING, Scanner
from constrained.grammar.nodes import Node

_HEAD_START = 16
"""How many times the scanner may read the text before the race begins."""
_CHART_WORK_PER_STRETCH = 8
"""The work on the chart that takes about as long as a scan from one checkpoint to the next."""


class Spans:
    def __init__(self, outline: Outline, scanner: Scanner, length: int) -> None:
        self._outline = outline
        self._scanner = scanner
        self._length = length
        self._credit = -_HEAD_START * _CHART_WORK_PER_STRETCH * length // CHECKPOINT_SPACING
        self._unfinished: tuple[Chart, Iterator[int]] | None = None
        self._chart: Chart | None = None

    def ends(self, node: Node, start: int) -> Ends:
        """For one of the `Outline.alternatives` of a node that is not in tail position."""
        if self._chart and node in self._outline.recursive:
            return self._chart.ends(node, start)
        before = self._scanner.stretches
        ends = self._scanner.ends(node, start)
        if self._scanner.stretches > before and node in self._outline.recursive:
            self._work_on_chart(_CHART_WORK_PER_STRETCH * (self._scanner.stretches - before))
        return ends

    def matches(self, node: Node, start: int, end: int) -> bool:
        if not self._chart or node not in self._outline.recursive:
            return end in self.ends(node, start)
        return any(
            self._chart.matches(option, start, end)
            if option in self._outline.recursive
            else end in self._scanner.ends(option, start)
            for option in self._outline.alternatives(node)
        )

    def _work_on_chart(self, credit: int) -> None:
        self._credit += credit
        while self._credit > 0:
            if self._unfinished is None:
                chart = Chart(self._outline, self._scanner, self._length)
                self._unfinished = chart, chart.fill()
            chart, filling = self._unfinished
            if (work := next(filling, None)) is None:
                self._chart = chart
                return
            self._credit -= work
