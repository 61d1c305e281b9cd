"""What can't be generated is refused with its place, and what can't be masked is reported with its text."""

import re
from collections.abc import Callable
from ipaddress import IPv4Address
from typing import Annotated, Any

import pytest
from pydantic import BaseModel, Field, ValidationError, WithJsonSchema, create_model, field_validator
from pydantic.json_schema import SkipJsonSchema
from support.texts import build, matches

from constrained import SchemaError


class Opaque:
    pass


class Unfinished(BaseModel):
    other: "Missing"  # noqa: F821


class Even(BaseModel):
    number: int

    @field_validator("number")
    @classmethod
    def check(cls, number):
        if number % 2:
            raise ValueError("odd")
        return number


def nested(annotation):
    return create_model("Outer", inner=(create_model("Inner", x=(annotation, Field(alias="a/b"))), ...))


@pytest.mark.parametrize(
    ("annotation", "reason"),
    [
        (Callable[[], int], "cannot make"),
        (type[int], "cannot make a class"),
        (Annotated[str, Field(pattern=re.compile(r"(a)\1"))], "pattern cannot be enforced"),
        (SkipJsonSchema[int], "has no default"),
        (dict[tuple[int, int], int], "cannot be the key"),
        (set[list[int]], "not hashable"),
        (set[list[int] | tuple[int, ...]], "not hashable"),
        (Annotated[str, Field(gt="m")], "gt='m' cannot be enforced"),
        (Annotated[tuple[int, int], Field(le=(1, 2))], "cannot be enforced"),
        (Annotated[IPv4Address, Field(ge=IPv4Address("10.0.0.0"))], "cannot be enforced"),
        (set[Even], "not hashable"),
        (Annotated[set[complex], Field(min_length=2)], "distinct items"),
        (Annotated[float, Field(gt=float("inf"))], "no number"),
    ],
)
def test_a_field_that_cannot_be_written_is_named(annotation, reason):
    if getattr(annotation, "__origin__", None) is IPv4Address:
        pytest.importorskip("pydantic", minversion="2.13")  # An older one cannot make this model at all.
    with pytest.raises(SchemaError, match=reason) as caught:
        build(lambda builder: builder.json(nested(annotation)))
    assert caught.value.pointer == "/properties/inner/properties/a~1b"


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (Opaque, "Opaque"),
        (Unfinished, "Missing"),
        (Even(number=2), "not an instance"),
        (5, "5"),
        ([int], "int"),
        (Annotated[str, Field(pattern="(")], "regex"),
    ],
)
def test_what_is_no_type_is_refused(value, reason):
    with pytest.raises(SchemaError, match=reason):
        build(lambda builder: builder.json(value))


def test_a_validators_error_comes_with_the_text():
    formatter = build(lambda builder: builder.json(Even, capture_name="even"))
    with pytest.raises(ValidationError, match="odd") as caught:
        formatter.accept_bytes(b'{"number": 3}')
        formatter.captures["even"]
    assert any('{"number": 3}' in note for note in caught.value.__notes__)


def test_a_types_own_schema_is_enforced():
    short = Annotated[Any, WithJsonSchema({"type": "string", "maxLength": 1})]
    coded = Annotated[str, Field(json_schema_extra={"pattern": "^c"})]
    formatter = build(lambda builder: builder.json(tuple[short, coded]))
    assert matches(formatter, '["a","cd"]')
    assert not matches(formatter, '["ab","cd"]')
    assert not matches(formatter, '["a","dc"]')


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: list[model]])
def test_a_model_of_pydantic_1_is_refused(wrap):
    from pydantic import v1

    with pytest.raises(SchemaError, match=r"Old is from pydantic\.v1"):
        build(lambda f: f.json(wrap(v1.create_model("Old", size=(int, ...)))))
