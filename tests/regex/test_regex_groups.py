"""A captured regex has the groups that `re` gives, also where `re` would not finish."""

import copy
import itertools
import os
import pickle
import random
import re

import pytest
from support.texts import build

from constrained import GrammarError
from constrained.frontends.regex import match_span, parse_regex
from constrained.frontends.regex.groups import GroupSearch
from constrained.frontends.regex.matching import FoundMatch
from constrained.frontends.regex.nfa import GroupParser, Nfa

ATOMS = ["a", "a", "b", "ab", "A", ".", "[ab]", "[^a]", r"\w", r"\s", r"\n", "", "", "(?#c)a"]
ANCHORS = ["^", "$", r"\A", r"\Z", r"\b", r"\B"]
COUNTS = ["*", "*", "+", "?", "{2}", "{0,2}", "{2,}", "{1,3}", "{0}", "{,1}"]
OPENERS = [*"(((((", "(?P<NAME>", "(?i:", "(?s:", "(?m:", "(?a:", "(?x:", "(?=", "(?=", "(?!", "(?<=", "(?<!"]
TEXTS = ["".join(chars) for length in range(4) for chars in itertools.product("ab\n", repeat=length)]


def random_pattern(rng, depth):
    def inner():
        return random_pattern(rng, depth - 1)

    match rng.randrange(9) if depth else 0:
        case 0:
            return rng.choice(ANCHORS if rng.random() < 0.12 else ATOMS)
        case 1 | 2:
            return "".join(inner() for _ in range(rng.randint(2, 3)))
        case 3:
            return f"{rng.choice(['(', '(?:'])}{inner()}|{inner()})"
        case 4 | 5 | 6:
            return f"{rng.choice(['(', '(?:'])}{inner()}){rng.choice(COUNTS)}{rng.choice(['', '', '?'])}"
    return f"{rng.choice(OPENERS).replace('NAME', f'n{rng.randrange(10**6)}')}{inner()})"


def described(match):
    groups = range(match.re.groups + 1)
    return (
        (match.regs, match.groups(), match.groups("-"), match.groupdict(), match.lastindex, match.lastgroup),
        [(match[n], match.group(n, 0), match.span(n), match.start(n), match.end(n)) for n in groups],
        (match.re, match.string, match.pos, match.endpos, repr(match), match.expand(r"\g<0>|\1")),
    )


def captured(pattern, text):
    formatter = build(lambda f: f"{f.regex(pattern, capture_name='m')};")
    formatter.accept_bytes(f"{text};".encode())
    formatter.finish()
    return formatter.captures["m"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 4))))
def test_groups_agree_with_re(seed):
    # On texts that `re` can judge, `match_span` leaves the work to `re`; so the search is also run directly.
    rng, compared = random.Random(seed), 0
    for _ in range(150):
        pattern = rng.choice(["", "", "(?i)", "(?ms)"]) + random_pattern(rng, 4) + rng.choice(["", "(.*)"])
        try:
            judge = re.compile(pattern)
            parse_regex(pattern)
        except (re.error, GrammarError):
            continue
        nfa = Nfa(GroupParser(pattern).parse())
        longer = ["".join(rng.choices("aaabbAé \n", k=rng.randint(2, 6))) for _ in range(10)]
        for text in [*rng.sample(TEXTS, 15), *longer]:
            marks, backtracking_steps = GroupSearch(nfa, text).outcome
            if backtracking_steps > 10**6:
                continue
            expected = judge.fullmatch(text)
            assert (marks is None) == (expected is None), (pattern, text)
            if expected and judge.groups:
                assert described(FoundMatch(judge, text, marks)) == described(expected), (pattern, text)
                assert described(match_span(pattern, text)) == described(expected), (pattern, text)
                compared += 1
    assert compared > 200


QUESTION = "Which international organisations coordinate humanitarian assistance across continents?"


@pytest.mark.parametrize(
    ("pattern", "text", "groups"),
    [
        (r"(\w+ ?)+\.|[\w ]+\?", QUESTION, (None,)),
        (r"(a*)*b|a{60}", "a" * 60, (None,)),
        (r"(a|a)*b|(a+?)(a{3})", "a" * 60, (None, "a" * 57, "aaa")),
        (r"(?!(a*)*b)(?=(a+))a*(?<=(aa))", "a" * 60, (None, "a" * 60, "aa")),
        (r"a*(?<!(?:a|a){50}b)(a)", "a" * 60, ("a",)),
        (r"(?:|){60}b|(a)", "a", ("a",)),
    ],
)
def test_patterns_on_which_re_would_not_finish(pattern, text, groups):
    assert captured(pattern, text).groups() == groups


def test_a_match_that_re_could_not_find_acts_as_one_that_it_could():
    pattern = r"(\w+ ?)+\.|(?P<question>(?P<first>\w+)[\w ]+)\?"
    match = captured(pattern, QUESTION)
    quick = re.fullmatch(pattern.replace(r"(\w+ ?)+", "(x)"), QUESTION)
    assert isinstance(match, re.Match)
    assert described(match)[:2] == described(quick)[:2]
    assert (match.re, match.string) == (re.compile(pattern), QUESTION)
    assert match.expand(r"\g<first>!") == "Which!"
    assert copy.copy(match) is copy.deepcopy(match) is match
    with pytest.raises(IndexError, match="no such group"):
        match["last"]
    with pytest.raises(TypeError, match="cannot pickle"):
        pickle.dumps(match)


@pytest.mark.parametrize("pattern", [r"(\w+)( \w+)*", r"(.*) (.*)", r"(\w+ ?)+"])
def test_re_makes_the_match_wherever_it_is_quick(pattern):
    assert type(captured(pattern, "some words " * 300 + "end")) is re.Match


@pytest.mark.parametrize(
    "pattern", [r"(a*)*b|a*", r"(.*)(.*)(.*)b|a*", r"(?:(?=(a*)$)a)*", r"(?:(?!a*b)(a))*", r"(a{1,3}?)*b|a*"]
)
def test_the_search_takes_steps_in_proportion_to_the_text(pattern):
    nfa = Nfa(GroupParser(pattern).parse())
    assert GroupSearch(nfa, "a" * 2000).steps < 10.5 * GroupSearch(nfa, "a" * 200).steps
