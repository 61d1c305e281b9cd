"""Random texts of regular nodes that a derivation cannot expand, such as intersections."""

from functools import lru_cache
from itertools import accumulate
from random import Random

from constrained.authoring.document import start_state
from constrained.grammar import charsets, queries
from constrained.grammar.nodes import Node, Ranges

_MAX_STATES = 3000
_MAX_BYTES = 200_000
_WILDCARD = 1000
_LETTERS = charsets.spanning("az")
_ASCII = charsets.spanning(" ~")
_READABLE = charsets.spanning(" ~", "\t\n", "àÿ", "αω", "ая", "一丝", "🐟🐧")


def is_blank(ranges: Ranges) -> bool:
    """Whether a class holds whitespace and nothing else."""
    return all(chr(code).isspace() for first, last in ranges for code in range(first, last + 1))


def random_character(ranges: Ranges, rng: Random) -> str:
    """Mostly plain ASCII where the class has some, and seldom anything unreadable."""
    options, weights = _weighted_ranges(ranges)
    first, last = rng.choices(options, cum_weights=weights)[0]
    return chr(rng.randint(first, last))


@lru_cache(maxsize=1024)
def _weighted_ranges(ranges: Ranges) -> tuple[list[tuple[int, int]], list[float]]:
    """Parts of the class, which overlap, and their cumulative weights."""
    shares = (
        {_LETTERS: 40.0, _ASCII: 55.0, _READABLE: 5.0}
        if charsets.size(ranges) > _WILDCARD
        else {_ASCII: 85.0}
    )
    shares[ranges] = shares.get(ranges, 0) + (15 if len(shares) == 1 else 0.5)
    options: list[tuple[int, int]] = []
    weights: list[float] = []
    for preferred, share in shares.items():
        part = charsets.intersect(ranges, preferred)
        total = charsets.size(part)
        options += part
        weights += [share * (last - first + 1) / total for first, last in part]
    return options, list(accumulate(weights))


class RegularWalk:
    """A random walk through the node's DFA, followed by a shortest path to an accepting state."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._states = queries.automaton(node, _MAX_STATES) or []
        sources: list[list[int]] = [[] for _ in self._states]
        for state, (_, edges) in enumerate(self._states):
            for _, _, target in edges:
                sources[target].append(state)
        nearest_first = [state for state, (accepts, _) in enumerate(self._states) if accepts]
        self._distances = dict.fromkeys(nearest_first, 0)
        for state in nearest_first:
            for source in sources[state]:
                if source not in self._distances:
                    self._distances[source] = self._distances[state] + 1
                    nearest_first.append(source)

    def text(self, rng: Random) -> str | None:
        free_steps = int(rng.expovariate(1 / 8))
        return self._through_automaton(free_steps, rng) if self._states else self._by_bytes(free_steps, rng)

    def _through_automaton(self, free_steps: int, rng: Random) -> str:
        chars: list[str] = []
        state = 0
        while True:
            edges = self._states[state][1]
            if len(chars) >= free_steps:
                edges = [edge for edge in edges if self._distances[edge[2]] < self._distances[state]]
            if not edges:
                return "".join(chars)
            chars.append(random_character(tuple(edge[:2] for edge in edges), rng))
            state = next(target for first, last, target in edges if first <= ord(chars[-1]) <= last)

    def _by_bytes(self, free_steps: int, rng: Random) -> str | None:
        """For a DFA too large to build: walk at random until an accepting state turns up."""
        data, state = bytearray(), start_state(self._node)
        while not (state.can_stop and (len(data) >= free_steps or not state.can_continue)):
            options = state.next_bytes()
            data.append(rng.choice([byte for byte in options if 32 <= byte < 127] or options))
            following = state.after_bytes(bytes(data[-1:]))
            if following is None or len(data) > _MAX_BYTES:
                return None
            state = following
        return data.decode()
