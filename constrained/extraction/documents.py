"""Read texts of any length: a short one whole, and a long one in pieces whose answers are joined."""

from __future__ import annotations

import json
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import tee
from typing import Any

from constrained.extraction.answering import in_order
from constrained.extraction.baseline import BLANK_TEXT
from constrained.extraction.examples import SHOWN
from constrained.extraction.images import Picture, image_part
from constrained.extraction.joining import Found, joined
from constrained.extraction.pieces import pieces_of
from constrained.extraction.prompt import require_content
from constrained.extraction.reader import Reader
from constrained.extraction.tree import Value
from constrained.generation.model import continues_prompt
from constrained.generation.scheduler import Steps
from constrained.grounding.source import Source
from constrained.grounding.words import Span

_USUAL_PIECE = 1024
"""Models overlook more in a longer piece, and attention makes it slower."""
_LEAST_PIECE = 64
_TEMPLATE_TOKENS = 256
"""More than a chat template adds of its own."""
_BYTES_PER_TOKEN = 3
"""For a server, whose tokenizer we lack."""


@dataclass(frozen=True)
class Document:
    source: Source
    pieces: list[Span]
    images: Sequence[dict[str, Any]] = ()

    @property
    def is_whole(self) -> bool:
        """Even a single piece is not, if it leaves out whitespace that the model has no room for."""
        return self.pieces == [(0, len(self.source.text))]

    def jobs(self, reader: Reader, number: int) -> Iterator[Steps[Value]]:
        if self.is_whole:
            yield reader.read(self.source, number, images=self.images)
        else:
            yield from (self._read_piece(reader, number, *piece) for piece in self.pieces)

    def tree(self, answers: Sequence[Value], reader: Reader) -> Value:
        if self.is_whole:
            return answers[0]
        tree = self._joined(answers, reader)
        if not reader.brief.format.fits(text := tree.as_json()):
            raise ValueError(
                f"the answers for the text's {len(answers)} pieces do not fit the schema when joined, "
                f"as when a list is too long or too short, or no piece has a required quote: {text}"
            )
        return tree

    def growing(self, reader: Reader, batch_size: int) -> Generator[Any, None, Value]:
        """Yield what has been found after each piece, as plain data, and return the whole."""
        answers: list[Value] = []
        with closing(
            in_order(reader.responder, self.jobs(reader, 0), reader.texts_at_once(batch_size))
        ) as jobs:
            for job in jobs:
                answers.append(job.result())
                if len(answers) < len(self.pieces):
                    yield json.loads(self._joined(answers, reader).as_json())
        return self.tree(answers, reader)

    def _joined(self, answers: Sequence[Value], reader: Reader) -> Value:
        return joined(list(map(Found, answers, self.pieces)), reader.brief.format.view)

    def _read_piece(self, reader: Reader, number: int, start: int, end: int) -> Steps[Value]:
        try:
            tree = yield from reader.read(self.source.part(start, end), number, is_piece=True)
        except Exception as error:
            error.add_note(f"in the piece of the text from offset {start} to {end}")
            raise
        for _, leaf in tree.leaves():
            leaf.place = leaf.place and (start + leaf.place[0], start + leaf.place[1])
        return tree


class Splitter:
    """Decides how a task's texts are cut."""

    def __init__(self, reader: Reader, chunk_tokens: int | None, images: Sequence[dict[str, Any]]) -> None:
        self._images = images
        self.reader = reader
        self._model = reader.local and reader.local.model
        self._chunk_tokens = chunk_tokens
        longest = sorted(reader.brief.examples.all, key=lambda each: -len(each.text) - len(each.json))[:SHOWN]
        self._longest_chat = reader.brief.prompt.chat(
            BLANK_TEXT, ((each.text, each.json) for each in longest)
        )

    def split(self, text: str | Picture) -> Document:
        """A text with images is read whole."""
        if not isinstance(text, str) or self._images:
            text, own = (text, []) if isinstance(text, str) else ("", [image_part(text)])
            if self.reader.brief.format.quoted and not text.strip():
                raise ValueError("quote= needs a text, and can't quote an image")
            return Document(Source(text), [(0, len(text))], [*self._images, *own])
        require_content(text)
        size = self._piece_size(text)
        return Document(Source(text), pieces_of(text, size, self._count) if size else [(0, len(text))])

    def _piece_size(self, text: str) -> int | None:
        """None if the text is read whole. If not even pieces would fit, the model says why."""
        room = self._room if self._may_not_fit(text) else None
        if room is not None and room < _LEAST_PIECE:
            room = None
        limit = min(filter(None, [room, self._chunk_tokens]), default=None)
        if limit is None or self._count(text) <= limit:
            return None
        return min(limit, self._chunk_tokens or _USUAL_PIECE)

    def _may_not_fit(self, text: str) -> bool:
        """A token has at least one byte, so most texts need no tokenizing."""
        if not self._model or self._model.context_length is None:
            return False
        most = sum(len(each.encode()) for each in [text, *(turn["content"] for turn in self._longest_chat)])
        return most + _TEMPLATE_TOKENS + self.reader.brief.settings.max_tokens > self._model.context_length

    @cached_property
    def _room(self) -> int:
        """The tokens that are left for a text, beside the rest of the prompt and the answer."""
        assert self._model and self._model.context_length is not None
        free = self._model.context_length - len(self._model.encode_chat(self._longest_chat))
        answer = min(self.reader.brief.settings.max_tokens, free // 2)
        return free - answer if continues_prompt(self._model) else free

    def _count(self, text: str) -> int:
        return len(self._model.encode(text)) if self._model else -(-len(text.encode()) // _BYTES_PER_TOKEN)


def read_documents(
    texts: Sequence[str | Picture], splitter: Splitter, batch_size: int, advance: Callable[[float], object]
) -> Generator[tuple[Value, Document] | Exception, None, None]:
    """Each text's answer or error, in order. The pieces of all the texts form one queue."""

    def split(text: str | Picture) -> Document | Exception:
        try:
            return splitter.split(text)
        except (OSError, ValueError) as error:
            return error

    reader = splitter.reader
    to_start, to_finish = tee(map(split, texts))
    documents = ((number, each) for number, each in enumerate(to_start) if isinstance(each, Document))
    work = (job for number, document in documents for job in document.jobs(reader, number))
    with closing(in_order(reader.responder, work, reader.texts_at_once(batch_size))) as jobs:
        for document in to_finish:
            if isinstance(document, Exception):
                advance(1)
                yield document
                continue
            done = []
            for _ in document.pieces:
                done.append(next(jobs))
                advance(1 / len(document.pieces))
            try:
                result = document.tree([job.result() for job in done], reader), document
            except Exception as error:
                yield error
            else:
                yield result
