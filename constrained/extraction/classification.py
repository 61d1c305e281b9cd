"""`classify`: each label's probability, from the probability of the model's writing all of it.

Drawing under a mask decides at the first token where labels differ, so labels that share a first token
pool their chances there. Here each label is scored through its last token and on to the end of the answer.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any, overload

import numpy as np

from constrained.extraction.answering import Question, Settings, in_order
from constrained.extraction.hosts import DEFAULT_MODEL, text_model
from constrained.extraction.local import LocalResponder
from constrained.extraction.progress import progress_bar
from constrained.extraction.prompt import (
    chat_of,
    checked_examples,
    checked_instructions,
    checked_texts,
    paragraphs,
    require_content,
)
from constrained.formatter import FormatterBuilder
from constrained.generation import TextModel
from constrained.generation.context import context_of
from constrained.generation.jump import first_tokens
from constrained.generation.model import shares_rows
from constrained.generation.probabilities import Spelling, scores
from constrained.generation.scheduler import Steps
from constrained.vocabulary.queries import tokens_starting_with

_AT_ONCE = 8
_SETTINGS = Settings(1, "raise", retries=0, jump_forward=False, limits=None)
"""A question needs some, though labels are only scored, and nothing is drawn."""


@overload
def classify(  # type: ignore[overload-overlap]
    texts: str,
    labels: Iterable[str],
    /,
    *,
    model: Any = ...,
    examples: Iterable[tuple[str, str]] = ...,
    instructions: str | None = ...,
    progress: bool = ...,
) -> dict[str, float]: ...
@overload
def classify(
    texts: Iterable[str],
    labels: Iterable[str],
    /,
    *,
    model: Any = ...,
    examples: Iterable[tuple[str, str]] = ...,
    instructions: str | None = ...,
    progress: bool = ...,
) -> list[dict[str, float]]: ...
def classify(
    texts: str | Iterable[str],
    labels: Iterable[str],
    /,
    *,
    model: Any = DEFAULT_MODEL,
    examples: Iterable[tuple[str, str]] = (),
    instructions: str | None = None,
    progress: bool = True,
) -> dict[str, float] | list[dict[str, float]]:
    """Each label's probability for a text, the likeliest first; for a list of texts, a list of those.

    The probabilities sum to 1. `examples` are pairs of a text and its label; `model` and `progress` are as
    for `extract`, but the model must be a local one.
    """
    names = _checked_labels(labels)
    listed = checked_texts(texts)
    for text in listed:
        require_content(text)
    task = paragraphs(
        f"Classify the user's text. Answer with one of these labels: {', '.join(names)}",
        checked_instructions(instructions),
    )
    turns = checked_examples(examples)
    if unknown := [label for _, label in turns if label not in names]:
        raise ValueError(f"an example's label, {unknown[0]!r}, is not among the labels")
    loaded = text_model(model, "classify")
    spellings = [_spelling(loaded, name) for name in names]
    endings = _endings(loaded)
    responder = LocalResponder(loaded)

    def ranked(text: str) -> Steps[dict[str, float]]:
        prompt, beginning = responder.encode(
            Question(chat_of(task, turns, text), FormatterBuilder(), _SETTINGS, own_text=text)
        )
        if (
            loaded.context_length is not None
            and len(prompt) + max(map(len, spellings)) > loaded.context_length
        ):
            raise ValueError(
                f"the prompt has {len(prompt)} tokens, which leaves no room for a label "
                f"in the model's context of {loaded.context_length}"
            )
        scored = yield from scores(context_of(prompt, beginning), spellings, endings)
        totals = np.array([scored[spelling] for spelling in spellings])
        if not np.isfinite(totals.max()):
            raise ValueError("the model gives no label a probability: its logits are NaN or infinite")
        probabilities = np.exp(totals - np.logaddexp.reduce(totals)).tolist()
        return dict(sorted(zip(names, probabilities, strict=True), key=lambda pair: -pair[1]))

    results = []
    with (
        progress_bar(len(listed), is_wanted=progress) as advance,
        closing(in_order(responder, map(ranked, listed), _AT_ONCE if shares_rows(loaded) else 1)) as jobs,
    ):
        for job in jobs:
            results.append(job.result())
            advance(1)
    return results[0] if isinstance(texts, str) else results


def _endings(model: TextModel) -> list[int]:
    """The tokens with which an answer is over: end tokens, and those that begin a new line."""
    new_lines = tokens_starting_with(model.vocabulary, b"\n")
    if not (endings := [*model.vocabulary.eos_token_ids, *new_lines]):
        raise ValueError("the model has neither an end token nor a newline with which to end a label")
    return endings


def _spelling(model: TextModel, label: str) -> Spelling:
    if not (tokens := first_tokens(model, label)):
        raise ValueError(f"the model's tokenizer cannot spell the label {label!r}")
    return tuple(tokens)


def _checked_labels(labels: Iterable[str]) -> list[str]:
    if isinstance(labels, str):
        raise TypeError("labels must be a list of strings, not one string")
    if isinstance(labels, Mapping):
        raise TypeError("labels must be a list of strings; say what they mean in instructions=")
    names = list(labels)
    if not names:
        raise ValueError("there are no labels to choose from")
    for name in names:
        if not isinstance(name, str) or not name.strip() or "\n" in name:
            raise ValueError(f"a label must be a line of text, not {name!r}")
    if len(set(names)) < len(names):
        raise ValueError(f"the label {max(names, key=names.count)!r} is listed twice")
    return names
