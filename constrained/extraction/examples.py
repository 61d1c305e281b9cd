"""The user's worked examples: which of them a text is shown, and what they tell of each field."""

from __future__ import annotations

import math
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from constrained.extraction.placing import place_values
from constrained.extraction.plain_data import plain_data
from constrained.extraction.prompt import checked_examples
from constrained.extraction.tree import Value, dumps, keys_of, tree_of
from constrained.frontends.schema_view import SchemaView
from constrained.grounding.source import Source
from constrained.grounding.words import words

SHOWN = 10
"""More examples in the prompt cost time, and made small models no better."""


class Example:
    def __init__(self, text: str, answer: Any, view: SchemaView) -> None:
        try:
            data = plain_data(answer)
        except TypeError as error:
            raise TypeError(f"an example's answer must be an object or plain JSON data: {error}") from None
        self.text = text
        self.json = dumps(_as_written(data, view))
        self._view = view

    @cached_property
    def tree(self) -> Value:
        """The answer, with its places in the text."""
        tree = tree_of(self.json)
        place_values(tree, Source(self.text), self._view)
        return tree

    @cached_property
    def is_empty(self) -> bool:
        return not any(leaf.says_something for _, leaf in self.tree.leaves())


class Examples:
    def __init__(self, examples: Sequence[Example]) -> None:
        self.all = examples
        self.are_all_shown = len(examples) <= SHOWN

    @classmethod
    def checked(cls, pairs: Iterable[tuple[str, Any]], view: SchemaView) -> Examples:
        examples = [Example(text, answer, view) for text, answer in checked_examples(pairs)]
        for number, example in enumerate(examples):
            if (key := next(_unnamed_keys(example.tree, view), None)) is not None:
                message = f"example {number} has the key {key!r}, which the schema does not name"
                warnings.warn(message, stacklevel=3)
                break
        return cls(examples)

    def shown_with(self, text: str) -> Sequence[Example]:
        """All of a few, or of many those most like the text by TF-IDF.

        A small model leans to the last answer, so empty ones come first, or else the nearest comes last.
        """
        if self.are_all_shown:
            return sorted(self.all, key=lambda example: not example.is_empty)
        similarity = [0.0] * len(self.all)
        for term in terms(text):
            for number, weight in self._index.get(term, ()):
                similarity[number] += weight
        nearest = sorted(range(len(self.all)), key=similarity.__getitem__, reverse=True)[:SHOWN]
        return [self.all[number] for number in reversed(nearest)]

    def share_in_text(self, keys: tuple[str, ...]) -> float | None:
        """How many of a field's strings and numbers stand in their texts; None if no example has any."""
        found = self._are_in_text.get(keys)
        return sum(found) / len(found) if found else None

    @cached_property
    def _are_in_text(self) -> dict[tuple[str, ...], list[bool]]:
        found: dict[tuple[str, ...], list[bool]] = {}
        for example in self.all:
            for path, leaf in example.tree.leaves():
                if leaf.string or leaf.is_number:
                    found.setdefault(keys_of(path), []).append(leaf.place is not None)
        return found

    @cached_property
    def _index(self) -> dict[str, list[tuple[int, float]]]:
        """For each term, the examples that have it, and what it adds to their cosine with a text."""
        texts = [terms(example.text) for example in self.all]
        counts = Counter(term for each in texts for term in each)
        weights = {term: math.log((1 + len(texts)) / count) ** 2 for term, count in counts.items()}
        index: dict[str, list[tuple[int, float]]] = {}
        for number, each in enumerate(texts):
            length = math.sqrt(sum(weights[term] for term in each))
            for term in each:
                index.setdefault(term, []).append((number, weights[term] / length))
        return index


def terms(text: str) -> list[str]:
    """The distinct words, in lower case."""
    return list(dict.fromkeys(text[start:end].casefold() for start, end in words(text)))


def _unnamed_keys(value: Value, view: SchemaView) -> Iterator[str]:
    """In objects that list their keys. A model would learn a misspelt key, and then be unable to write it."""
    takes_others = view.has("patternProperties") or any(view.values("additionalProperties"))
    for step, child in value.children.items():
        if isinstance(step, str) and view.properties and step not in view.properties and not takes_others:
            yield step
        yield from _unnamed_keys(child, view.at(step))


def _as_written(data: Any, view: SchemaView) -> Any:
    """As the model will write its own answer: keys in the schema's order, and absent ones left out."""
    if isinstance(data, list):
        return [_as_written(item, view.items) for item in data]
    if not isinstance(data, dict):
        return data
    ordered = {key: data[key] for key in view.properties if key in data} | data
    return {
        key: _as_written(value, view.at(key))
        for key, value in ordered.items()
        if value is not None or key in view.required or view.at(key).values("default") not in ([], [None])
    }
