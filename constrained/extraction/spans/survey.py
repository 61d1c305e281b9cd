"""Decide, for one text, what each plain field holds: a span, nothing, or a value of the model's own."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from constrained.extraction.baseline import Baseline, is_prose, opening_of
from constrained.extraction.examples import Examples
from constrained.extraction.spans.choice import choose
from constrained.extraction.spans.evidence import Weigher
from constrained.extraction.spans.fields import SpanField
from constrained.extraction.spans.readings import ReadingSearch
from constrained.extraction.spans.search import Findings, Run, SpanSearch
from constrained.extraction.tree import Value
from constrained.frontends.quoting import json_values
from constrained.generation import TextModel
from constrained.generation.context import Context, common_beginning, context_of
from constrained.generation.jump import first_tokens
from constrained.generation.scheduler import Steps, together
from constrained.grounding.source import Source, reading_of
from constrained.grounding.words import Span

_FIELDS_AT_ONCE = 16
_LEAST_FOR_OPTIONAL = 0.15
_LEAST_FOR_OPTIONAL_WITH_EXAMPLES = 0.3
"""A value is worth giving if its probability is above half of the F1 to be had, which examples double."""
_LEAST_FOR_REQUIRED = 0.02
_LEAST_OWN = -3.0
_LEAD_OVER_SPANS = 1.0


@dataclass(frozen=True)
class Verdict:
    """What a field holds."""

    values: tuple[Any, ...]
    """The ways to write it in JSON, or None alone if it is absent."""
    place: Span | None
    confidence: float

    def agrees_with(self, leaf: Value) -> bool:
        return (reading_of("number", leaf.content) if leaf.is_number else leaf.string) in self.values


Verdicts = dict[SpanField, Verdict | None]
"""None stands for a string that the model is to write. A field that is not here is left to it altogether."""


class Survey:
    def __init__(
        self,
        model: TextModel,
        fields: Sequence[SpanField],
        examples: Examples,
        quoted: Collection[tuple[str, ...]],
        baseline: Baseline,
    ) -> None:
        self._model, self._baseline = model, baseline
        self.fields: list[SpanField] = []
        self._openings: list[list[int]] = []
        self._may_leave: list[bool] = []
        self._reading_searches: dict[int, ReadingSearch] = {}
        for field in fields:
            share = examples.share_in_text(field.keys)
            opening = first_tokens(model, opening_of(field.keys) + ' "')
            if len(opening) > 1 and (field.keys in quoted or share is None or share >= 0.5):
                if not field.is_string:
                    self._reading_searches[len(self.fields)] = ReadingSearch(
                        model, field, opening[:-1], is_taught=share == 1
                    )
                self.fields.append(field)
                self._openings.append(opening)
                # Where every example copies, words of the model's own are mostly an example's value.
                self._may_leave.append(field.keys not in quoted and share != 1)
        self.weigher = Weigher(self.fields, examples.all)
        for_optional = _LEAST_FOR_OPTIONAL_WITH_EXAMPLES if examples.all else _LEAST_FOR_OPTIONAL
        self._least = {
            number: for_optional if field.may_be_absent else _LEAST_FOR_REQUIRED
            for number, field in enumerate(self.fields)
        }

    def verdicts(self, source: Source, prompt: Sequence[int], beginning: Context | None) -> Steps[Verdicts]:
        """`beginning` is a part of the prompt that the model may have read."""
        search = SpanSearch(source.text, self._model.vocabulary)
        found = yield from self.findings(source, search, prompt, beginning)
        are_own = yield from together(self._is_own(number, each) for number, each in found.items())
        own = {number for number, is_own in zip(found, are_own, strict=True) if is_own}
        tags, log_odds, values = self.weigher.tags(source.text), {}, {}
        for number in found.keys() - own:
            odds = self.weigher.log_odds(number, found[number], search, tags)
            values[number] = _values(self.fields[number], odds, found[number], search)
            # The model's probability is that of a value, and all its mentions share it.
            mentions = Counter(str(value).casefold() for value in values[number].values())
            log_odds[number] = {
                run: odds[run] - math.log(mentions[str(value).casefold()])
                for run, value in values[number].items()
            }
        verdicts: Verdicts = {self.fields[number]: None for number in own}
        for number, (run, chances) in choose(log_odds, self._least, self.weigher.may_overlap).items():
            field = self.fields[number]
            if run is not None:
                value = values[number][run]
                same = sum(chance for other, chance in chances.items() if values[number][other] == value)
                mention = found[number].mentions.get(run)
                place, share = (mention.place, mention.share) if mention else (search.place(run), 1.0)
                verdicts[field] = Verdict(value, place, min(1.0, same) * share)
            elif field.may_be_absent:
                verdicts[field] = Verdict((None,), None, max(0.0, 1 - sum(chances.values())))
        return verdicts

    def findings(
        self, source: Source, search: SpanSearch, prompt: Sequence[int], beginning: Context | None
    ) -> Steps[dict[int, Findings]]:
        """By the field's number, for the fields of which the model has some idea."""
        shared = common_beginning([opening[:-1] for opening in self._openings])
        stem = context_of([*prompt, *(shared.tokens if shared else ())], beginning)
        yield [stem]

        def searched(number: int) -> Steps[Findings | None]:
            *key, opening = self._openings[number]
            after_key = stem.extended(key[stem.length - len(prompt) :])
            if number in self._reading_searches:
                return self._reading_searches[number].search(source, search, after_key)
            return search.search(after_key, opening, self._may_leave[number])

        numbers = range(len(self.fields))
        found: list[Findings | None] = []
        for start in numbers[::_FIELDS_AT_ONCE]:
            found += yield from together(map(searched, numbers[start : start + _FIELDS_AT_ONCE]))
        return {number: each for number, each in enumerate(found) if each is not None}

    def _is_own(self, number: int, findings: Findings) -> Steps[bool]:
        if findings.own is None or not self._may_leave[number] or findings.presence < math.log(0.5):
            return False
        spelling, score, is_whole = findings.own
        field, string = self.fields[number], spelling.decode(errors="ignore")
        # A few unlikely words are mostly a span that the model has garbled, or a guess at an absent value.
        least = max(findings.runs.values(), default=-math.inf) + _LEAD_OVER_SPANS
        if field.may_be_absent:
            least = max(least, _LEAST_OWN)
        if score < least and not is_prose(string):
            return False
        return (yield from self._baseline.is_due_to_text(field.keys, f'"{string}', score, is_whole))


