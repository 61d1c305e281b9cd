"""A judge of masks that is too simple to be wrong: it follows the definitions, over bytes.

A grammar is a dict from a rule's name to its alternatives. An alternative is a list of rule names (str)
and literals (bytes).
"""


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
