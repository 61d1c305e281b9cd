"""The structured-output back end for vLLM 0.32 to 0.35.

vLLM has an interface for back ends but no registry: it names its own in two chains of ifs. `install` replaces
the two methods that hold them. `_admit` runs in the API server, where an error is a 400. `_start` runs in the
engine. All else is vLLM's own: the wait for the end of reasoning, drafts, and applying the bitmask.
"""

from __future__ import annotations

import inspect
import json
import re
import weakref
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

import torch
import vllm
from vllm.exceptions import VLLMValidationError
from vllm.logger import init_logger
from vllm.sampling_params import SamplingParams, StructuredOutputsParams
from vllm.v1.structured_output import StructuredOutputManager
from vllm.v1.structured_output.backend_types import StructuredOutputGrammar
from vllm.v1.structured_output.request import StructuredOutputRequest, get_structured_output_key

from constrained.bitmask import word_count
from constrained.errors import TokenRejected
from constrained.formatter import Formatter
from constrained.integrations.backends.formats import RequestFormat, compiled, served_vocabulary
from constrained.integrations.backends.output import ServedOutput
from constrained.integrations.backends.plugins import NAME, VLLM_VARIABLE, closes_answers
from constrained.integrations.support.rows import after_prompt
from constrained.integrations.support.vllm_requests import (
    IN_EXTRA_ARGS,
    built_recipe,
    format_argument,
    is_for_backend,
)

CLOSED = "token_budget"
"""The `stop_reason` of an answer that the budget has closed."""

_OLDEST, _NEWEST = (0, 32), (0, 35)
_logger = init_logger(f"vllm.{NAME}")  # vLLM shows only the logs under its own name.


def install() -> None:
    """Put the back end in place of vLLM's own, or raise `RuntimeError` if it does not fit this version."""
    if misfit := _misfit():
        raise RuntimeError(
            f"constrained's back end does not fit vLLM {vllm.__version__}: {misfit}. "
            f"Use a vLLM that it knows, or unset {VLLM_VARIABLE}"
        )
    limit = "closed" if closes_answers() else "cut off"
    SamplingParams._validate_structured_outputs = _admit
    StructuredOutputManager.grammar_init = _start
    _logger.info("Structured outputs are by constrained. At max_tokens, an answer is %s.", limit)


def _misfit() -> str | None:
    if not _OLDEST <= tuple(map(int, re.findall(r"\d+", vllm.__version__)[:2])) <= _NEWEST:
        return "it is for versions {}.{} to {}.{}".format(*_OLDEST, *_NEWEST)
    for owner, name, replacement in (
        (SamplingParams, "_validate_structured_outputs", _admit),
        (StructuredOutputManager, "grammar_init", _start),
    ):
        if not hasattr(owner, name) or _parameters(getattr(owner, name)) != _parameters(replacement):
            return f"{owner.__name__}.{name} has changed"
    if not hasattr(StructuredOutputRequest, "reasoning_ended"):
        return "StructuredOutputRequest.reasoning_ended is gone"
    if missing := sorted(_Grammar.__abstractmethods__):
        return f"a grammar now needs {', '.join(missing)}"
    return None


def _parameters(method: Any) -> list[str]:
    return list(inspect.signature(method).parameters)[1:]


def _admit(params: Any, model_config: Any, structured_outputs_config: Any, tokenizer: Any) -> None:
    """Compile a request's format, so that a bad one never reaches the engine."""
    try:
        if format_argument(params.extra_args):
            if params.structured_outputs and not is_for_backend(params):
                raise ValueError("a request can have a format in vllm_xargs or structured outputs, not both")
            params.structured_outputs = StructuredOutputsParams(grammar=IN_EXTRA_ARGS)
        if params.structured_outputs is None or structured_outputs_config is None:
            return
        if tokenizer is None or model_config.is_diffusion:
            raise ValueError("they need a tokenizer, and a model that writes from left to right")
        backend = _Backend(structured_outputs_config, tokenizer, model_config.get_vocab_size())
        output = ServedOutput(backend.start_of(params))
        if _has_budget(params) and params.max_tokens is not None:
            output.limit_to(params.max_tokens)
    except (ValueError, TypeError) as error:
        raise VLLMValidationError(f"Invalid structured outputs: {error}") from error
    # An engine that lacks the plugin refuses this name, and so never answers with another back end.
    params.structured_outputs._backend = NAME


def _start(manager: Any, request: Any) -> None:
    """Compile a request's format on vLLM's threads. The scheduler holds the request back until then."""
    if request.structured_output_request is None:
        return
    config = manager.vllm_config
    # Before 0.35, the manager gets its bitmask from this attribute.
    manager.backend = backend = _Backend(
        config.structured_outputs_config, manager.tokenizer, config.model_config.get_vocab_size()
    )
    argument = format_argument(request.sampling_params.extra_args)
    if argument and argument[0] == "builder":  # It describes the whole output, with any reasoning.
        request.structured_output_request.reasoning_ended = True

    def create() -> _Grammar:
        return _Grammar(backend.start_of(request.sampling_params, request.prompt_token_ids), request, config)

    future: Future[_Grammar] = Future()
    if manager._use_async_grammar_compilation:
        future = manager.executor.submit(create)
    else:
        try:
            future.set_result(create())
        except Exception as error:
            future.set_exception(error)
    request.structured_output_request.grammar = future


