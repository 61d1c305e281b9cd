"""The grammar back end for SGLang 1.0, which `--grammar-backend constrained` selects.

SGLang compiles on its own threads, caches by the format's text, and gives each request a `copy`. It tells a
back end nothing of the request, so three of its methods are wrapped: two to pass on the request's stop tokens
and `max_new_tokens`, and one to mark an answer that was closed.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import Any

from sglang.srt.constrained.base_grammar_backend import (
    BaseGrammarBackend,
    BaseGrammarObject,
    GrammarStats,
    InvalidGrammarObject,
)
from sglang.srt.constrained.grammar_manager import GrammarManager
from sglang.srt.constrained.reasoner_grammar_backend import ReasonerGrammarBackend, ReasonerGrammarObject
from sglang.srt.constrained.xgrammar_backend import XGrammarGrammarBackend as StockBackend
from sglang.srt.managers.req import Req
from sglang.srt.managers.req_types import FINISH_MATCHED_TOKEN
from sglang.srt.parser.reasoning_parser import ReasoningParser
from sglang.srt.runtime_context import get_disagg, get_serving

from constrained.formatter import Formatter
from constrained.integrations.backends.formats import CACHED_FORMATS, RequestFormat, served_vocabulary
from constrained.integrations.backends.output import ServedOutput
from constrained.integrations.backends.plugins import closes_answers
from constrained.vocabulary import Vocabulary

CLOSED = -1
"""The `matched_stop` of an answer that the budget has closed. Only for a number is the stop token dropped."""

_AMPLE_BUDGET = 1 << 20


def create_backend(server_args: Any, tokenizer: Any, vocab_size: int, eos_token_ids: Any) -> Any:
    options = get_serving()
    for name in ("constrained_json_whitespace_pattern", "constrained_json_max_whitespace_cnt"):
        if getattr(options, name) is not None:
            raise ValueError(
                f"constrained's back end does not support --{name.replace('_', '-')}; "
                "it does --constrained-json-disable-any-whitespace"
            )
    closes_answers()  # A wrong value stops the server now, and not at the first request.
    _wrap_host()
    backend = _Backend(
        served_vocabulary(tokenizer, vocab_size), options.constrained_json_disable_any_whitespace
    )
    if not options.reasoning_parser:
        return backend
    # SGLang does this for its own back ends only.
    parser = ReasoningParser(model_type=options.reasoning_parser, stream_reasoning=False, tokenizer=tokenizer)
    return ReasonerGrammarBackend(
        backend, parser, tokenizer, enable_strict_thinking=options.enable_strict_thinking
    )


class _StockMasks:
    """The bitmask has the layout of the stock back end's, so SGLang's own kernels apply it."""

    allocate_vocab_mask = staticmethod(StockBackend.allocate_vocab_mask)
    move_vocab_mask = staticmethod(StockBackend.move_vocab_mask)
    apply_vocab_mask = staticmethod(StockBackend.apply_vocab_mask)
    set_token_filter = staticmethod(StockBackend.set_token_filter)


class _Backend(_StockMasks, BaseGrammarBackend):  # type: ignore[misc]
    is_support_token_filter = True

    def __init__(self, vocabulary: Vocabulary, has_fixed_whitespace: bool) -> None:
        super().__init__(cache_limit_bytes=CACHED_FORMATS * self.NOMINAL_GRAMMAR_BYTES)
        self._vocabulary = vocabulary
        self._whitespace: Any = "spaced" if has_fixed_whitespace else "flexible"

    def dispatch_json(self, key_string: str) -> Any:
        return self._compile("json", "true" if key_string == "$$ANY$$" else key_string)

    def dispatch_regex(self, key_string: str) -> Any:
        return self._compile("regex", key_string)

    def dispatch_ebnf(self, key_string: str) -> Any:
        return self._compile("grammar", key_string)

    def dispatch_structural_tag(self, key_string: str) -> Any:
        return self._compile("structural_tag", key_string)

    def _compile(self, kind: str, text: str) -> Any:
        try:
            start = RequestFormat(kind, text, self._whitespace).builder().build(self._vocabulary)
            trial = ServedOutput(start)
            if closes_answers():
                trial.limit_to(_AMPLE_BUDGET)  # So that the scheduler's thread finds the costs cached.
            trial.prepare()
        except (ValueError, TypeError) as error:
            return InvalidGrammarObject(str(error))
        return _Grammar(start, GrammarStats(dispatch_type=kind))


class _Grammar(_StockMasks, BaseGrammarObject):  # type: ignore[misc]
    def __init__(self, start: Formatter, stats: Any) -> None:
        super().__init__()
        self.grammar_stats = stats
        self.output = ServedOutput(start)
        self._start = start
        self._limit: int | None = None
        self._reasoner: Any = None

    def join(self, request: Any) -> None:
        """Raises `ValueError` if the answer is to be closed, and can't be within the request's limit."""
        params, tokenizer = request.sampling_params, request.tokenizer
        stops = [
            params.stop_token_ids,
            request.eos_token_ids,
            tokenizer and tokenizer.additional_stop_token_ids,
        ]
        self.output = ServedOutput(self._start, [token for group in stops for token in group or ()])
        # A prefill server cuts `max_new_tokens` down to the one token that it hands to the decode server.
        if closes_answers() and get_disagg().disaggregation_mode != "prefill":
            self._limit = params.max_new_tokens
            self._reasoner = None if request.grammar is self else weakref.proxy(request.grammar)
            self.output.limit_to(params.max_new_tokens)

    def accept_token(self, token: int) -> None:
        self._settle_budget()
        self.output.accept([token])
        self.current_token = token

    def try_accept_tokens(self, tokens: list[int]) -> bool:
        self._settle_budget()
        if self.output.count_allowed(tokens) < len(tokens):
            return False
        for token in tokens:
            self.accept_token(token)
        return True

    def rollback(self, k: int) -> None:
        self.output.rollback(k)

    def is_terminated(self) -> bool:
        return self.output.is_over

    def fill_vocab_mask(self, vocab_mask: Any, idx: int) -> None:
        self._settle_budget()
        self.output.fill(vocab_mask.numpy()[idx])

    def copy(self) -> _Grammar:
        """At the start of the format, for another request."""
        return _Grammar(
            self._start, GrammarStats(dispatch_type=self.grammar_stats.dispatch_type, is_cache_hit=True)
        )

    def _settle_budget(self) -> None:
        """Give the answer the tokens that the reasoning and its two markers have left."""
        reasoner = self._reasoner
        if self._limit is None or reasoner is None or reasoner.reasoning_in_grammar:
            return
        spent = (
            reasoner.tokens_in_think + len(reasoner.think_end_ids) + 1 if reasoner.tokens_in_think >= 0 else 0
        )
        with suppress(ValueError):  # Too few are left, so SGLang will report the answer as cut off.
            self.output.limit_to(self._limit - spent)


@cache
def _wrap_host() -> None:
    _after(GrammarManager, "process_req_with_grammar", lambda _result, _manager, req: _join([req]))
    _after(GrammarManager, "get_ready_grammar_requests", lambda requests, _manager: _join(requests))
    _after(Req, "update_finish_state", lambda _result, request, *_, **__: _mark_if_closed(request))


def _after(owner: type, name: str, hook: Callable[..., None]) -> None:
    """Call a hook after each call of a method, with its result and then its arguments."""
    method = getattr(owner, name)

    @wraps(method)
    def wrapped(*arguments: Any, **keywords: Any) -> Any:
        hook(result := method(*arguments, **keywords), *arguments, **keywords)
        return result

    setattr(owner, name, wrapped)


def _grammar_of(request: Any) -> _Grammar | None:
    grammar = request.grammar
    grammar = grammar.grammar if isinstance(grammar, ReasonerGrammarObject) else grammar
    return grammar if isinstance(grammar, _Grammar) else None


def _join(requests: list[Any]) -> None:
    for request in requests:
        if grammar := _grammar_of(request):
            try:
                grammar.join(request)
            except ValueError as error:
                request.set_finish_with_abort(f"Invalid structured outputs: {error}")


def _mark_if_closed(request: Any) -> None:
    is_stopped = isinstance(request.finished_reason, FINISH_MATCHED_TOKEN)
    if is_stopped and (grammar := _grammar_of(request)) and grammar.output.was_closed:
        request.finished_reason = FINISH_MATCHED_TOKEN(matched=CLOSED)
