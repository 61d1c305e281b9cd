"""What is fuzzed. A target takes any bytes, and may fail only with one of the package's own errors."""

import json
import random
from contextlib import suppress
from itertools import product
from zlib import crc32

import numpy as np
from random_ir import Choices, random_grammar, random_regular
from random_schema import random_schema

from constrained import ConstrainedError, LimitError, Limits, Vocabulary, _native
from constrained.engines.native import start_state
from constrained.formatter.captures.parser import Output
from constrained.formatter.captures.trees import TreeReader
from constrained.frontends.gbnf import gbnf_rules
from constrained.frontends.json_schema import compile_schema
from constrained.frontends.kbnf import parse_kbnf
from constrained.frontends.lark import lark_rules
from constrained.frontends.regex import parse_regex
from constrained.grammar.queries import symbols_of

# Low, so that blow-ups end soon and the cache is evicted often.
LIMITS = Limits(schema_work=3000, engine_work=100_000, cache_bytes=1 << 20)

_STEPS = 12
_LONGER_TOKENS = ["ab", "aab", "abc", "ba", "aaaa", "00", "1.5", '":', '",', '"}', '":1,"a"', '{"', "é", " a"]
_LONGER_TOKENS += ["".join(letters) for size in (3, 4) for letters in product("ab", repeat=size)]
_TOKENS = [bytes([byte]) for byte in range(256)] + [token.encode() for token in _LONGER_TOKENS]
VOCABULARY = Vocabulary(_TOKENS, eos_token_ids=[len(_TOKENS)])


def regex(data):
    for dialect in ("python", "rust", "ecma lower bound", "ecma upper bound"):
        with suppress(ConstrainedError):
            _follow(parse_regex(_text(data), dialect=dialect, search="ecma" in dialect, limits=LIMITS), data)


def kbnf(data):
    with suppress(ConstrainedError):
        _follow_and_parse(parse_kbnf(_text(data), limits=LIMITS), data)


def gbnf(data):
    with suppress(ConstrainedError):
        _follow(gbnf_rules(_text(data), limits=LIMITS).root(), data)


def lark(data):
    with suppress(ConstrainedError):
        _follow_and_parse(lark_rules(_text(data), limits=LIMITS).root(), data)


def schema(data):
    value = random_schema(Choices(data))
    with suppress(ConstrainedError):
        key_order = "any" if len(data) % 2 else "schema"
        grammar = compile_schema(value, key_order=key_order, whitespace="compact", limits=LIMITS)
        if (sentence := _follow(grammar, data)) is not None:
            json.loads(sentence.decode())


def native(data):
    """The bindings themselves, with a random vocabulary and an IR that need not be well-formed."""
    choices = Choices(data)
    tokens = {
        choices.below(40): choices.text().encode()[choices.below(2) :] for _ in range(choices.below(12))
    }
    ends, size = [choices.below(44) for _ in range(choices.below(3))], 36 + choices.below(40)
    work, capacity = choices.pick([100_000, 100_000, 100_000, 3000, 300]), choices.pick([1 << 20, 1])
    try:
        cache = _native.Cache(_native.TokenIndex(tokens, ends, size))
    except ValueError:
        return
    for _ in range(2):  # The second grammar meets whatever the first one left, or left half done.
        with suppress(ValueError, TypeError, IndexError, AttributeError):  # Clean refusals of junk.
            if choices.below(6) == 5:
                regular = random_regular(choices)
                cache.count_texts(regular, choices.count(), work, capacity)
                cache.automaton(regular, 20, work, capacity)
            elif state := cache.compile(random_grammar(choices), work, work * 400, capacity):
                state.after_token(choices.count() - 1)
                state.ends(symbols_of(choices.below(300) - 2 for _ in range(4)), choices.below(6))
                _native.fill_bitmasks([state, None], np.empty((2, 3 - choices.below(20) // 19), np.int32))
                _walk(state, tokens, size, data)
                if budgeted := state.with_budget(choices.count())[1]:
                    _walk(budgeted, tokens, size, data)


TARGETS = {target.__name__: target for target in (regex, kbnf, gbnf, lark, schema, native)}


def _text(data):
    return data.decode(errors="ignore")


def _follow(grammar, data):
    max_tokens = _STEPS - crc32(data) % 8 if crc32(data) % 3 == 0 else None
    start = start_state(grammar, VOCABULARY, LIMITS, max_tokens)
    sentence = _walk(start, VOCABULARY.tokens, VOCABULARY.size, data)
    assert sentence is not None or max_tokens is None, "the budget ran out before the end"
    return sentence


def _follow_and_parse(grammar, data):
    if (sentence := _follow(grammar, data)) is not None:
        try:
            TreeReader(grammar, LIMITS).tree(Output([sentence]))
        except LimitError:
            pass
        except ConstrainedError as error:
            raise AssertionError(f"{sentence!r} has no parse tree") from error


def _walk(state, tokens, size, data):
    """A checked walk, mostly with the engine made to collect its memory every few calls."""
    rng = random.Random(crc32(data))
    interval = _native.force_collections(rng.choice([0, 5, 17, 60]))
    try:
        return _checked_walk(state, tokens, size, rng)
    finally:
        _native.force_collections(interval)


def _checked_walk(state, tokens, size, rng):
    """Takes random steps, checking each mask against the moves. Gives the text, if it is a sentence."""
    text = b""
    row = np.empty((size + 31) // 32, np.int32)
    for _ in range(_STEPS):
        state.fill_bitmask(row)
        allowed = np.unpackbits(row.view(np.uint8), bitorder="little")
        options = np.flatnonzero(allowed).tolist()
        for token in [rng.randrange(size), *range(size)[-40:], *options[:1]]:
            assert allowed[token] == (state.after_token(token) is not None), (text, token)
        next_bytes = state.next_bytes()
        assert options or len(tokens) < len(_TOKENS), f"a dead end after {text!r}"
        if (token := rng.choice(options or [-1])) in tokens and tokens[token]:
            state, text = state.after_token(token), text + tokens[token]
        elif next_bytes and not state.can_stop:
            may_refuse = state.tokens_left is not None
            piece = state.forced_bytes()[:50] or bytes([rng.choice(next_bytes)])
            if (state := state.after_bytes(piece)) is None:
                assert may_refuse, (text, piece)
                return None
            text += piece
        else:
            break
    return text if state.can_stop else None
