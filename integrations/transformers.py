"""Formats and samplers for `model.generate` of transformers, in all of its modes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from constrained.config import EngineGenerationConfig
from constrained.formatter import FormatterBuilder
from constrained.integrations.support.extras import needs_extra
from constrained.integrations.support.vocabularies import VocabProcessors, of_transformers
from constrained.vocabulary import Vocabulary

with needs_extra("hf"):
    from transformers import LogitsProcessorList

    from constrained.integrations.support.transformers_formats import (
        FormattersLogitsProcessor,
        FormattersStoppingCriteria,
    )
    from constrained.integrations.support.transformers_sampler import SamplerLogitsProcessor

__all__ = [
    "FormattersLogitsProcessor",
    "FormattersStoppingCriteria",
    "SamplerLogitsProcessor",
    "create_engine_vocabulary",
    "create_formatter_logits_processor",
    "create_formatter_logits_processor_list",
]

_Builders = FormatterBuilder | Sequence[FormatterBuilder | None]
_Configs = Sequence[EngineGenerationConfig] | None


def create_engine_vocabulary(tokenizer: Any, vocab_processors: VocabProcessors = None) -> Vocabulary:
    """A tokenizer's vocabulary. It is read once, so that all formats share its cache.

    For a tokenizer that spells bytes in a way of its own, each of `vocab_processors` fills a dict
    of replacements, which turn the UTF-8 of the tokens' names into their bytes.
    """
    return of_transformers(tokenizer, vocab_processors)


def create_formatter_logits_processor(
    tokenizer: Any,
    formatter_builders: _Builders,
    configs: _Configs = None,
    vocab_processors: VocabProcessors = None,
    *,
    max_tokens: int | None = None,
) -> FormattersLogitsProcessor:
    """A processor with one format for all prompts, or with one for each, where None is free text.

    `max_tokens` is a budget within which every output is whole.
    """
    vocabulary = create_engine_vocabulary(tokenizer, vocab_processors)
    builders = formatter_builders if isinstance(formatter_builders, Sequence) else [formatter_builders]
    if not all(builder is None or isinstance(builder, FormatterBuilder) for builder in builders):
        raise TypeError("each format must be a FormatterBuilder, or None for free text")
    built = {each: each.build(vocabulary, max_tokens=max_tokens) for each in dict.fromkeys(builders) if each}
    formatters = [built[builder].clone() if builder else None for builder in builders]
    return FormattersLogitsProcessor(formatters, vocabulary.eos_token_ids, configs)


def create_formatter_logits_processor_list(
    tokenizer: Any,
    formatter_builders: _Builders,
    configs: _Configs = None,
    vocab_processors: VocabProcessors = None,
    *,
    max_tokens: int | None = None,
) -> LogitsProcessorList:
    """The same processor, in the list that `generate` takes."""
    processor = create_formatter_logits_processor(
        tokenizer, formatter_builders, configs, vocab_processors, max_tokens=max_tokens
    )
    return LogitsProcessorList([processor])
