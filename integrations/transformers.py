"""Formats for `model.generate` of transformers, in all of its modes.

Beams reorder rows, and drafts go back to shorter texts, so a row's formatter is found by the tokens
that the row has generated, never by its place or by counting calls.

A logits processor is told neither when a call of `generate` begins nor which token ends it, and
tokens alone cannot show it: a new prompt may look like the next step of the last output. So the
processor looks up the running call, and adds a watcher that stops nothing to its stopping criteria.
Driven by any other loop, it goes by the tokens.
"""

from __future__ import annotations

import copy
import inspect
import weakref
from collections.abc import Callable, Sequence
from itertools import dropwhile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

try:
    import torch
    from transformers import GenerationMixin, LogitsProcessor, LogitsProcessorList, StoppingCriteria
except ImportError as error:
    raise ImportError(
        f"this adapter needs the 'hf' extra: pip install 'constrained-llm[hf]' ({error})"
    ) from error

from constrained.config import EngineGenerationConfig
from constrained.errors import IncompleteOutput, TokenRejected
from constrained.formatter import Formatter, FormatterBuilder, fill_bitmasks
from constrained.masking import apply_bitmask
from constrained.vocabulary import Vocabulary
from constrained.vocabulary._tokenizers import read_respelled

__all__ = [
    "FormattersLogitsProcessor",
    "FormattersStoppingCriteria",
    "create_engine_vocabulary",
    "create_formatter_logits_processor",
    "create_formatter_logits_processor_list",
]

_Builders = FormatterBuilder | Sequence[FormatterBuilder | None]
_Configs = Sequence[EngineGenerationConfig] | None
_VocabProcessors = Sequence[Callable[[dict[bytes, bytes]], None]] | None

_GENERATE = inspect.unwrap(GenerationMixin.generate).__code__
_vocabularies: weakref.WeakKeyDictionary[Any, tuple[object, Vocabulary]] = weakref.WeakKeyDictionary()


def create_engine_vocabulary(tokenizer: Any, vocab_processors: _VocabProcessors = None) -> Vocabulary:
    """A tokenizer's vocabulary. It is read once, so that all formats share its cache.

    For a tokenizer that spells bytes in a way of its own, each of `vocab_processors` fills a dict
    of replacements, which turn the UTF-8 of the tokens' names into their bytes.
    """
    if vocab_processors is not None:
        table = read_respelled(tokenizer, vocab_processors)
        return Vocabulary(table.tokens, eos_token_ids=table.eos_token_ids, special_tokens=table.special_tokens)
    version = (len(tokenizer), tokenizer.eos_token_id, tokenizer.all_special_ids)
    if tokenizer not in _vocabularies or _vocabularies[tokenizer][0] != version:
        _vocabularies[tokenizer] = (version, Vocabulary.from_tokenizer(tokenizer))
    return _vocabularies[tokenizer][1]


def create_formatter_logits_processor(
    tokenizer: Any,
    formatter_builders: _Builders,
    configs: _Configs = None,
    vocab_processors: _VocabProcessors = None,
) -> FormattersLogitsProcessor:
    """A processor with one format for all prompts, or with one for each, where None is free text."""
    vocabulary = create_engine_vocabulary(tokenizer, vocab_processors)
    builders = formatter_builders if isinstance(formatter_builders, Sequence) else [formatter_builders]
    built = {builder: builder.build(vocabulary) for builder in set(builders) if builder is not None}
    formatters = [builder and built[builder].clone() for builder in builders]
    return FormattersLogitsProcessor(formatters, vocabulary.eos_token_ids, configs)


def create_formatter_logits_processor_list(
    tokenizer: Any,
    formatter_builders: _Builders,
    configs: _Configs = None,
    vocab_processors: _VocabProcessors = None,
) -> LogitsProcessorList:
    """The same processor, in the list that `generate` takes."""
    processor = create_formatter_logits_processor(tokenizer, formatter_builders, configs, vocab_processors)
    return LogitsProcessorList([processor])


