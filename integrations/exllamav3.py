"""A format as a filter for the jobs of ExLlamaV3."""

from __future__ import annotations

from itertools import chain
from typing import Any, NoReturn

from constrained.bitmask import set_allowed, zeros
from constrained.formatter import Formatter, FormatterBuilder
from constrained.integrations.support.extras import needs_extra
from constrained.integrations.support.rows import FormatPosition, batch_bitmask
from constrained.integrations.support.vocabularies import VocabProcessors, end_tokens, of_tokenizers
from constrained.vocabulary import Vocabulary

with needs_extra("exllamav3"):
    import torch
    from exllamav3 import Filter

__all__ = ["FormatterFilter", "create_engine_vocabulary", "create_formatter_filter"]


def create_engine_vocabulary(tokenizer: Any, vocab_processors: VocabProcessors = None) -> Vocabulary:
    """The vocabulary of an `exllamav3.Tokenizer`, with all of the model's end tokens."""
    ends = end_tokens(tokenizer.eos_token_id, tokenizer.config.eos_token_id_list)
    return of_tokenizers(tokenizer, tokenizer.tokenizer, ends, vocab_processors)


def create_formatter_filter(
    tokenizer: Any,
    formatter_builder: FormatterBuilder,
    *,
    trigger_token: int | None = None,
    prefix_str: str | None = None,
    eos_after_completed: bool = True,
    vocab_processors: VocabProcessors = None,
    max_tokens: int | None = None,
) -> FormatterFilter:
    """A filter for one job at a time.

    Args:
        trigger_token: The format begins after this token, and not before.
        prefix_str: The beginning of the format, which the prompt already holds.
        eos_after_completed: Whether the job ends with the format, or goes on with free text.
        max_tokens: A budget within which the format is whole.
    """
    vocabulary = create_engine_vocabulary(tokenizer, vocab_processors)
    formatter = formatter_builder.build(vocabulary, max_tokens=max_tokens)
    return FormatterFilter(tokenizer, formatter, trigger_token, prefix_str, eos_after_completed)


class FormatterFilter(Filter):  # type: ignore[misc]
    """A formatter as an ExLlamaV3 filter. The arguments are those of `create_formatter_filter`."""

    def __init__(
        self,
        tokenizer: Any,
        formatter: Formatter,
        trigger_token: int | None = None,
        prefix_str: str | None = None,
        eos_after_completed: bool = True,
    ) -> None:
        super().__init__(tokenizer, trigger_token, prefix_str, eos_after_completed)
        self.formatter = formatter
        self._has_failed = False
        self.reset()

    @property
    def formatter_captures(self) -> dict[str, Any]:
        """Empty until the output is completed."""
        return self.formatter.captures

    def attach(self, job: Any) -> None:
        """Join a job. One with token healing is refused, unless there is a trigger token."""
        is_healing = job.new_tokens < 0
        super().attach(job)
        self._has_failed = False
        if is_healing and self.trigger_token is None:
            self._fail(ValueError("ExLlamaV3 lets a healed token pass all filters; turn token_healing off"))

    def reset(self) -> None:
        """Go back to the start of the format, and read `prefix_str`."""
        self.formatter.reset()
        if self.prefix_str:
            self.formatter.accept_bytes(self.prefix_str.encode())

    def accept_token(self, token: int) -> None:
        """Take the token that was drawn. One that is not allowed fails the job with `TokenRejected`."""
        try:
            if not self._has_failed:
                self.formatter.accept_token(token)
        except ValueError as error:
            self._fail(error)

    def rollback_tokens(self, num_tokens: int) -> bool:
        """Undo the last tokens. Always returns True."""
        if not self._has_failed:
            self.formatter.rollback(num_tokens)
        return True

    def is_completed(self) -> bool:
        """Whether the output is whole and has ended."""
        return self.formatter.is_completed()

    def get_next_logit_mask(self) -> torch.Tensor:
        """The allowed tokens, as an int32 bitmask of one row."""
        try:
            if not self._has_failed:
                position = FormatPosition.start(self.formatter)
                return torch.from_numpy(batch_bitmask([position], self.vocab_size or 0))
        except ValueError as error:
            self._fail(error)
        # The job fails at the next step. Until then it must not stop, as if the output were whole.
        vocabulary = self.formatter.vocabulary
        fillers = chain(vocabulary.special_tokens.values(), vocabulary.tokens)
        stops = {*vocabulary.eos_token_ids, *self.job.stop_tokens}
        words = zeros(max(vocabulary.size, self.vocab_size))
        set_allowed(words, next(token for token in fillers if token not in stops), True)
        return torch.from_numpy(words[None])

    def use_background_worker(self) -> bool:
        """Always False: a mask takes less time than a thread needs to wake."""
        return False

    def _fail(self, error: ValueError) -> None:
        """Fail this job alone. An error in a filter would end the generator, with all of its jobs.

        The generator calls each job's `prefill` at every step, and does contain an error there.
        """
        if self.job is None or not hasattr(self.job.generator, "reap_failed_job"):
            raise error

        def prefill(*_: Any) -> NoReturn:
            raise error

        self.job.prefill = prefill
        self._has_failed = True
