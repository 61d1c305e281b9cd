"""Captured rules of random recursive grammars, judged by a parser that tries every split."""

import itertools
import random
import re
from functools import cache

import pytest
from support.texts import build

from constrained import GrammarError
from constrained.formatter.captures import scanner, spans

RULES = ["x", "y", "z"]
TERMINALS = ["a", "b", "ab", "a*", "b+", "[ab]+", "(ab)*", "a|abb"]
TEXTS = ["".join(chars) for length in range(8) for chars in itertools.product("ab", repeat=length)]


def random_grammar(rng):
    """Each rule is a list of alternatives, each a list of pairs of a symbol and "", "?" or "*".

    An alternative that uses a rule also has a plain letter, so that no rule derives just itself.
    """

    def alternative():
        symbols = rng.choices(RULES * 3 + TERMINALS, k=rng.randint(1, 3))
        items = [(symbol, rng.choice(["", "", "", "?", "*"])) for symbol in symbols]
        if set(symbols) & set(RULES):
            items.insert(rng.randint(0, len(items)), (rng.choice("ab"), ""))
        return items

    return {name: [alternative() for _ in range(rng.randint(2, 3))] for name in RULES}


def as_kbnf(grammar):
    def spelled(items):
        return " ".join((symbol if symbol in RULES else f'#"{symbol}"') + count for symbol, count in items)

    rules = [f"{name} ::= {' | '.join(map(spelled, options))};" for name, options in grammar.items()]
    return "start ::= x;" + "".join(rules)


def best_parse(grammar, text):
    """The uses of rules in preorder, or None: the earlier alternative, then the longest leftmost part."""

    def first(parses):
        return next((parse for parse in parses if parse is not None), None)

    def joined(head, tail):
        return None if (left := head()) is None or (right := tail()) is None else left + right

    @cache
    def item(symbol, count, text):
        if count and not text:
            return []
        if count == "*":
            return first(
                joined(lambda n=n: item(symbol, "", text[:n]), lambda n=n: item(symbol, "*", text[n:]))
                for n in range(len(text), 0, -1)
            )
        if symbol not in RULES:
            return [] if re.fullmatch(symbol, text) else None
        inner = first(sequence(tuple(items), text) for items in grammar[symbol])
        return None if inner is None else [(symbol, text), *inner]

    @cache
    def sequence(items, text):
        if not items:
            return None if text else []
        letters = sum(symbol in "ab" and not count for symbol, count in items[1:])
        return first(
            joined(lambda n=n: item(*items[0], text[:n]), lambda n=n: sequence(items[1:], text[n:]))
            for n in range(len(text) - letters, -1, -1)
        )

    return item("x", "", text)


@pytest.fixture(params=[0, 3, 10**9], ids=["scanner", "race", "chart"])
def as_on_long_texts(request, monkeypatch):
    """Makes texts of a few letters meet checkpoints and the chart."""
    monkeypatch.setattr(scanner, "CHECKPOINT_SPACING", 2)
    monkeypatch.setattr(scanner, "_PLAIN_SCANS", 0)
    monkeypatch.setattr(scanner, "_PLAIN_LENGTH", 0)
    monkeypatch.setattr(spans, "_HEAD_START", 0)
    monkeypatch.setattr(spans, "_CHART_WORK_PER_STRETCH", request.param)


def test_captures_agree_with_trying_every_split(as_on_long_texts):
    rng, compared = random.Random(0), 0
    for _ in range(60):
        grammar = random_grammar(rng)
        try:
            start = build(lambda f, grammar=grammar: f.grammar(as_kbnf(grammar), captures=RULES))
        except GrammarError:  # The grammar matches nothing.
            continue
        for text in rng.sample(TEXTS, 20):
            if (uses := best_parse(grammar, text)) is None:
                continue
            formatter = start.clone()
            formatter.accept_bytes(text.encode())
            formatter.finish()
            for name in RULES:
                found = formatter.captures.get(name, [])
                expected = [piece for rule, piece in uses if rule == name]
                assert ([found] if isinstance(found, str) else found) == expected, (as_kbnf(grammar), text)
            compared += 1
    assert compared > 300
