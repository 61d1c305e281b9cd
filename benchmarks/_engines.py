"""Each engine behind one shape: compile a format, and get a way to start a `Matcher`."""

import json
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from _data import SPLIT, Tokens

from constrained import FormatterBuilder


class Format(NamedTuple):
    schema: Any = None
    kbnf: str | None = None
    lark: str | None = None
    """The same language as `kbnf`, for llguidance."""
    key_order: str = "schema"


class Matcher(NamedTuple):
    fill: Callable[[], object]
    accept: Callable[[int], object]
    row: Any

    def steps(self, tokens: list[int]) -> list[float]:
        """The microseconds that each mask and accept took."""
        times, clock = [], time.perf_counter_ns
        for token in tokens:
            start = clock()
            self.fill()
            self.accept(token)
            times.append((clock() - start) / 1000)
            if not self.row[token >> 5] >> (token & 31) & 1:
                raise ValueError("a valid text was not allowed")
        return times


Compiler = Callable[[Format], Callable[[], Matcher]]


def constrained(tokens: Tokens, **options: Any) -> Compiler:
    vocabulary, row = tokens.vocabulary(), np.zeros((tokens.size + 31) // 32, np.int32)

    def compile_format(format: Format) -> Callable[[], Matcher]:
        f = FormatterBuilder()
        part = f.grammar(format.kbnf) if format.kbnf else f.json(format.schema, key_order=format.key_order)
        f.append_str(f"{part}")
        pristine = f.build(vocabulary, **options)

        def start() -> Matcher:
            formatter = pristine.clone()
            return Matcher(lambda: formatter.fill_bitmask(row), formatter.accept_token, row)

        return start

    return compile_format


def llguidance(tokens: Tokens) -> Compiler:
    from llguidance import LLMatcher, LLParserLimits, LLTokenizer

    tokenizer = LLTokenizer.from_tiktoken(
        encoder=tokens.ranks, pattern=SPLIT, special_tokens={"<|end|>": tokens.end}, eos_token=tokens.end
    )
    row = np.zeros((tokens.size + 31) // 32, np.int32)
    address = row.ctypes.data
    limits = LLParserLimits(step_max_items=10**7)  # SQL passes its default.

    def compile_format(format: Format) -> Callable[[], Matcher]:
        grammar = {"lark_grammar": format.lark} if format.lark else {"json_schema": format.schema}
        pristine = LLMatcher(tokenizer, json.dumps({"grammars": [grammar]}), log_level=0, limits=limits)
        if pristine.is_error():
            raise ValueError(pristine.get_error())

        def start() -> Matcher:
            matcher = pristine.deep_copy()
            return Matcher(
                lambda: matcher.unsafe_compute_mask_ptr(address, row.nbytes), matcher.consume_token, row
            )

        return start

    return compile_format
