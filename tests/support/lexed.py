"""A judge of the lexer layer that follows its definition, with `re` for the patterns.

A grammar is a dict from a rule's name to its alternatives, which are lists of names and `Word`s.
"""

import re
from functools import cache
from typing import NamedTuple

from constrained import Limits
from constrained.frontends.lexing.lookbehind import classes_for
from constrained.frontends.regex import parse_open_regex
from constrained.grammar import nodes
from constrained.grammar.walk import reachable

ALPHABET = "ab é"
_PATTERNS = ["a", "b", "ab", "é", "a+", "[ab]+", "a[bé]*", "ab?a?", r"a\b", "b(?=a)", "a(?! b)", r"\bb", "b*"]
_IGNORED = [" ", " +", "é[ab]*", " (?!a)"]
_NAMES = ["start", "x", "y"]
_NEVER = "[^\\s\\S]"


class Word(NamedTuple):
    pattern: str
    rivals: str = _NEVER
    excluded: str = _NEVER


def random_grammar(rng):
    """The rules, and the words that are ignored."""

    def word(patterns):
        pattern = rng.choice(patterns)
        rivals = "|".join([pattern, *rng.sample(_PATTERNS, 2)][: rng.randrange(4)])
        return Word(pattern, rivals or _NEVER, rng.choice([_NEVER, _NEVER, "ab", "a|bb"]))

    def way():
        return [
            rng.choice(_NAMES) if rng.random() < 0.3 else rng.choice(words) for _ in range(rng.randrange(4))
        ]

    words = [word(_PATTERNS) for _ in range(4)]
    rules = {name: [way() for _ in range(rng.randint(1, 3))] for name in _NAMES}
    return rules, [word(_IGNORED) for _ in range(rng.randrange(3))]


def as_region(rules, ignored):
    def regexes(word):
        return [parse_open_regex(pattern, "python", Limits())[0] for pattern in word]

    def symbol(each):
        return named[each] if isinstance(each, str) else nodes.Lexeme(*regexes(each), gap, nodes.Text("word"))

    boundary = reachable(regexes([r"\b"])[0])
    classes = classes_for([node for node in boundary if isinstance(node, nodes.Behind)])
    words = [each for ways in rules.values() for way in ways for each in way if isinstance(each, Word)]
    looks_back = any(r"\b" in word.pattern + word.rivals for word in words + ignored)
    gap = nodes.Gap(tuple(nodes.Lexeme(*regexes(word)) for word in ignored), classes * looks_back)
    named = {name: nodes.Rule(name, nodes.NOTHING) for name in rules}
    for name, ways in rules.items():
        named[name].body = nodes.choice(nodes.sequence(*map(symbol, way)) for way in ways)
    return nodes.Lexed(named["start"], gap)


@cache
def _ending_with(pattern, left):
    """Matches where the pattern can end with so many characters left, and lets it look at them."""
    return re.compile(rf"(?:{pattern})(?=[\s\S]{{{left}}}\Z)")


def is_sentence(rules, ignored, text):
    def matches(pattern, start):
        ends = range(start, len(text) + 1)
        return [end for end in ends if _ending_with(pattern, len(text) - end).match(text, start)]

    @cache
    def lexemes(word, start):
        longest_rival = max(matches(word.rivals, start), default=0)
        ends = (end for end in matches(word.pattern, start) if end >= longest_rival)
        return [end for end in ends if not re.fullmatch(word.excluded, text[start:end])]

    @cache
    def skipping(start):
        later = {end for word in ignored for end in lexemes(word, start) if end > start}
        return {start}.union(*map(skipping, later))

    def after(symbol, start):
        if isinstance(symbol, str):
            return ends[symbol, start]
        return {end for at in skipping(start) for end in lexemes(symbol, at)}

    ends = {(name, start): set() for name in rules for start in range(len(text) + 1)}
    has_grown = True
    while has_grown:
        has_grown = False
        for name, start in reversed(ends):
            for way in rules[name]:
                reached = {start}
                for symbol in way:
                    reached = {end for at in reached for end in after(symbol, at)}
                has_grown |= not reached <= ends[name, start]
                ends[name, start] |= reached
    return any(len(text) in skipping(end) for end in ends["start", 0])
