"""Texts that are read in pieces."""

import json
import random
import re
from itertools import pairwise
from typing import Annotated

import pytest
from pydantic import BaseModel, Field, ValidationError, model_validator
from support.toy_models import TURN, Answerer, ragged

from constrained import IncompleteOutput, extract, extract_stream
from constrained.extraction import ExtractionTask


class Reading(Answerer):
    """Answers with what a function makes of the text."""

    def __init__(self, read):
        super().__init__({})
        self.read = read

    def _next_logits(self, row):
        *_, question, so_far = self.spell(0 if token == TURN else token for token in row).split(b"\0")
        answer = json.dumps(self.read(question.decode()), ensure_ascii=False).encode()
        return self._wanting(answer[len(so_far) :] if answer.startswith(so_far) else b"")

    @property
    def pieces(self):
        return [chat[-1]["content"] for chat in self.chats if chat[-1]["content"] != "N/A"]


def codes(text):
    return re.findall(r"K\d+", text)


def document(sentences, seed=0):
    rng = random.Random(seed)
    parts = [f"Part K{rng.randrange(20)} is {'very ' * rng.randrange(4)}new." for _ in range(sentences)]
    return "".join(part + rng.choice([" ", " ", "\n", "\n\n"]) for part in parts)


@pytest.mark.parametrize("chunk_tokens", [40, 130, 400])
def test_each_mention_is_found_once_with_its_place_in_the_whole_text(chunk_tokens):
    text, model = document(40), ragged(Reading(codes))
    found = extract(list[str], text, model=model, chunk_tokens=chunk_tokens, quote="", details=True)
    mentions = [(match[0], match.span()) for match in re.finditer(r"K\d+", text)]
    assert [(quote, (quote.start, quote.end)) for quote in found.value] == mentions
    assert [field.place for field in found.fields.values()] == [span for _, span in mentions]
    assert all(piece.startswith("Part") and piece.endswith("new.") for piece in model.pieces)
    assert max(len(model.encode(piece)) for piece in model.pieces) <= chunk_tokens
    if chunk_tokens > 40:
        assert all(after[:12] in before for before, after in pairwise(model.pieces))


@pytest.mark.parametrize(
    "text",
    [
        "x" * 500,
        "語" * 200,
        "一つ目。二つ目！" * 30,
        "word " * 200,
        "a\n" * 300,
        "One.\n\n" + " " * 400 + "Two.",
    ],
)
def test_any_text_is_read_to_its_end(text):
    model = ragged(Reading(lambda _: []))
    assert extract(list[str], text, model=model, chunk_tokens=50) == []
    assert max(len(model.encode(piece)) for piece in model.pieces) <= 50
    assert len("".join("".join(model.pieces).split())) >= len("".join(text.split()))
    assert text.rstrip().endswith(model.pieces[-1])


def test_a_text_beyond_the_context_is_cut_without_being_asked():
    text, model = document(40), ragged(Reading(codes))
    model.context_length = 500
    assert extract(list[str], ["Only K1.", text], model=model) == [["K1"], codes(text)]
    values = list(extract_stream(list[str], text, model=model))
    assert values[-1] == codes(text) and 0 < len(values[0]) < len(values[-1])


class Report(BaseModel):
    author: Annotated[str, Field(pattern="^Dr [A-Z][a-z]+$")]
    total: int | None
    parts: Annotated[list[str], Field(min_length=30)]
    kinds: set[str]

    @model_validator(mode="after")
    def has_a_total(self):
        assert self.total is not None
        return self


def report(text):
    author, total = re.search(r"Dr \w+", text), re.search(r"Total (\d+)", text)
    found = {"total": total and int(total[1]), "parts": codes(text), "kinds": ["new"]}
    return ({"author": author[0]} if author else {}) | found


def test_only_the_joined_value_has_to_meet_the_whole_schema():
    text = f"{document(20)} By Dr Who. {document(20, seed=1)} Total 77."
    options = {"model": ragged(Reading(report)), "chunk_tokens": 200, "quote": "author"}
    found = extract(Report, text, **options)
    assert found == Report(author="Dr Who", total=77, parts=codes(text), kinds={"new"})
    assert found.author.start == text.index("Dr Who")
    with pytest.raises(ValidationError):
        extract(Report, text.replace("Total", "About"), **options)
    with pytest.raises(ValueError, match="pieces do not fit the schema when joined"):
        extract(Report, text.replace("Dr", "Mr"), **options)


def test_a_joined_list_that_is_too_long_is_an_error():
    with pytest.raises(ValueError, match="too long"):
        extract({"type": "array", "maxItems": 9}, document(20), model=Reading(codes), chunk_tokens=100)


def test_a_piece_that_fails_is_named_and_fails_its_text_alone():
    model = ragged(Reading(lambda text: ["x" * 99] if "Loop" in text else codes(text)))
    task = ExtractionTask(list[str], model=model, chunk_tokens=60, max_tokens=40)
    failed, fine = task([f"{document(9)} Loop. {document(9)}", document(9)], return_errors=True)
    assert (
        isinstance(failed, IncompleteOutput) and "in the piece of the text from offset" in failed.__notes__[0]
    )
    assert fine == codes(document(9))


def test_a_number_means_in_a_piece_what_it_means_in_the_whole_text():
    text = f"First 3,50 euros. {document(9)} Then 1,249 euros."
    model = ragged(Reading(lambda piece: 1249 if "Then" in piece else None))
    assert extract(float | None, text, model=model, chunk_tokens=60, quote="") == 1.249


def test_whitespace_beyond_the_context_is_left_out():
    model = ragged(Reading(codes))
    model.context_length = 600
    text = " " * 2000 + "K1" + "\n" * 2000
    found = extract(list[str], text, model=model, details=True)
    assert found.value == list(extract_stream(list[str], text, model=model))[-1] == ["K1"]
    assert found.fields["/0"].place == (2000, 2002)


def test_a_piece_may_lack_a_quote_in_a_class_that_two_fields_share():
    class Party(BaseModel):
        number: int

    class Deal(BaseModel):
        buyer: Party
        seller: Party

    model = Answerer({"": '{"buyer": {"number": 5}, "seller": {"number": 5}}'})
    text = "Nothing here at all. More of nothing. It is 5 then."
    assert extract(Deal, text, model=model, quote="seller.number", chunk_tokens=22).seller.number == 5


def test_a_mention_in_the_overlap_does_not_take_the_place_of_an_earlier_one():
    class SurerLater(Reading):
        def _next_logits(self, row):
            return super()._next_logits(row) * (3 if b"last" in self.spell(row) else 1)

    text, model = "First comes K1 in this text. So K1 is. This is the last one of them.", SurerLater(codes)
    found = extract(list[str], text, model=model, chunk_tokens=45, details=True)
    assert [piece.count("K1") for piece in model.pieces] == [2, 1]
    assert [field.place for field in found.fields.values()] == [(12, 14), (32, 34)]
