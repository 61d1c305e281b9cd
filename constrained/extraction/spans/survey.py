"""Decide, for one text, what each plain string field holds: a span, nothing, or words of the model's own."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from constrained.extraction.baseline import Baseline, is_prose, opening_of
from constrained.extraction.examples import Examples
from constrained.extraction.spans.choice import choose
from constrained.extraction.spans.evidence import Weigher
from constrained.extraction.spans.fields import SpanField
from constrained.extraction.spans.search import Findings, SpanSearch
from constrained.generation import TextModel
from constrained.generation.context import Context, common_beginning, context_of
from constrained.generation.jump import first_tokens
from constrained.generation.scheduler import Steps, together
from constrained.grounding.words import Span

_FIELDS_AT_ONCE = 16
_LEAST_FOR_OPTIONAL = 0.1
_LEAST_FOR_REQUIRED = 0.02
_LEAST_OWN = -3.0
_LEAD_OVER_SPANS = 1.0


@dataclass(frozen=True)
class Verdict:
    """What a field holds. It is absent if there is no string."""

    string: str | None
    place: Span | None
    confidence: float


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
        for field in fields:
            share = examples.share_in_text(field.keys)
            opening = first_tokens(model, opening_of(field.keys) + ' "')
            if len(opening) > 1 and (field.keys in quoted or share is None or share >= 0.5):
                self.fields.append(field)
                self._openings.append(opening)
                # Where every example copies, words of the model's own are mostly an example's value.
                self._may_leave.append(field.keys not in quoted and share != 1)
        self.weigher = Weigher(self.fields, examples.all)

    def verdicts(self, text: str, prompt: Sequence[int], beginning: Context | None) -> Steps[Verdicts]:
        """`beginning` is a part of the prompt that the model may have read."""
        search = SpanSearch(text, self._model.vocabulary)
        found = yield from self.findings(search, prompt, beginning)
        are_own = yield from together(self._is_own(number, each) for number, each in found.items())
        own = {number for number, is_own in zip(found, are_own, strict=True) if is_own}
        string = search.string
        tags, log_odds = self.weigher.tags(text), {}
        for number in found.keys() - own:
            odds = self.weigher.log_odds(number, found[number], search, tags)
            mentions = Counter(string(run).casefold() for run in odds)
            log_odds[number] = {
                run: score - math.log(mentions[string(run).casefold()])
                for run, score in odds.items()
                if len(string(run)) in self.fields[number].lengths and not _is_punctuation(string(run))
            }
        least = {
            number: _LEAST_FOR_OPTIONAL if field.may_be_absent else _LEAST_FOR_REQUIRED
            for number, field in enumerate(self.fields)
        }
        verdicts: Verdicts = {self.fields[number]: None for number in own}
        for number, (run, chances) in choose(log_odds, least, self.weigher.may_overlap).items():
            if run is not None:
                same = (chance for other, chance in chances.items() if string(other) == string(run))
                verdicts[self.fields[number]] = Verdict(string(run), search.place(run), min(1.0, sum(same)))
            elif self.fields[number].may_be_absent:
                verdicts[self.fields[number]] = Verdict(None, None, max(0.0, 1 - sum(chances.values())))
        return verdicts

    def findings(
        self, search: SpanSearch, prompt: Sequence[int], beginning: Context | None
    ) -> Steps[dict[int, Findings]]:
        """By the field's number, for the fields of which the model has some idea."""
        shared = common_beginning([opening[:-1] for opening in self._openings])
        stem = context_of([*prompt, *(shared.tokens if shared else ())], beginning)
        yield [stem]
        found: list[Findings | None] = []
        for start in range(0, len(self.fields), _FIELDS_AT_ONCE):
            group = slice(start, start + _FIELDS_AT_ONCE)
            found += yield from together(
                search.search(stem.extended(opening[stem.length - len(prompt) : -1]), opening[-1], may_leave)
                for opening, may_leave in zip(self._openings[group], self._may_leave[group], strict=True)
            )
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
        is_left_out = verdict is not None and verdict.string is None and not field.is_required
        pinned = {"type": "string"} if verdict is None else {"const": verdict.string}
        schema.setdefault("properties", {})[field.keys[-1]] = False if is_left_out else pinned
        if not is_left_out:
            schema.setdefault("required", []).append(field.keys[-1])
    return root


def _is_punctuation(string: str) -> bool:
    return not string.strip("!\"'(),-.:;?[]{} ")
