"""Each engine behind one shape: compile a format, and get a way to start a `Matcher`.

An engine is imported when its function is called, so that the import counts towards its own set-up.
"""

import json
import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.tokens import SPLIT, Tokens


class Format(NamedTuple):
    schema: Any = None
    kbnf: str | None = None
    lark: str | None = None
    """The same language as `kbnf`, for llguidance."""
    key_order: str = "schema"


class Matcher(NamedTuple):
    """Follows one output. `fill` writes the next mask to `row`."""

    fill: Callable[[], object]
    accept: Callable[[int], object]
    row: NDArray[np.int32]
    is_complete: Callable[[], bool] | None = None
    """For an engine that leaves the end token out of its masks."""

    def follow(self, tokens: list[int], times: list[float]) -> bool:
        """Whether all the tokens are allowed. Adds the microseconds of each mask and accept to `times`."""
        fill, accept, clock = self.fill, self.accept, time.perf_counter_ns
        for token in tokens:
            before_fill = clock()
            fill()
            after_fill = clock()
            if not self._allows(token):
                return False
            before_accept = clock()
            accept(token)
            times.append((clock() - before_accept + after_fill - before_fill) / 1000)
        return True

    def steps(self, tokens: list[int]) -> list[float]:
        """The times of a text that has to be allowed."""
        times: list[float] = []
        if not self.follow(tokens, times):
            raise ValueError("a valid text was not allowed")
        return times

    def may_end(self, end_token: int) -> bool:
        self.fill()
        return self.is_complete() if self.is_complete else self._allows(end_token)

    def _allows(self, token: int) -> bool:
        return bool(self.row[token >> 5] >> (token & 31) & 1)


Start = Callable[[], Matcher]
Compiler = Callable[[Format], Start]


def first_mask(compile_format: Compiler, format: Format) -> tuple[Start, float]:
    """The compiled format, and the microseconds that compiling it and filling its first mask took."""
    began = time.perf_counter_ns()
    start = compile_format(format)
    start().fill()
    return start, (time.perf_counter_ns() - began) / 1000


def _empty_row(tokens: Tokens) -> NDArray[np.int32]:
    return np.zeros(tokens.size // 32, np.int32)


def constrained(tokens: Tokens, key_order: str | None = None, **options: Any) -> Compiler:
    """`key_order` overrides each format's own, and `options` go to `build`."""
    from constrained import FormatterBuilder

    vocabulary, row = tokens.vocabulary(), _empty_row(tokens)

    def compile_format(format: Format) -> Start:
        f, order = FormatterBuilder(), key_order or format.key_order
        if format.kbnf or format.lark:
            f.append_str(f"{f.grammar(format.kbnf or format.lark, syntax='kbnf' if format.kbnf else 'lark')}")
        else:
            f.append_str(f"{f.json(format.schema, key_order=order)}")
        pristine = f.build(vocabulary, **options)

        def start() -> Matcher:
            formatter = pristine.clone()
            return Matcher(lambda: formatter.fill_bitmask(row), formatter.accept_token, row)

        return start

    return compile_format


def llguidance(tokens: Tokens, **limits: int) -> Compiler:
    from llguidance import LLMatcher, LLParserLimits, LLTokenizer

    tokenizer = LLTokenizer.from_tiktoken(
        encoder=tokens.ranks,
        pattern=SPLIT,
        special_tokens={"<|end|>": tokens.end},
        eos_token=tokens.end,
        n_vocab=tokens.size,
    )
    row, parser_limits = _empty_row(tokens), LLParserLimits(**limits)
    address, size = row.ctypes.data, row.nbytes

    def compile_format(format: Format) -> Start:
        grammar = {"lark_grammar": format.lark} if format.lark else {"json_schema": format.schema}
        pristine = LLMatcher(
            tokenizer, json.dumps({"grammars": [grammar]}), log_level=0, limits=parser_limits
        )
        if pristine.is_error():
            raise ValueError(pristine.get_error())

        def start() -> Matcher:
            matcher = pristine.deep_copy()
            return Matcher(lambda: matcher.unsafe_compute_mask_ptr(address, size), matcher.consume_token, row)

        return start

    return compile_format


def xgrammar(tokens: Tokens) -> Compiler:
    """Takes only schemas."""
    import torch
    from xgrammar import GrammarCompiler, GrammarMatcher, TokenizerInfo

    padded = tokens.bytes + [b""] * (tokens.size - len(tokens.bytes))
    compiler = GrammarCompiler(TokenizerInfo(padded, stop_token_ids=[tokens.end]), max_threads=1)
    row = _empty_row(tokens)
    batch = torch.from_numpy(row[None])

    def compile_format(format: Format) -> Start:
        grammar = compiler.compile_json_schema(
            json.dumps(format.schema), any_whitespace=True, strict_mode=False
        )

        def start() -> Matcher:
            matcher = GrammarMatcher(grammar)
            return Matcher(lambda: matcher.fill_next_token_bitmask(batch), matcher.accept_token, row)

        return start

    return compile_format


def glrmask(tokens: Tokens) -> Compiler:
    """Takes only schemas."""
    os.environ["RAYON_NUM_THREADS"] = "1"
    from glrmask import Grammar, Vocab

    vocabulary, row = Vocab.from_id_to_bytes(dict(enumerate(tokens.bytes))), _empty_row(tokens)

    def compile_format(format: Format) -> Start:
        constraint = Grammar.from_json_schema(json.dumps(format.schema)).compile(vocabulary)

        def start() -> Matcher:
            state = constraint.start()
            return Matcher(lambda: state.fill_mask(row), state.commit_token, row, state.is_accepting)

        return start

    return compile_format


ENGINES: dict[str, Callable[[Tokens], Compiler]] = {
    "constrained": constrained,
    "constrained_any_order": partial(constrained, key_order="any"),
    "constrained_kbnf": partial(constrained, engine="kbnf"),
    "llguidance": llguidance,
    "xgrammar": xgrammar,
    "glrmask": glrmask,
}
