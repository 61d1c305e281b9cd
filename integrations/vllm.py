"""A format for each request of vLLM, from version 0.34.

One `FormattersLogitsProcessor` lives in each worker and masks the whole batch. An error there would
take the engine down with every request in it, so formats are checked at admission, and one that
fails later ends only its own output.
"""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from constrained.config import EngineGenerationConfig
from constrained.errors import ConstrainedError, IncompleteOutput
from constrained.formatter import Formatter, FormatterBuilder
from constrained.integrations.support.extras import needs_extra
from constrained.integrations.support.rows import FormatPosition, after_prompt, mask_rows, special_among
from constrained.integrations.support.vocabularies import VocabProcessors, of_transformers
from constrained.vocabulary import Vocabulary

with needs_extra("vllm"):
    import torch
    from vllm.tokenizers import cached_tokenizer_from_config
    from vllm.v1.worker.gpu.sample.logits_processor import LogitsProcessor

    from constrained.integrations.support.vllm_requests import Recipe, format_argument, read_recipe

__all__ = [
    "FormattersLogitsProcessor",
    "RequestFormats",
    "create_engine_vocabulary",
    "create_formatters_logits_processor",
]

_logger = logging.getLogger(__name__)
_BYTES = Vocabulary([bytes([byte]) for byte in range(256)], eos_token_ids=[256])
_CACHED_FORMATS = 128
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
    if not any(processor in names for processor in llm.model_config.logits_processors or ()):
        raise ValueError(
            "vLLM would ignore the formats; use LLM(logits_processors=[FormattersLogitsProcessor])"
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


class FormattersLogitsProcessor(LogitsProcessor):  # type: ignore[misc]
    """Pass this class to `LLM(logits_processors=[...])`; vLLM makes the instances."""

    def __init__(self, vllm_config: Any, req_states: Any) -> None:
        self._tokenizer = cached_tokenizer_from_config(vllm_config.model_config)
        if self._tokenizer is None or self._tokenizer.eos_token_id is None:
            raise ValueError("formats need a tokenizer with an end token, so skip_tokenizer_init must be off")
        self._requests = req_states
        self._slots: dict[int, _RequestSlot] = {}
        self._built = lru_cache(_CACHED_FORMATS)(self._build)
        self._failed = FormatPosition.start(self._build("regex", "x")[0])._replace(is_broken=True)
        """Replaces a format that has failed, and allows only the end token."""

    @classmethod
    def validate_params(cls, sampling_params: Any) -> None:
        """Raise `ValueError` for a request whose format is bad. vLLM calls this at admission."""
        if argument := format_argument(sampling_params.extra_args):
            for setting in _CONFLICTING_SETTINGS:
                if getattr(sampling_params, setting, None) is not None:
                    raise ValueError(f"a request can have a format or {setting}, not both")
            _check(*argument)

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        """Start the format of the request in a slot, and return whether it has one."""
        self._slots.pop(req_idx, None)
        try:
            if not (argument := format_argument(sampling_params.extra_args)):
                return False
            formatter, read_prompt = self._built(*argument)
            ends = special_among(sampling_params.all_stop_token_ids, formatter.vocabulary.tokens)
            length = int(self._requests.prompt_len.np[req_idx])
            self._slots[req_idx] = _RequestSlot(
                FormatPosition.start(formatter, ends), 0 if read_prompt else length, length
            )
        except Exception:  # Unpickling may raise anything.
            _logger.exception("a request's format cannot be built, so its output is empty")
            self._slots[req_idx] = _RequestSlot(self._failed, 0)
        return True

    def apply(self, logits: torch.Tensor, ctx: Any) -> torch.Tensor:
        """Mask the rows of the requests that have a format, in place, and return the logits."""
        if numbers := [number for number in ctx.idx_mapping_np.tolist() if number in self._slots]:
            self._read_new_tokens(numbers)
            layout = torch.stack([ctx.expanded_idx_mapping, ctx.expanded_local_pos, ctx.input_ids]).T.tolist()
            rows: list[FormatPosition | None] = []
            for number, drafts, token in layout:
                if drafts and rows[-1]:  # A request has a row for each of its draft tokens, after its own.
                    rows.append(self._after(rows[-1], [token]))
                else:
                    rows.append(self._slots[number].row if number in self._slots else None)
            self._mask(logits, rows)
        return logits

    def _build(self, kind: str, text: str, max_tokens: int | None = None) -> tuple[Formatter, bool]:
        recipe = read_recipe(kind, text, max_tokens)
        vocabulary = create_engine_vocabulary(self._tokenizer, recipe.vocab_processors)
        return recipe.builder.build(vocabulary, max_tokens=recipe.max_tokens), recipe.read_prompt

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
            slot.row, slot.unread = self._after(slot.row, tokens[border:], prompt=tokens[:border]), total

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


@lru_cache(_CACHED_FORMATS)
def _check(kind: str, text: str, max_tokens: int | None) -> None:
    """Admission has no tokenizer at hand, so a budget is checked at one byte per token."""
    recipe = read_recipe(kind, text, max_tokens)
    if kind != "builder":  # Its sender has built it on the real vocabulary, whose special tokens it may name.
        recipe.builder.build(_BYTES, max_tokens=max_tokens)
