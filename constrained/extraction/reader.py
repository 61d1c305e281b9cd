"""Read one text, or one piece of a long one, into a tree of values with their confidences and places.

With a local model there are three steps. A survey settles the plain fields (see `spans`). The model then
writes the answer around them, under masks. Last, optional values that it has made up are taken out.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from constrained.errors import LimitError, SchemaError
from constrained.extraction.answering import EncodedChat, Question, Reply, Responder, Settings, answer
from constrained.extraction.baseline import BLANK_TEXT, Baseline, is_prose
from constrained.extraction.dropping import optional_part, repeated_quotes, without
from constrained.extraction.examples import Examples
from constrained.extraction.formats import AnswerFormat
from constrained.extraction.images import with_images
from constrained.extraction.local import LocalResponder
from constrained.extraction.placing import place_values
from constrained.extraction.prompt import Prompt
from constrained.extraction.spans.fields import span_fields
from constrained.extraction.spans.survey import Survey, Verdicts, pinning_schema
from constrained.extraction.tree import Value, keys_of, tree_of
from constrained.formatter import FormatterBuilder
from constrained.frontends.schema_view import Path
from constrained.generation import Message
from constrained.generation.context import context_of
from constrained.generation.model import continues_prompt, output_room, shares_rows
from constrained.generation.scheduler import Steps, together
from constrained.grounding.source import Source
from constrained.sampling import Sampler

_ROOM_FOR_A_SURVEY = 96
_ROWS_OF_A_FIELD = 4
_LEAST_FOR_A_MENTION = 0.05
"""A less likely value may stand in the text by chance, or because a quote's mask left nothing better."""

OnText = Callable[[str | None], object]


@dataclass(frozen=True)
class Brief:
    """All that a task says of how to read a text."""

    format: AnswerFormat
    prompt: Prompt
    examples: Examples
    settings: Settings
    sampler: Sampler | None
    needs_confidence: bool

    def chat(self, text: str) -> list[Message]:
        return self.prompt.chat(text, ((each.text, each.json) for each in self.examples.shown_with(text)))


