"""A format as a filter for the generators and the sampler of ExLlamaV2."""

from __future__ import annotations

import copy
import inspect
import traceback
from typing import Any

from constrained.config import EngineGenerationConfig
from constrained.errors import TokenRejected
from constrained.formatter import Formatter, FormatterBuilder
from constrained.generation.healing import healing_tokens
from constrained.integrations.support.extras import needs_extra
from constrained.integrations.support.rows import FormatPosition, mask_rows
from constrained.integrations.support.vocabularies import VocabProcessors, end_tokens, of_tokenizers
from constrained.vocabulary import Vocabulary

with needs_extra("exllamav2"):
    import torch
    from exllamav2.generator import ExLlamaV2DynamicJob
    from exllamav2.generator.filters import ExLlamaV2Filter

__all__ = ["FormatterFilter", "create_engine_vocabulary", "create_formatter_filter"]


def create_engine_vocabulary(tokenizer: Any, vocab_processors: VocabProcessors = None) -> Vocabulary:
    """The vocabulary of an `ExLlamaV2Tokenizer`, with all of the model's end tokens."""
    generation = tokenizer.config.generation_config or {}
    ends = end_tokens(tokenizer.eos_token_id, generation.get("eos_token_id"))
    return of_tokenizers(tokenizer, tokenizer.tokenizer_model.hf_tokenizer, ends, vocab_processors)


def create_formatter_filter(
    model: Any,
    tokenizer: Any,
    formatter_builder: FormatterBuilder,
    engine_config: EngineGenerationConfig | None = None,
    vocab_processors: VocabProcessors = None,
    *,
    max_tokens: int | None = None,
) -> FormatterFilter:
    """A filter for one output at a time. `max_tokens` is a budget within which every output is whole."""
    vocabulary = create_engine_vocabulary(tokenizer, vocab_processors)
    formatter = formatter_builder.build(vocabulary, max_tokens=max_tokens)
    return FormatterFilter(model, tokenizer, formatter, engine_config)


class FormatterFilter(ExLlamaV2Filter):  # type: ignore[misc]
    """Masks logits, or lists the allowed tokens where another filter in the stack can do only that."""

    def __init__(
        self, model: Any, tokenizer: Any, formatter: Formatter, config: EngineGenerationConfig | None = None
    ) -> None:
        super().__init__(model, tokenizer)
        self.formatter = formatter
        self._config = config or EngineGenerationConfig()
        self._healed: dict[int, bytes] = {}
        """While the prompt's last token is drawn again: each token that may replace it, and what it adds."""

    @property
    def formatter_captures(self) -> dict[str, Any]:
        """Empty until the output is completed."""
        return self.formatter.captures

    def is_completed(self) -> bool:
        """Whether the output is whole and has ended."""
        return self.formatter.is_completed()

    def reset(self) -> None:
        """Go back to the start of the format."""
        self.formatter.reset()
        self._healed = {}

    def clone(self, c: FormatterFilter | None = None) -> FormatterFilter:
        """An independent filter at the same point, made in `c` if that is given."""
        twin = FormatterFilter.__new__(type(self)) if c is None else c
        twin.__dict__.update(vars(self), formatter=self.formatter.clone(), _config=copy.copy(self._config))
        return twin

    def begin(self, prefix_str: str | list[str] | None = None) -> None:
        """The prefix is the text of a token under healing; with `read_prompt`, the start of the format."""
        if _is_called_by_healing_job():
            raise ValueError(
                "the dynamic generator lets a healed token pass all filters; turn token_healing off"
            )
        prefix = "".join(prefix_str or "").encode()
        self._healed = {}
        if self._config.reset_at_beginning:
            self.formatter.reset()
        if self._config.read_prompt:
            self.formatter.accept_bytes(prefix)
        elif prefix:
            self._healed = healing_tokens(self.formatter.vocabulary, prefix, self.formatter)
            if not self._healed:
                raise ValueError(
                    f"no token begins with {prefix!r}, so it cannot be healed; turn token_healing off"
                )

    def feed(self, token: Any) -> None:
        """Take the token that was drawn, or raise `TokenRejected`."""
        token, formatter = int(token), self.formatter
        if self._healed:
            if token not in self._healed:
                raise TokenRejected(f"token {token} does not both heal the prompt and begin the format")
            formatter.accept_bytes(self._healed[token])
            self._healed = {}
        elif not formatter.is_completed():
            try:
                formatter.accept_token(token)
            except TokenRejected:
                padding = self.tokenizer.pad_token_id  # The base generator feeds it for its stop token.
                if formatter.can_stop() and token in (padding, self.tokenizer.eos_token_id):
                    formatter.finish()
                elif token != padding:
                    raise

    def next(self) -> tuple[list[int], list[int]]:
        """The allowed tokens, ascending, and those of them that end the output."""
        if self._healed:
            return sorted(self._healed), []
        if self.formatter.is_completed():
            return [self.tokenizer.eos_token_id], [self.tokenizer.eos_token_id]
        ends = sorted(self.formatter.vocabulary.eos_token_ids) if self.formatter.can_stop() else []
        return self.formatter.get_allowed_tokens_since_last_computation(), ends

    def can_mask_logits(self) -> bool:
        """True until the format is completed. Then only `next` can say that a token ends the output."""
        return not self.formatter.is_completed()

    def prepare_logit_mask(self) -> bool:
        """Always True; the mask is computed in `mask_logits`."""
        return True

    def mask_logits(self, logits: torch.Tensor) -> torch.Tensor:
        """Set the logits of forbidden tokens to minus infinity, in place, and return the logits."""
        if self._healed:
            tokens = list(self._healed)
            allowed = logits[tokens]
            logits.fill_(-torch.inf)[tokens] = allowed
        else:
            mask_rows(
                logits.unsqueeze(0), [FormatPosition.start(self.formatter, [self.tokenizer.eos_token_id])]
            )
        return logits

    def use_background_worker(self) -> bool:
        """Always True, or else the generator would ask every filter for a list in place of a mask."""
        return True

    def background_next(self, pool: object) -> None:
        """Does nothing: a list takes less time than a thread needs to wake."""

    def background_prepare_logit_mask(self, pool: object) -> None:
        """Does nothing: a mask takes less time than a thread needs to wake."""


def _is_called_by_healing_job() -> bool:
    """A dynamic job tells its filters nothing of its token healing, so it is looked up on the stack."""
    callers = (frame.f_locals.get("self") for frame, _ in traceback.walk_stack(inspect.currentframe()))
    return any(isinstance(job, ExLlamaV2DynamicJob) and job.prefix_token is not None for job in callers)
