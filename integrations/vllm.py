"""A format for each request of vLLM, from version 0.34.

One `FormattersLogitsProcessor` lives in each worker and masks the whole batch. An error there would
take the engine down with every request in it, so formats are checked at admission, and one that
fails later ends only its own output. Where the back end is on, it takes these formats instead.
"""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Any

from constrained.config import EngineGenerationConfig
from constrained.errors import ConstrainedError, IncompleteOutput
from constrained.formatter import Formatter, FormatterBuilder
from constrained.integrations.backends.formats import CACHED_FORMATS
from constrained.integrations.backends.plugins import is_on_in_vllm
from constrained.integrations.support.extras import needs_extra
from constrained.integrations.support.rows import FormatPosition, after_prompt, mask_rows, special_among
from constrained.integrations.support.vocabularies import VocabProcessors, of_transformers
from constrained.vocabulary import Vocabulary

with needs_extra("vllm"):
    import torch
    from vllm.reasoning import ReasoningParserManager
    from vllm.tokenizers import cached_tokenizer_from_config
    from vllm.v1.worker.gpu.sample.logits_processor import LogitsProcessor

    from constrained.integrations.support.vllm_requests import (
        Recipe,
        built_recipe,
        format_argument,
        is_for_backend,
        read_recipe,
    )

__all__ = [
    "FormattersLogitsProcessor",
    "RequestFormats",
    "create_engine_vocabulary",
    "create_formatters_logits_processor",
]

_logger = logging.getLogger(__name__)
_BYTES = Vocabulary([bytes([byte]) for byte in range(256)], eos_token_ids=[256])
_CONFLICTING_SETTINGS = ("structured_outputs", "thinking_token_budget", "trace_decode_token_ids")
"""The settings by which vLLM itself decides on tokens, whatever a format allows."""


def create_engine_vocabulary(tokenizer: Any, vocab_processors: VocabProcessors = None) -> Vocabulary:
    """The vocabulary of `llm.get_tokenizer()`."""
    return of_transformers(tokenizer, vocab_processors)


def create_formatters_logits_processor(
    llm: Any,
    formatter_builders: FormatterBuilder | Sequence[FormatterBuilder | None],
    configs: Sequence[EngineGenerationConfig] | None = None,
    vocab_processors: VocabProcessors = None,
    *,
    max_tokens: int | None = None,
) -> RequestFormats:
    """Formats for `llm.generate`: one for all prompts, or one for each, where None is free text.

    `max_tokens` is a budget within which every output is whole.
    """
    names = (FormattersLogitsProcessor, f"{__name__}:FormattersLogitsProcessor")
    if not (is_on_in_vllm() or any(each in names for each in llm.model_config.logits_processors or ())):
        raise ValueError(
            "vLLM would ignore the formats; set CONSTRAINED_VLLM_BACKEND=1 before making the LLM, "
            "or use LLM(logits_processors=[FormattersLogitsProcessor])"
        )
    builders = formatter_builders if isinstance(formatter_builders, Sequence) else [formatter_builders]
    configs = [EngineGenerationConfig()] * len(builders) if configs is None else configs
    if not builders or len(configs) != len(builders):
        raise ValueError(f"there are {len(builders)} formats and {len(configs)} configs")
    if not all(config.reset_at_beginning for config in configs):
        raise ValueError("each request starts its format afresh; to resume an output, use read_prompt")
    recipes = [
        Recipe(builder, config.read_prompt, vocab_processors, max_tokens) if builder else None
        for builder, config in zip(builders, configs, strict=True)
    ]
    return RequestFormats(recipes, create_engine_vocabulary(llm.get_tokenizer(), vocab_processors))