class Reader:
    def __init__(self, brief: Brief, responder: Responder) -> None:
        self.brief, self.responder = brief, responder
        self.local = responder if isinstance(responder, LocalResponder) else None
        if brief.needs_confidence and self.local is None:
            raise ValueError(
                "details and min_confidence need the model's logits, which a server does not give"
            )
        self.survey: Survey | None = None
        self._baseline: Baseline | None = None
        # A user who brings a sampler wants the values drawn with it.
        if (local := self.local) and continues_prompt(local.model) and brief.sampler is None:
            self._baseline = Baseline(
                local.model, brief.examples, lambda: local.encode(self.question(BLANK_TEXT))
            )
            fields, quoted = list(span_fields(brief.format.view)), [each.keys for each in brief.format.quoted]
            survey = Survey(local.model, fields, brief.examples, quoted, self._baseline)
            self.survey = survey if survey.fields else None

    def texts_at_once(self, batch_size: int) -> int:
        """A survey takes several rows for each field, which cost memory unless they share the prompt."""
        if self.survey and self.local and not shares_rows(self.local.model):
            return max(1, batch_size // (_ROWS_OF_A_FIELD * len(self.survey.fields)))
        return batch_size

    def question(self, text: str, format: FormatterBuilder | None = None) -> Question:
        brief = self.brief
        shown = brief.examples.shown_with(text)
        return Question(
            brief.chat(text),
            format or brief.format.unquoted,
            brief.settings,
            own_text=text if brief.examples.are_all_shown else shown[0].text,
            wants_probabilities=brief.needs_confidence or self.local is not None,
        )

    def read(
        self,
        source: Source,
        number: int,
        *,
        images: Sequence[dict[str, Any]] = (),
        is_piece: bool = False,
        on_text: OnText | None = None,
    ) -> Steps[Value]:
        """`number` tells the rows of a seeded sampler apart. With images, the text alone settles nothing."""
        format, sampler = self.brief.format.for_pieces if is_piece else self.brief.format, self.brief.sampler
        question = replace(
            self.question(source.text, format.builder(source)),
            sampler=sampler and sampler.row(number),
            wants_stream=on_text is not None,
        )
        verdicts: Verdicts = {}
        if images:
            first = question = replace(question, chat=list(with_images(question.chat, images)))
        else:
            if on_text is not None and self.survey is not None:
                on_text = _opened_early(on_text)
            first, verdicts = yield from self._surveyed(question, source, format)

        def tree(reply: Reply) -> Value:
            root = tree_of(reply.text, reply.draws, reply.closed_from)
            _note_verdicts(root, verdicts)
            place_values(root, source, format.view)
            if self.brief.settings.retries and not is_piece:
                format.value(root, source)  # A validator's error is cause to ask again.
            return root

        on_text = on_text or (lambda _: None)
        try:
            root = yield from answer(self.responder, first, tree, on_text, retry=question)
        except LimitError:  # The spans may be too long for the token budget.
            if not verdicts:
                raise
            verdicts = {}
            root = yield from answer(self.responder, replace(first, format=question.format), tree, on_text)
        if images:
            return root
        made_up = yield from self._made_up(root, {field.keys for field in verdicts})
        return without(root, [*made_up, *repeated_quotes(root, format)], format)

    def _surveyed(
        self, question: Question, source: Source, format: AnswerFormat
    ) -> Steps[tuple[Question, Verdicts]]:
        """The question with the verdicts in its format."""
        if self.survey is None or self.local is None:
            return question, {}
        tokens, beginning = self.local.encode(question)
        room = output_room(self.local.model, len(tokens))
        if len(tokens) < 2 or (room is not None and room < _ROOM_FOR_A_SURVEY):
            return replace(question, encoded=EncodedChat(tokens, beginning)), {}
        head = context_of(tokens[:-1], beginning)  # The answer goes on from it too.
        question = replace(question, encoded=EncodedChat(tokens, head))
        verdicts = yield from self.survey.verdicts(source, tokens, head)

        def pinned(some: Verdicts) -> FormatterBuilder | None:
            try:
                return format.builder(source, pinning_schema(some)) if some else None
            except SchemaError:
                return None

        if (builder := pinned(verdicts)) is None:
            # A field may refuse its reading, such as a time without a zone. The others keep their verdicts.
            verdicts = {
                field: verdict
                for field, verdict in verdicts.items()
                if field.is_string or pinned({field: verdict}) is not None
            }
            builder = pinned(verdicts)
        if builder is None:  # The fields depend on one another, as with minProperties.
            return question, {}
        return replace(question, format=builder), verdicts

    def _made_up(self, root: Value, settled: set[tuple[str, ...]]) -> Steps[list[Path]]:
        """The optional members that have nothing in the text, and nothing that follows from it."""
        if self._baseline is None:
            return []
        view = self.brief.format.view
        suspects: dict[Path, list[tuple[Path, Value]]] = {}
        grounded: set[Path] = set()
        for path, leaf in root.leaves():
            if (
                (leaf.place and leaf.confidence >= _LEAST_FOR_A_MENTION)
                or path in settled
                or ((leaf.string or leaf.is_number) and self._may_be_own(path, leaf))
            ):
                grounded.update(path[:length] for length in range(len(path) + 1))
            elif (leaf.string or leaf.is_number) and (part := optional_part(path, view)):
                suspects.setdefault(part, []).append((path, leaf))
        checks = [
            (part, path, leaf)
            for part, leaves in suspects.items()
            if isinstance(part[-1], str) and part not in grounded
            for path, leaf in leaves
        ]
        are_due = yield from together(
            self._baseline.is_due_to_text(
                path, str(leaf.content).removesuffix('"'), math.log(max(leaf.confidence, 1e-300))
            )
            for _, path, leaf in checks
        )
        supported = {part for (part, _, _), is_due in zip(checks, are_due, strict=True) if is_due}
        return [part for part, _, _ in checks if part not in supported]

    def _may_be_own(self, path: Path, leaf: Value) -> bool:
        """Whether a value is of a kind that the model works out: a choice, a score, prose or the like."""
        view, share = self.brief.format.view.down(path), self.brief.examples.share_in_text(keys_of(path))
        is_scale = view.has("minimum") and any(bound <= 100 for bound in view.values("maximum"))
        is_derived = share is not None and share < 1
        return view.has("enum", "const") or is_scale or is_derived or is_prose(leaf.string or "")


def _opened_early(on_text: OnText) -> OnText:
    """A stream shows the empty object at once, and not only after the survey."""
    on_text("{")
    is_open = False

    def pass_on(text: str | None) -> None:
        nonlocal is_open
        if text and not is_open:
            _, brace, text = text.partition("{")
            is_open = bool(brace)
        on_text(text)

    return pass_on


def _note_verdicts(root: Value, verdicts: Verdicts) -> None:
    """A retry is free to write other values, so a verdict counts only where the answer agrees with it."""
    by_keys = {field.keys: verdict for field, verdict in verdicts.items() if verdict}
    for path, leaf in root.leaves():
        if (verdict := by_keys.get(keys_of(path))) and verdict.agrees_with(leaf):
            leaf.confidence, leaf.place = verdict.confidence, verdict.place