class FormattersLogitsProcessor(LogitsProcessor):
    """Masks each row's scores by its format, and forces an end token once the format is completed.

    It serves any number of `generate` calls, one at a time.
    """

    def __init__(
        self,
        formatters: Sequence[Formatter | None],
        eos_token_id: int | Sequence[int],
        configs: _Configs = None,
    ) -> None:
        self._formatters = list(formatters)
        self._end_tokens = list(eos_token_id) if isinstance(eos_token_id, Sequence) else [eos_token_id]
        self.configs = [EngineGenerationConfig() for _ in formatters] if configs is None else configs
        if not self._formatters or len(self.configs) != len(self._formatters):
            raise ValueError(f"there are {len(self._formatters)} formats and {len(self.configs)} configs")
        if not self._end_tokens or None in self._end_tokens:
            raise ValueError("there is no end token to finish a row with; set the tokenizer's eos_token")
        sizes = [formatter.vocabulary.size for formatter in formatters if formatter]
        self._size = max(max(self._end_tokens) + 1, 0, *sizes)
        self._watcher = _Watcher(self)
        self._run: _Run | None = None

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> Any:
        call = _running_generate()
        config, criteria = call.get("generation_config"), call.get("prepared_stopping_criteria")
        goes_on = self._run is not None and self._run.leads_to(input_ids)
        if config is not None and config.is_assistant:
            # An assistant may have another tokenizer. Its drafts are checked again in any case.
            if not goes_on or scores.shape[1] != self._current().width:
                return scores
        elif not goes_on or (criteria is not None and self._watcher not in criteria):
            self._begin(input_ids, scores.shape[1], config)
            if criteria is not None:
                criteria.append(self._watcher)
        return self._masked(scores, self._advance(input_ids))

    def replay(self, sequences: Any) -> list[Formatter | None]:
        """A formatter for each sequence that the last `generate` returned; None for free text.

        Each has the sequence's `text` and `captures`, and is completed unless that was cut off.
        """
        run = self._current()
        sequences = getattr(sequences, "sequences", sequences)
        if not run.has_prompts_of(sequences):
            raise ValueError("these are not all the sequences, with their prompts, of the last generate call")
        return [row and row.formatter.clone() for row in copy.copy(run).advance(sequences)]

    def captures(self, sequences: Any) -> list[dict[str, Any] | None]:
        """The captures of each sequence that `generate` returned; `IncompleteOutput` if one is cut off."""
        formatters = self.replay(sequences)
        for number, formatter in enumerate(formatters):
            if formatter and not formatter.is_completed():
                raise IncompleteOutput(f"sequence {number} was cut off; raise max_new_tokens", text=formatter.text)
        return [formatter and formatter.captures for formatter in formatters]

    @property
    def formatters_captures(self) -> list[dict[str, Any] | None]:
        """The captures of each row of the last generation: empty if it was cut off, None for free text."""
        return [formatter and formatter.captures for formatter in self._latest()]

    def is_completed(self) -> list[bool | None]:
        """Whether each row of the last generation is whole; None for free text."""
        return [formatter and formatter.is_completed() for formatter in self._latest()]

    def reset(self) -> None:
        """Forget the last generation. Between calls of `generate` there is no need to."""
        self._run = None
        for formatter in filter(None, self._formatters):
            formatter.reset()

    def _current(self) -> _Run:
        if self._run is None:
            raise ValueError(
                "generate has not called this processor, so its output is not constrained; "
                "cache_implementation='paged' and generate_batch skip logits processors"
            )
        return self._run

    def _latest(self) -> list[Formatter | None]:
        if self._run is None or (len(self._run.prompts) == len(self._formatters) and self._run.beams == 1):
            return self._formatters
        if self._run.beams > 1:
            raise ValueError("beam search picks its sequences at the end; pass them to captures() or replay()")
        return [row and row.formatter for row in self._run.latest]

    def _begin(self, prompts: torch.Tensor, width: int, config: Any) -> None:
        rows, formats = len(prompts), len(self._formatters)
        beams = config.num_beams if config else 1
        copies = max(beams, config.num_return_sequences) if config else max(1, rows // formats)
        if formats not in (1, rows / copies) and (formats != rows or beams > 1):
            raise ValueError(f"there are {formats} formats for {rows // copies} prompts; give one, or one each")
        starts: list[_Row | None] = []
        for row in range(rows):
            number = row * formats // rows
            formatter = self._formatters[number]
            if row % beams:  # The beams of a prompt share a start, so that they can trade places.
                starts.append(starts[-1])
            else:
                starts.append(formatter and _start(formatter, self.configs[number], prompts[row]))
        self._run = _Run(prompts.clone(), starts, width, beams)

    def _advance(self, input_ids: torch.Tensor) -> list[_Row | None]:
        run = self._current()
        rows = run.advance(input_ids)
        if run.beams == 1:  # Formatron programs read the formatters that they passed in.
            for formatter, row in zip(self._formatters, rows[:: len(rows) // len(self._formatters)], strict=True):
                if formatter and row:
                    formatter._move_to(row.formatter)
        return rows

    def _masked(self, scores: torch.Tensor, rows: list[_Row | None]) -> torch.Tensor:
        bitmask = np.empty((len(rows), (max(self._size, scores.shape[1]) + 31) // 32), dtype=np.int32)
        fill_bitmasks([None if row is None or row.is_over else row.formatter for row in rows], bitmask)
        if over := [number for number, row in enumerate(rows) if row and row.is_over]:
            bitmask[over] = _only(self._end_tokens, bitmask.shape[1])
        masked = scores.clone()  # The caller keeps the original as `output_logits`.
        apply_bitmask(masked, bitmask)
        # Where earlier processors, such as `min_new_tokens`, banned all that is left, the format wins.
        if stuck := (masked.amax(dim=1) == -torch.inf).nonzero().flatten().tolist():
            masked[stuck] = 0.0
            apply_bitmask(masked, bitmask)
        return masked


class _Watcher(StoppingCriteria):
    """Shows a processor each new token, the last one too."""

    def __init__(self, processor: FormattersLogitsProcessor) -> None:
        self._processor = processor

    def __call__(self, input_ids: torch.Tensor, scores: Any, **kwargs: Any) -> Any:
        self._processor._advance(input_ids)
        return input_ids.new_zeros(len(input_ids), dtype=torch.bool)


class FormattersStoppingCriteria(StoppingCriteria):
    """Stops each row as soon as its format is completed, which saves the pass for an end token."""

    def __init__(self, processor: FormattersLogitsProcessor) -> None:
        self._processor = processor

    def __call__(self, input_ids: torch.Tensor, scores: Any, **kwargs: Any) -> Any:
        rows = self._processor._advance(input_ids)
        completed = [row is not None and row.formatter.is_completed() for row in rows]
        return input_ids.new_tensor(completed, dtype=torch.bool)


class _Row(NamedTuple):
    formatter: Formatter
    """Shared between rows, so it is cloned before it accepts anything."""
    is_over: bool
    """Whether the output is completed, or holds a forbidden token, as dead beams and drafts do."""

    def after(self, tokens: list[int]) -> _Row:
        if self.is_over:
            return self
        formatter = self.formatter.clone()
        for token in tokens:
            try:
                formatter.accept_token(token)
            except TokenRejected:
                return _Row(formatter, True)
            if formatter.is_completed():  # Padding follows.
                return _Row(formatter, True)
        return _Row(formatter, False)


class _Run:
    """One call of `generate`: its prompts, where their formats start, and its latest rows."""

    def __init__(self, prompts: torch.Tensor, starts: list[_Row | None], width: int, beams: int) -> None:
        self.prompts = prompts
        self.width = width
        self.beams = beams
        self.latest = starts
        self._starts = starts
        self._known: dict[tuple[_Row, bytes], _Row] = {}
        self._longest = prompts.shape[1]

    def leads_to(self, input_ids: torch.Tensor) -> bool:
        """Whether these rows can be a step of this run."""
        rows, length = input_ids.shape
        return rows == len(self.prompts) and length <= self._longest + 1 and self.has_prompts_of(input_ids)

    def has_prompts_of(self, rows: torch.Tensor) -> bool:
        prompts = self.prompts[:: self.beams].to(rows.device)
        copies = len(rows) // len(prompts)
        return copies > 0 and torch.equal(rows[:, : prompts.shape[1]], prompts.repeat_interleave(copies, dim=0))

    def advance(self, input_ids: torch.Tensor) -> list[_Row | None]:
        """The state of each row: one token on from a row of the last step, or else read afresh."""
        outputs = input_ids[:, self.prompts.shape[1] :].cpu().numpy()
        earlier, self._known, self.latest = self._known, {}, []
        for number, output in enumerate(outputs):
            start = row = self._starts[number * len(self._starts) // len(outputs)]
            if start is not None:
                key = (start, output.tobytes())
                if (row := earlier.get(key)) is None:
                    parent = earlier.get((start, output[:-1].tobytes()))
                    row = parent.after(output[-1:].tolist()) if parent else start.after(output.tolist())
                self._known[key] = row
            self.latest.append(row)
        self._longest = max(self._longest, input_ids.shape[1])
        return self.latest


def _running_generate() -> dict[str, Any]:
    """The variables of the `generate` call that is running, if there is one."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_code is not _GENERATE:
        frame = frame.f_back
    return {} if frame is None else frame.f_locals


def _start(formatter: Formatter, config: EngineGenerationConfig, prompt: torch.Tensor) -> _Row:
    start = formatter.clone()
    if config.reset_at_beginning:
        start.reset()
    if config.read_prompt:
        text_tokens = start.vocabulary.tokens
        for token in dropwhile(lambda token: token not in text_tokens, prompt.tolist()):  # Padding, BOS.
            start.accept_token(token)
    return _Row(start, start.is_completed())


def _only(tokens: list[int], words: int) -> NDArray[np.int32]:
    row = np.zeros(words, dtype=np.uint32)
    for token in tokens:
        row[token // 32] |= 1 << token % 32
    return row.view(np.int32)