class RequestFormats:
    """The caller's side: it puts formats into requests, and reads their outputs."""

    def __init__(self, recipes: Sequence[Recipe | None], vocabulary: Vocabulary) -> None:
        self._recipes = recipes
        self._formatters = [
            recipe and recipe.builder.build(vocabulary, max_tokens=recipe.max_tokens) for recipe in recipes
        ]

    def sampling_params(self, params: Any) -> Any:
        """Copies of a `SamplingParams` that carry the formats: one for all prompts, or a list."""
        copies = [params.clone() for _ in self._recipes]
        for copy, recipe in zip(copies, self._recipes, strict=True):
            if recipe:
                copy.extra_args = (copy.extra_args or {}) | recipe.as_arguments()
        return copies[0] if len(copies) == 1 else copies

    def replay(self, outputs: Sequence[Any]) -> list[Formatter | None]:
        """A formatter for each completion of each request, in order; None for free text.

        Each has the completion's `text` and `captures`, and is completed unless that was cut off.
        """
        if len(self._recipes) not in (1, len(outputs)):
            raise ValueError(f"there are {len(self._recipes)} formats for {len(outputs)} requests")
        formatters: list[Formatter | None] = []
        for number, request in enumerate(outputs):
            place = number % len(self._recipes)
            recipe, start = self._recipes[place], self._formatters[place]
            prompt = request.prompt_token_ids if recipe and recipe.read_prompt else []
            formatters += [start and _replayed(start, prompt, completion) for completion in request.outputs]
        return formatters

    def captures(self, outputs: Sequence[Any]) -> list[dict[str, Any] | None]:
        """The captures of each completion of each request; `IncompleteOutput` if one is not whole."""
        formatters = self.replay(outputs)
        for number, formatter in enumerate(formatters):
            if formatter and not formatter.is_completed():
                reason = f"completion {number} was cut off; raise max_tokens, or see the engine's log"
                raise IncompleteOutput(reason, text=formatter.text)
        return [formatter.captures if formatter else None for formatter in formatters]


def _replayed(start: Formatter, prompt: list[int], completion: Any) -> Formatter:
    stop = [completion.stop_reason] if isinstance(completion.stop_reason, int) else []
    row = FormatPosition.start(after_prompt(start, prompt), special_among(stop, start.vocabulary.tokens))
    return row.after(completion.token_ids).formatter


@dataclass
class _RequestSlot:
    row: FormatPosition
    unread: int
    """Where the tokens begin that the row has not seen."""
    prompt_length: int = 0
    reasoning: _Reasoning | None = None
    """Until it has ended."""


class _Reasoning:
    """Finds where a request's reasoning ends, by vLLM's own parser."""

    def __init__(self, parser: Any) -> None:
        self._parser = parser
        self._tokens: list[int] = []

    def answer_in(
        self, tokens: list[int], prompt: Sequence[int] = (), *, keep: bool = True
    ) -> list[int] | None:
        """The tokens that follow the reasoning, or None if it goes on. A draft's tokens are not kept."""
        self._tokens += prompt
        if prompt and self._parser.is_reasoning_end(self._tokens):
            return tokens
        known, answer = len(self._tokens), None
        for count, token in enumerate(tokens, 1):
            self._tokens.append(token)
            if self._parser.is_reasoning_end_streaming(self._tokens, [token]):
                answer = tokens[count:]
                break
        if not keep:
            del self._tokens[known:]
        return answer


