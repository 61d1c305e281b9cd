"""`classify`: each label's probability, from the probability of the model's writing all of it.

Drawing under a mask decides at the first token where labels differ, so labels that share a first token
pool their chances there. Here each label is scored through its last token and on to the end of the answer.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from constrained.extraction.hosts import DEFAULT_MODEL, text_model
from constrained.extraction.prompt import (
    chat_of,
    checked_examples,
    checked_instructions,
    checked_texts,
    paragraphs,
    require_content,
)
from constrained.generation import TextModel
from constrained.generation.jump import tokens_after
from constrained.vocabulary.queries import tokens_starting_with

_Spelling = tuple[int, ...]


@overload
def classify(  # type: ignore[overload-overlap]
    texts: str,
    labels: Iterable[str],
    /,
    *,
    model: Any = ...,
    examples: Iterable[tuple[str, str]] = ...,
    instructions: str | None = ...,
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
) -> list[dict[str, float]]: ...
def classify(
    texts: str | Iterable[str],
    labels: Iterable[str],
    /,
    *,
    model: Any = DEFAULT_MODEL,
    examples: Iterable[tuple[str, str]] = (),
    instructions: str | None = None,
) -> dict[str, float] | list[dict[str, float]]:
    """Each label's probability for a text, the likeliest first; for a list of texts, a list of those.

    The probabilities sum to 1. `examples` are pairs of a text and its label; `model` is as for `extract`.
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
    loaded = text_model(model)
    spellings = [_spelling(loaded, name) for name in names]

    results = []
    for text in listed:
        scores = _log_probabilities(loaded, loaded.encode_chat(chat_of(task, turns, text)), spellings)
        if not np.isfinite(scores.max()):
            raise ValueError("the model gives no label a probability: its logits are NaN or infinite")
        probabilities = np.exp(scores - np.logaddexp.reduce(scores)).tolist()
        results.append(dict(sorted(zip(names, probabilities, strict=True), key=lambda pair: -pair[1])))
    return results[0] if isinstance(texts, str) else results


def _log_probabilities(
    model: TextModel, prompt: list[int], labels: Sequence[_Spelling]
) -> NDArray[np.float64]:
    """Walk the labels' trie a level a pass, so that the prompt and each shared beginning are read once."""
    longest = max(map(len, labels))
    if model.context_length is not None and len(prompt) + longest > model.context_length:
        raise ValueError(
            f"the prompt has {len(prompt)} tokens, which leaves no room for a label "
            f"in the model's context of {model.context_length}"
        )
    endings = _endings(model)
    scores = np.zeros(len(labels))
    batch = model.start()
    rows: dict[_Spelling, int] = {(): 0}
    logits = batch.feed([prompt])
    for depth in range(longest + 1):
        following = _log_softmax(logits)
        for number, label in enumerate(labels):
            if depth <= len(label):
                row = following[rows[label[:depth]]]
                scores[number] += (
                    row[label[depth]] if depth < len(label) else np.logaddexp.reduce(row[endings])
                )
        if prefixes := list(dict.fromkeys(label[: depth + 1] for label in labels if len(label) > depth)):
            batch.keep([rows[prefix[:-1]] for prefix in prefixes])
            logits = batch.feed([prefix[-1:] for prefix in prefixes])
            rows = {prefix: row for row, prefix in enumerate(prefixes)}
    return scores


def _endings(model: TextModel) -> list[int]:
    """The tokens with which an answer is over: end tokens, and those that begin a new line."""
    new_lines = tokens_starting_with(model.vocabulary, b"\n")
    if not (endings := [*model.vocabulary.eos_token_ids, *new_lines]):
        raise ValueError("the model has neither an end token nor a newline with which to end a label")
    return endings


def _spelling(model: TextModel, label: str) -> _Spelling:
    """A sentencepiece model begins its answer with a space."""
    tokens = tokens_after(model, "", label) or tokens_after(model, "", f" {label}")
    if not tokens:
        raise ValueError(f"the model's tokenizer cannot spell the label {label!r}")
    return tuple(tokens)


def _log_softmax(logits: Any) -> NDArray[np.float64]:
    values = np.asarray(
        logits if isinstance(logits, np.ndarray) else logits.detach().float().cpu(), np.float64
    )
    with np.errstate(invalid="ignore"):
        values = values - values.max(axis=1, keepdims=True)
    normalized: NDArray[np.float64] = values - np.log(np.exp(values).sum(axis=1, keepdims=True))
    return normalized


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
