"""A judge of masks that is too simple to be wrong: it follows the definitions, over bytes.

A grammar is a dict from a rule's name to its alternatives. An alternative is a list of rule names (str)
and literals (bytes).
"""

from hypothesis import strategies as st

NAMES = ["start", "x", "y", "z"]

literals = st.text("abéè", min_size=1, max_size=2).map(str.encode)
ways = st.lists(st.one_of(st.sampled_from(NAMES), literals), min_size=0, max_size=3)
grammars = st.fixed_dictionaries({name: st.lists(ways, min_size=1, max_size=3) for name in NAMES})
# Pieces of real text, cut anywhere: they span terminals and split characters.
pieces = st.builds(
    lambda text, start, length: text.encode()[start : start + length] or b"a",
    st.text("abéè", min_size=3, max_size=5),
    st.integers(0, 2),
    st.integers(2, 5),
)


def as_kbnf(grammar):
    def spelled(way):
        return " ".join(each if isinstance(each, str) else f'"{each.decode()}"' for each in way) or '""'

    return "".join(f"{name} ::= {' | '.join(map(spelled, ways))};\n" for name, ways in grammar.items())


class SlowRecognizer:
    def __init__(self, grammar):
        productive = set()
        for _ in grammar:
            productive |= {
                name for name, ways in grammar.items() if any(_all_in(way, productive) for way in ways)
            }
        self.rules = [(name, way) for name in productive for way in grammar[name] if _all_in(way, productive)]
        self.is_empty = "start" not in productive

    def judge(self, text):
        """Whether the text can become a sentence, and whether it is one."""
        beyond = len(text) + 1  # Where a match ends that runs past the text.
        ends = {(name, start): set() for name, _ in self.rules for start in range(beyond)}

        def after(symbol, start):
            if start == beyond:
                return {beyond}
            if isinstance(symbol, str):
                return ends[symbol, start]
            if text.startswith(symbol, start):
                return {start + len(symbol)}
            return {beyond} if symbol.startswith(text[start:]) else set()

        has_grown = True
        while has_grown:
            has_grown = False
            for start in reversed(range(beyond)):
                for name, way in self.rules:
                    reached = {start}
                    for symbol in way:
                        reached = {end for at in reached for end in after(symbol, at)}
                    has_grown |= not reached <= ends[name, start]
                    ends[name, start] |= reached
        found = ends["start", 0]
        return bool(found & {len(text), beyond}), len(text) in found


def _all_in(way, names):
    return all(symbol in names for symbol in way if isinstance(symbol, str))
