"""The positions at which a node can end, as a linked list whose tail other lists may share.

Free text can end anywhere after its start, so separate lists for all its starts would take quadratic
memory. Each cell also has a jump pointer to a later one (Myers' random-access stack), so that a
position is found in logarithmic time.
"""

from __future__ import annotations

import sys
from bisect import bisect_right
from collections.abc import Container, Iterator


class Ends:
    """A cell: some ascending positions, and then the later ones in `rest`."""

    __slots__ = ("_cells", "_jump", "_rest", "positions")

    def __init__(self, positions: list[int], rest: Ends | None) -> None:
        self.positions = positions
        self._rest: Ends = rest or self
        self._jump: Ends = self._rest
        self._cells: int = rest._cells + 1 if rest else 0
        if self._cells > 2:
            near, far = self._rest._jump, self._rest._jump._jump
            if self._rest._cells - near._cells == near._cells - far._cells:
                self._jump = far

    def preceded_by(self, positions: list[int]) -> Ends:
        return Ends(positions, self) if positions else self

    def last_cell(self, limit: int, tried: Container[Ends] = ()) -> Ends | None:
        """The last cell that begins by `limit` and is not in `tried`, which holds a tail of those cells."""
        if self.positions[0] > limit or self in tried:
            return None
        cell = self
        while (rest := cell._rest).positions[0] <= limit and rest not in tried:
            jump = cell._jump
            cell = jump if jump.positions[0] <= limit and jump not in tried else rest
        return cell

    def up_to(self, limit: int) -> Iterator[int]:
        cell = self
        while cell.positions[0] <= limit:
            yield from cell.positions[: bisect_right(cell.positions, limit)]
            cell = cell._rest

    def __contains__(self, position: int) -> bool:
        cell = self.last_cell(position)
        return cell is not None and cell.positions[bisect_right(cell.positions, position) - 1] == position


NO_ENDS = Ends([sys.maxsize], None)
"""The last cell of every list."""