def _has_budget(params: Any) -> bool:
    """A builder, or a format with `constrained_max_tokens`, has its own say in that."""
    transfer = (params.extra_args or {}).get("kv_transfer_params")
    if isinstance(transfer, dict) and transfer.get("do_remote_decode"):
        return False  # This server only reads the prompt, so it is asked for one token. Another answers.
    argument = format_argument(params.extra_args)
    return closes_answers() and not (argument and (argument[0] == "builder" or argument[2] is not None))


class _Backend:
    """As vLLM's `StructuredOutputBackend`, whose `compile_grammar` gets too little of a request."""

    def __init__(self, options: Any, tokenizer: Any, vocab_size: int) -> None:
        self.options, self.tokenizer, self.vocab_size = options, tokenizer, vocab_size

    def start_of(self, params: Any, prompt: list[int] | None = None) -> Formatter:
        if argument := format_argument(params.extra_args):
            start, reads_prompt = built_recipe(self.tokenizer, self.vocab_size, *argument)
            return after_prompt(start, prompt) if reads_prompt and prompt else start
        return compiled(
            self._format(params.structured_outputs), served_vocabulary(self.tokenizer, self.vocab_size)
        )

    def _format(self, asked: Any) -> RequestFormat:
        if asked.whitespace_pattern is not None:
            raise ValueError("whitespace_pattern is not supported; disable_any_whitespace is")
        if asked.json_object is False:
            raise ValueError("json_object must be true, or left out")
        option, text = get_structured_output_key(asked)
        is_compact = asked.disable_any_whitespace or self.options.disable_any_whitespace
        whitespace: Any = "compact" if is_compact else "flexible"
        if option.name == "JSON_OBJECT":
            return RequestFormat("json", json.dumps({"type": "object"}), whitespace)
        extra_keys = not (asked.disable_additional_properties or self.options.disable_additional_properties)
        return RequestFormat(option.name.lower(), text, whitespace, extra_keys)

    def allocate_token_bitmask(self, max_num_seqs: int) -> torch.Tensor:
        return torch.full((max_num_seqs, word_count(self.vocab_size)), -1, dtype=torch.int32, device="cpu")

    def destroy(self) -> None:
        compiled.cache_clear()


class _Grammar(StructuredOutputGrammar):  # type: ignore[misc]
    def __init__(self, start: Formatter, request: Any, config: Any) -> None:
        params = request.sampling_params
        self._output = ServedOutput(start, params.all_stop_token_ids)
        self._request: Any = weakref.proxy(request)  # A cycle would keep the request's images alive.
        self._ignores_end = params.ignore_eos
        self._most_drafts = config.num_speculative_tokens
        self._limit = min(request.max_tokens, config.model_config.max_model_len - request.num_prompt_tokens)
        self._is_budget_open = _has_budget(params)
        """Whether the budget is yet to be fixed, as it is once the length of the reasoning is known."""
        self._settle_budget(for_good=False)
        self._output.prepare()

    def accept_tokens(self, request_id: str, tokens: list[int]) -> bool:
        # A draft follows its mask, so if the budget is still open, these tokens are already in the request.
        self._settle_budget(in_request=len(tokens))
        try:
            self._output.accept(tokens)
        except ValueError as error:
            if not isinstance(error, TokenRejected):  # That may be only a wrong draft.
                _logger.error("The format of request %s has failed: %s", request_id, error)
            return False
        if self._request.is_finished() and self._output.was_closed:
            self._request.stop_reason = CLOSED
        return True

    def validate_tokens(self, tokens: list[int]) -> list[int]:
        self._settle_budget()
        return tokens[: self._output.count_allowed(tokens)]

    def rollback(self, num_tokens: int) -> None:
        self._output.rollback(num_tokens)

    def fill_bitmask(self, bitmask: torch.Tensor, batch_index: int) -> None:
        self._settle_budget()
        self._output.fill(bitmask.numpy()[batch_index])

    def is_terminated(self) -> bool:
        """vLLM would then stop masking, so under `ignore_eos` end tokens follow for ever instead."""
        return self._output.is_over and not self._ignores_end

    def reset(self) -> None:
        self._output.reset()

    def _settle_budget(self, in_request: int = 0, *, for_good: bool = True) -> None:
        """Give the answer the tokens that the reasoning has left."""
        if not self._is_budget_open:
            return
        spent = self._request.num_output_tokens
        if self._request.structured_output_request.reasoning_ended is False:
            spent += self._most_drafts  # The reasoning ends, if at all, somewhere in a draft.
        else:
            spent -= in_request
            self._is_budget_open = not for_good
        with suppress(ValueError):  # Too few are left, so vLLM will report the answer as cut off.
            self._output.limit_to(self._limit - spent)