def pinning_schema(verdicts: Verdicts) -> dict[str, Any]:
    """A schema under which the answer agrees with the verdicts."""
    root: dict[str, Any] = {}
    for field, verdict in verdicts.items():
        schema = root
        for key in field.keys[:-1]:
            schema = schema.setdefault("properties", {}).setdefault(key, {})
        is_left_out = verdict is not None and verdict.values == (None,) and not field.is_required
        pinned = {"type": "string"} if verdict is None else {"enum": list(verdict.values)}
        schema.setdefault("properties", {})[field.keys[-1]] = False if is_left_out else pinned
        if not is_left_out:
            schema.setdefault("required", []).append(field.keys[-1])
    return root


def _values(
    field: SpanField, runs: Iterable[Run], findings: Findings, search: SpanSearch
) -> dict[Run, tuple[Any, ...]]:
    """The runs that the field can hold, each with the ways to write it in JSON."""
    if not field.is_string:
        mentions = findings.mentions
        return {
            run: tuple(json_values(mentions[run].reading, field.kinds)) for run in runs if run in mentions
        }
    strings = {run: search.string(run) for run in runs}
    return {
        run: (string,)
        for run, string in strings.items()
        if len(string) in field.lengths and not _is_punctuation(string)
    }


def _is_punctuation(string: str) -> bool:
    return not string.strip("!\"'(),-.:;?[]{} ")