class FormattersLogitsProcessor(LogitsProcessor):  # type: ignore[misc]
    """Pass this class to `LLM(logits_processors=[...])`; vLLM makes the instances."""

    def __init__(self, vllm_config: Any, req_states: Any) -> None:
        self._tokenizer = cached_tokenizer_from_config(vllm_config.model_config)
        if self._tokenizer is None or self._tokenizer.eos_token_id is None:
            raise ValueError("formats need a tokenizer with an end token, so skip_tokenizer_init must be off")
        self._requests = req_states
        self._slots: dict[int, _RequestSlot] = {}
        self._failed = FormatPosition.start(self._build("regex", "x")[0])._replace(is_broken=True)
        """Replaces a format that has failed, and allows only the end token."""
        self._reasoning_parser = _reasoning_parser(getattr(vllm_config, "structured_outputs_config", None))

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        """Raise `ValueError` for a request whose format is bad. vLLM calls this at admission."""
        if not is_for_backend(sampling_params) and (argument := format_argument(sampling_params.extra_args)):
            for setting in _CONFLICTING_SETTINGS:
                if getattr(sampling_params, setting, None) is not None:
                    raise ValueError(f"a request can have a format or {setting}, not both")
            _check(*argument)

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        """Start the format of the request in a slot, and return whether it has one."""
        self._slots.pop(req_idx, None)
        try:
            if is_for_backend(sampling_params) or not (
                argument := format_argument(sampling_params.extra_args)
            ):
                return False
            formatter, read_prompt = self._build(*argument)
            ends = special_among(sampling_params.all_stop_token_ids, formatter.vocabulary.tokens)
            length = int(self._requests.prompt_len.np[req_idx])
            slot = _RequestSlot(FormatPosition.start(formatter, ends), 0 if read_prompt else length, length)
            if self._reasoning_parser and argument[0] != "builder":  # That describes any reasoning too.
                slot.unread, slot.reasoning = 0, _Reasoning(self._reasoning_parser(self._tokenizer))
            self._slots[req_idx] = slot
        except Exception:  # Unpickling may raise anything.
            _logger.exception("a request's format cannot be built, so its output is empty")
            self._slots[req_idx] = _RequestSlot(self._failed, 0)
        return True

    def apply(self, logits: torch.Tensor, ctx: Any) -> torch.Tensor:
        """Mask the rows of the requests that have a format, in place, and return the logits."""
        if numbers := [number for number in ctx.idx_mapping_np.tolist() if number in self._slots]:
            self._read_new_tokens(numbers)
            rows: list[FormatPosition | None] = []
            for number, drafts in _layout(ctx, len(logits)):
                slot = self._slots.get(number)
                rows += self._rows(slot, drafts) if slot else [None] * (1 + len(drafts))
            self._mask(logits, rows)
        return logits

    def _build(self, kind: str, text: str, max_tokens: int | None = None) -> tuple[Formatter, bool]:
        return built_recipe(self._tokenizer, self._requests.vocab_size, kind, text, max_tokens)

    def _rows(self, slot: _RequestSlot, drafts: list[int]) -> list[FormatPosition | None]:
        """A request has a row of its own, and then one after each of its draft tokens."""
        answer = slot.reasoning.answer_in(drafts, keep=False) if slot.reasoning else drafts
        if answer is None:
            return [None] * (1 + len(drafts))
        rows = accumulate(answer, lambda row, token: self._after(row, [token]), initial=slot.row)
        return [*[None] * (len(drafts) - len(answer)), *rows]

    def _read_new_tokens(self, numbers: list[int]) -> None:
        """Advance the requests. Their tokens are on the device, and two copies fetch them all."""
        slots, history = [self._slots[number] for number in numbers], self._requests.all_token_ids.gpu
        totals = self._requests.total_len.gpu[numbers].tolist()
        pieces = [
            history[n, slot.unread : total] for n, slot, total in zip(numbers, slots, totals, strict=True)
        ]
        on_host = torch.split(torch.cat(pieces).cpu(), [len(piece) for piece in pieces])
        for slot, total, piece in zip(slots, totals, on_host, strict=True):
            tokens, border = piece.tolist(), max(slot.prompt_length - slot.unread, 0)
            slot.unread = total
            if not slot.reasoning:
                slot.row = self._after(slot.row, tokens[border:], prompt=tokens[:border])
            elif (answer := slot.reasoning.answer_in(tokens[border:], tokens[:border])) is not None:
                slot.row, slot.reasoning = self._after(slot.row, answer), None

    def _after(self, row: FormatPosition, tokens: list[int], prompt: Sequence[int] = ()) -> FormatPosition:
        try:
            if prompt:
                row = row._replace(formatter=after_prompt(row.formatter, prompt))
            return row.after(tokens)
        except ConstrainedError:
            _logger.exception("a request's format has failed, so its output ends here")
            return self._failed

    def _mask(self, logits: torch.Tensor, rows: list[FormatPosition | None]) -> None:
        try:
            mask_rows(logits, rows)
        except ValueError:
            for number, row in enumerate(rows):
                try:
                    mask_rows(logits[number : number + 1], [row])
                except ValueError:
                    _logger.exception("a request's format has failed, so its output ends here")
                    mask_rows(logits[number : number + 1], [self._failed])


def _reasoning_parser(options: Any) -> Any:
    """The class of the server's reasoning parser, if formats wait for it."""
    if options is None or not options.reasoning_parser or options.enable_in_reasoning:
        return None
    if options.reasoning_parser_plugin:
        ReasoningParserManager.import_reasoning_parser(options.reasoning_parser_plugin)
    return ReasoningParserManager.get_reasoning_parser(options.reasoning_parser)


def _layout(ctx: Any, row_count: int) -> list[tuple[int, list[int]]]:
    """Each request's slot and draft tokens, in the order of the rows. Only drafts need the device."""
    if row_count == len(ctx.idx_mapping_np):
        return [(number, []) for number in ctx.idx_mapping_np.tolist()]
    layout: list[tuple[int, list[int]]] = []
    rows = torch.stack([ctx.expanded_idx_mapping, ctx.expanded_local_pos, ctx.input_ids]).T.tolist()
    for number, place, token in rows:
        if place:
            layout[-1][1].append(token)
        else:
            layout.append((number, []))
    return layout


@lru_cache(CACHED_FORMATS)
def _check(kind: str, text: str, max_tokens: int | None) -> None:
    """Admission has no tokenizer at hand, so a budget is checked at one byte per token."""
    recipe = read_recipe(kind, text, max_tokens)
    if kind != "builder":  # Its sender has built it on the real vocabulary, whose special tokens it may name.
        recipe.builder.build(_BYTES, max_tokens=max_tokens)
