"""Whatever the masks complete, pydantic takes; and the masks let through what pydantic writes."""

import collections
import dataclasses
import enum
import ipaddress
import json
import pathlib
import random
import re
import uuid
import zoneinfo
from collections.abc import Callable, Hashable, Sequence
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any, Generic, Literal, NamedTuple, NotRequired, TypeVar

import pydantic
import pytest
from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    BaseModel,
    ConfigDict,
    Field,
    RootModel,
    StringConstraints,
    TypeAdapter,
)
from pydantic.json_schema import SkipJsonSchema
from support.texts import build, matches, random_walk
from typing_extensions import TypeAliasType, TypedDict

WALKS = 30
T = TypeVar("T")
KEEP = AfterValidator(lambda value: value)
INDIA = timezone(timedelta(hours=5, minutes=30))
Tree = TypeAliasType("Tree", "int | list[Tree]")
Nest = TypeAliasType("Nest", "int | frozenset[Nest] | tuple[Nest, ...]")
Count = TypeAliasType("Count", int)


def having(base, *before, **constraints):
    return Annotated[base, *before, Field(**constraints)]


def configured(base, **config):
    return TypeAdapter(base, config=ConfigDict(**config))


class Color(enum.Enum):
    RED = "red"
    GREEN = "a.b"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 20


class Odd(enum.Enum):
    ONE = 1
    HALF = 0.5
    TWO = 2.0
    NOTHING = None
    PAIR = (1, 2)


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = Field(9, ge=0, le=9)


class Dog(BaseModel):
    kind: Literal["dog", "puppy"] = "dog"
    tricks: list[str] = []


class Car(BaseModel):
    wheel_count: Literal[4] = Field(4, alias="wheels")


class Bike(BaseModel):
    wheel_count: Literal[2] = Field(2, alias="wheels")


class Page(BaseModel, Generic[T]):
    items: list[T]
    following: "Page[T] | None" = None


class Frozen(BaseModel, frozen=True):
    x: int
    parts: "frozenset[Frozen]" = frozenset()


class Seat(BaseModel, frozen=True):
    row: Literal[1, 2]
    window: bool = False


class Labelled(BaseModel, frozen=True):
    labels: list[str] | int = []


class Either(BaseModel, frozen=True):
    items: list[int] | tuple[int, ...] | int = Field(default_factory=lambda: [1])


class Listed(BaseModel, frozen=True):
    items: list[int]


class Tupled(BaseModel, frozen=True):
    items: tuple[int, ...] | None


class Swapped(BaseModel, populate_by_name=True):
    first: int = Field(1, alias="second")
    second: str = Field(alias="first")


class Checked(BaseModel, validate_default=True):
    count: int = Field(0, gt=0)
    size: int = Field(1, gt=0)


class Keyed(BaseModel):
    key: int
    values: list[int]

    def __hash__(self):
        return self.key


@dataclasses.dataclass(frozen=True)
class Tile:
    marks: Any
    is_dark: bool = False


class Code(RootModel[int], frozen=True):
    pass


class Aliased(BaseModel):
    first: int = Field(alias="$ref")
    second: bool = Field(validation_alias=AliasChoices(AliasPath("deep", 0), "2nd"))
    third: str = Field(validation_alias=AliasPath("names", 1))
    fourth: date = Field(validation_alias=AliasPath("names", -1))
    fifth: int = Field(0, validation_alias=AliasPath("nested", "n"))


class Open(BaseModel, extra="allow", populate_by_name=True):
    a: int = Field(0, alias="b")


class TypedExtras(BaseModel, extra="allow"):
    __pydantic_extra__: dict[having(str, pattern="^x"), bool]
    a: int


class Trimmed(BaseModel, str_strip_whitespace=True, str_min_length=2, str_max_length=4):
    word: str
    by_word: dict[str, int]
    pet: Dog


class Strict(BaseModel, strict=True):
    when: datetime
    ratio: float
    price: Decimal
    color: Color
    pair: tuple[int, uuid.UUID]
    link: pydantic.AnyUrl
    by_number: dict[int, timedelta]


class Partly(BaseModel, arbitrary_types_allowed=True):
    name: str
    callback: Callable[[], int] | None = None
    source: random.Random = random.Random()
    hidden: SkipJsonSchema[int] = 0
    never: int = Field(1, gt=5, lt=3)


@dataclasses.dataclass
class Box:
    width: having(float, gt=0)
    label: str = "none"
    area: float = dataclasses.field(init=False, default=0)


class Movie(TypedDict):
    title: str
    year: NotRequired[having(int, ge=1888)]


class Point(NamedTuple):
    x: int
    y: float = 0


# A name: the type, then values that must be writable as pydantic dumps them, then texts that must not be.
CASES = {
    "int": (int, [0, -(10**30)], ["1.0", '"1"']),
    "bounded int": (having(int, gt=-5, le=40, multiple_of=3), [-3, 39], ["-6", "42", "4"]),
    "float": (float, [1.5, 1e-7, 1e300, 3], ["NaN", "1e999"]),
    "bounded float": (having(float, gt=0, lt=float("inf")), [0.5], ["0", "1e-999"]),
    "float multiple": (having(float, multiple_of=0.01), [0.07, 123456.78], ["0.001"]),
    "float half": (having(float, multiple_of=0.5), [1e12 + 0.5], ["0.25"]),
    "optional": (having(int | None, ge=3), [None, 3], ["2"]),
    "bounded union": (having(int | float, gt=1), [2, 1.5], ["1", "0.5"]),
    "sized union": (having(str | list[int], min_length=2), ["ab", [1, 2]], ['"a"', "[1]"]),
    "bound after validator": (having(int, KEEP, gt=3, multiple_of=2), [4], ["2", "5"]),
    "two multiples": (having(having(int, multiple_of=4), KEEP, multiple_of=6), [12], ["8", "6"]),
    "bounded alias": (tuple[having(Count, gt=3), Count], [(4, 0)], ["[0,0]"]),
    "bounded any": (having(Any, gt=3), [4], ['"a"']),
    "any": (Any, [{"a": [1, None]}], []),
    "str": (having(str, min_length=1, max_length=3), ["é🦊\n"], ['""', '"abcd"']),
    "rust pattern": (
        having(str, pattern=r"^\d\p{Greek}+[[:upper:]]$"),
        ["٣αA"],
        ['"1αA\\n"', '"7\U0001dff4G"'],
    ),
    "unanchored pattern": (having(str, pattern=r"\b[a-m]\w"), ["x aé y"], ['"éabc"']),
    "python pattern": (having(str, pattern=re.compile(r"^(?!x)[a-z]+$", re.I)), ["Ab"], ['"Xa"']),
    "python engine": (
        configured(having(str, pattern=r"[a,\]}]\Z"), regex_engine="python-re"),
        ["ba"],
        ['"ab"'],
    ),
    "pattern after validator": (having(str, KEEP, pattern="^a", min_length=2), ["ab"], ['"a"', '"ba"']),
    "stripped": (Annotated[str, StringConstraints(strip_whitespace=True, min_length=2)], ["a b"], ['"a "']),
    "lowered": (
        having(Annotated[str, StringConstraints(to_lower=True)], KEEP, pattern="^[^a]$"),
        ["b"],
        ['"A"'],
    ),
    "bytes": (having(bytes, min_length=1, max_length=4), [b"abcd", "é".encode()], ['"ééé"']),
    "hex": (
        configured(having(bytes, max_length=2), val_json_bytes="hex", ser_json_bytes="hex"),
        [b"\xff"],
        ['"f"'],
    ),
    "base64 config": (
        configured(
            having(bytes, min_length=2, max_length=7), val_json_bytes="base64", ser_json_bytes="base64"
        ),
        [b"\xff" * length for length in range(2, 8)],
        ['"YQ=="', '"YWFhYWFhYWE="'],
    ),
    "Base64Bytes": (pydantic.Base64Bytes, [b"\xff\xfe"], ['"a"']),
    "Base64UrlStr": (pydantic.Base64UrlStr, ["hello?>"], ['"__8="']),
    "secret": (having(pydantic.SecretStr, min_length=3), [], ['"ab"']),
    "decimal": (Decimal, [Decimal("-1.50"), Decimal("1E+3")], ['"abc"', '"NaN"']),
    "money": (
        having(Decimal, max_digits=5, decimal_places=2),
        [Decimal("999.90")],
        ['"1000"', "0.001", "1000"],
    ),
    "digits": (having(Decimal, max_digits=3), [Decimal("0.123"), Decimal("12.3")], ['"12.34"', "1234"]),
    "only places": (having(Decimal, max_digits=2, decimal_places=2), [Decimal("0.05")], ["0", '"1"']),
    "wide decimal": (
        having(Decimal, max_digits=38, decimal_places=18),
        [Decimal("1" * 20 + "." + "1" * 18)],
        [],
    ),
    "bounded decimal": (
        having(Decimal, gt=Decimal("-0.5"), lt=10),
        [Decimal("9.999")],
        ['"-0.50"', '"10.0"'],
    ),
    "fine bound": (having(Decimal, gt=Decimal("0.1" + "0" * 20 + "1"), le=1), [Decimal("0.2")], ["0.1"]),
    "decimal multiple": (having(Decimal, multiple_of=Decimal("0.25")), [Decimal("-2.750")], ['"0.3"', "0.3"]),
    "fraction": (Fraction, [Fraction(-1, 3), Fraction(2)], ['"1/0"']),
    "bounded fraction": (having(Fraction, gt=Fraction(1, 3), le=1), [Fraction(2, 3)], ['"1/3"', '"0.3"']),
    "complex": (complex, [1 - 2.5j, 3j], ['"j1"']),
    "byte size": (pydantic.ByteSize, [pydantic.ByteSize(5)], ['"1 parsec"']),
    "date": (date, [date.min, date(2024, 2, 29)], ['"0000-01-01"', '"2023-02-29"']),
    "bounded date": (
        having(date, gt=date(2019, 12, 31), le=date(2020, 10, 10)),
        [date(2020, 1, 1), date(2020, 10, 10)],
        ['"2019-12-31"', '"2020-10-11"'],
    ),
    "past date": (pydantic.PastDate, [date(2001, 1, 1)], ['"9000-01-01"']),
    "future date": (pydantic.FutureDate, [date(9000, 1, 1)], ['"2001-01-01"']),
    "time": (time, [time(9), time(23, 59, 59, 5, INDIA)], ['"23:59:60"', '"24:00:00"']),
    "bounded time": (
        having(time, ge=time(9), lt=time(9, 30)),
        [time(9, 29, 59, 999999)],
        ['"09:30"', '"08:59"'],
    ),
    "zoned time": (
        having(time, gt=time(3, tzinfo=INDIA), lt=time(1, tzinfo=UTC)),
        [time(4, tzinfo=INDIA)],
        [],
    ),
    "datetime": (
        datetime,
        [datetime(2024, 1, 1), datetime.max.replace(tzinfo=UTC)],
        ['"1998-12-31T23:59:60Z"'],
    ),
    "aware": (pydantic.AwareDatetime, [datetime(2024, 1, 1, tzinfo=INDIA)], ['"2024-01-01T00:00:00"']),
    "naive": (pydantic.NaiveDatetime, [datetime(2024, 1, 1)], ['"2024-01-01T00:00:00Z"']),
    "bounded datetime": (
        having(datetime, KEEP, gt=datetime(2024, 1, 1, tzinfo=INDIA), lt=datetime(2024, 1, 4, tzinfo=UTC)),
        [datetime(2023, 12, 31, 18, 30, 1, tzinfo=UTC), datetime(2024, 1, 2, 12, tzinfo=timezone.min)],
        ['"2023-12-31T18:30:00Z"', '"2024-01-04T05:30:00+05:30"'],
    ),
    "past datetime": (pydantic.PastDatetime, [datetime(2001, 1, 1)], ['"9000-01-01T00:00:00Z"']),
    "future datetime": (
        pydantic.FutureDatetime,
        [datetime(9000, 1, 1, tzinfo=INDIA)],
        ['"2001-01-01T00:00"'],
    ),
    "timedelta": (timedelta, [timedelta(0), -timedelta(400, 3661, 5)], ['"P"', '"P1DT"']),
    "bounded timedelta": (
        having(timedelta, gt=timedelta(minutes=-90), le=timedelta(days=2)),
        [timedelta(days=2), timedelta(1, 3661, 5), timedelta(0), timedelta(hours=-1)],
        ['"P2DT1S"', '"-PT90M"', '"PT49H"'],
    ),
    "timedelta multiple": (
        having(timedelta, multiple_of=timedelta(minutes=45)),
        [timedelta(hours=3)],
        ['"PT1H"'],
    ),
    "uuid": (uuid.UUID, [uuid.UUID(int=7)], ['"7"']),
    "uuid4": (pydantic.UUID4, [uuid.UUID(int=7, version=4)], [f'"{uuid.UUID(int=7, version=1)}"']),
    "any url": (pydantic.AnyUrl, ["mailto:a@b.c", "file:///a", "s3://b/k"], ['"http:"', '"http://a:65536"']),
    "http url": (
        pydantic.HttpUrl,
        ["https://u:p@[::1]:8/a?b#c", "http://1.2.3.4"],
        ['"ftp://a"', '"http://a.1"'],
    ),
    "short url": (having(pydantic.HttpUrl, max_length=16), ["http://a.org/b/c"], ['"http://abcde.org"']),
    "file url": (pydantic.FileUrl, ["file:///etc/a"], ['"http://a"']),
    "dsn": (pydantic.PostgresDsn, ["postgres://u:p@a:1,b:2/db"], ['"postgres:///db"']),
    "redis": (pydantic.RedisDsn, ["redis://a:1/0"], []),
    "email": (pydantic.EmailStr, ["a.b+c@example.org"], ['"a@b"', '"a@b.test"', '"a@[1.2.3.4]"']),
    "name and email": (pydantic.NameEmail, ["Ada Lovelace <a@example.org>"], []),
    "address": (ipaddress.IPv4Address | ipaddress.IPv6Address, ["1.2.3.4", "::1"], ['"1.2.3"']),
    "any address": (pydantic.IPvAnyAddress, ["1.2.3.4"], ['"a"']),
    "interface": (pydantic.IPvAnyInterface, ["1.2.3.4/8", "::1/64"], ['"1.2.3.4/33"']),
    "network": (pydantic.IPvAnyNetwork, ["10.128.0.0/9", "2001:db8::/32"], ['"10.64.0.0/9"', '"1:2::/16"']),
    "path": (pathlib.Path, ["a/b"], []),
    "regex": (re.Pattern, ["a+"], ['"("']),
    "zone": (zoneinfo.ZoneInfo, ["Europe/Oslo"], ['"Mars/Olympus"']),
    "enum": (Color, list(Color), ['"axb"']),
    "int enum": (Level, list(Level), ["2"]),
    "mixed enum": (Odd, [Odd.ONE, Odd.HALF, Odd.TWO], []),
    "literal": (Literal[1, "a", None, False, b"x"], [1, "a", None, False], ["1.0", "0", '"x"']),
    "bounded literal": (having(Literal[1, 2, 3], gt=1), [2], ["1"]),
    "list": (having(list[int], min_length=1, max_length=2), [[1]], ["[]", "[1,2,3]"]),
    "sequence": (having(Sequence[bool], min_length=1), [[True]], ["[]"]),
    "deque": (having(collections.deque[int], max_length=1), [[1]], ["[1,2]"]),
    "tuple": (tuple[int, str], [(1, "a")], ["[1]", '[1,"a",2]']),
    "long tuple": (having(tuple[int, ...], min_length=2), [(1, 2, 3)], ["[1]"]),
    "empty tuple": (tuple[()], [()], ["[1]"]),
    "named tuple": (Point, [Point(1, 2.5)], ["[]"]),
    "set": (set[int], [{1, 2}], ["[1,1]"]),
    "set of enums": (set[Color], [set(Color)], ['["red","red"]']),
    "set of anything": (set, [{1, "a"}], ["[[]]"]),
    "set of floats": (frozenset[float], [{0.5, 1.5, 2.5}], []),
    "set of tuples": (set[tuple[int, Any]], [{(1, 2), (1, 3)}], ["[[1,[]]]"]),
    "set of models": (set[Frozen], [{Frozen(x=1), Frozen(x=2)}], []),
    "set of models with lists": (set[Labelled], [{Labelled(labels=1)}], ["[{}]", '[{"labels":["a"]}]']),
    "set of models with a list or a tuple": (
        set[Either],
        [{Either(items=1)}],
        ["[{}]", '[{"items":[]}]', '[{"items":[1]}]'],
    ),
    "set of anything or a tuple": (set[Any | Point], [{1, "a"}], ["[[1,2]]"]),
    "set of dicts or models": (set[dict[str, int] | Seat | int], [{1}], ['[{"row":1}]']),
    "set of look-alike tuples": (set[tuple[Any] | tuple[tuple[int]]], [{(1,)}], ["[[[1]]]"]),
    "set of look-alike models": (set[Listed | Tupled], [{Tupled(items=None)}], ['[{"items":[]}]']),
    "set of unlike models": (set[Tile | Seat], [{Tile(1), Seat(row=1)}], []),
    "set of models with their own hash": (set[Keyed], [{Keyed(key=1, values=[2])}], []),
    "set of dataclasses": (set[Tile], [{Tile(1)}], ['[{"marks":[]}]']),
    "counted tuples": (having(set[tuple[bool, bool]], min_length=4), [], ["[[true,true],[true,true]]"]),
    "counted named tuples": (having(set[Point], min_length=2), [], ["[[1,2],[1,2.0]]"]),
    "counted models": (
        having(set[Seat], min_length=3),
        [{Seat(row=1), Seat(row=2), Seat(row=2, window=True)}],
        ['[{"row":1},{"row":1,"window":false},{"row":2}]'],
    ),
    "counted dataclasses": (having(set[Tile], min_length=2), [{Tile(1), Tile("a")}], []),
    "counted root models": (having(set[Code], min_length=2), [{Code(1), Code(2)}], ["[1,1]"]),
    "recursive set": (set[Nest], [{1, (2, (3,))}], ['["a"]']),
    "root model keys": (dict[Code, int], [], ['{"a":1}']),
    "sized Base64": (having(pydantic.Base64Bytes, min_length=4), [], ['"YWFh"']),
    "counted set": (having(set[having(int, ge=0, le=3)], min_length=3), [{0, 1, 3}], ["[0,-0,1]"]),
    "counted words": (
        having(set[Annotated[str, StringConstraints(to_lower=True, pattern="^[aAb]$")]], min_length=2),
        [{"a", "b"}],
        ['["a","A"]'],
    ),
    "counted decimals": (having(set[Decimal], min_length=2), [{Decimal(1), Decimal("1.5")}], ['["1","1.0"]']),
    "counted floats": (having(set[float], min_length=2), [{0.5, 1.5}], ["[0.1,0.10000000000000000001]"]),
    "counted literals": (having(set[Literal[1, True, 2]], min_length=2), [{1, 2}], ["[1,true]"]),
    "counted urls": (having(set[pydantic.HttpUrl], min_length=2), [], ['["http://a","http://A/"]']),
    "counted numbers of several types": (
        having(set[int | Decimal | Literal[True]], min_length=2),
        [{1, 2}],
        ["[1,true]", '[1,"1"]'],
    ),
    "swapped aliases": (Swapped, [Swapped(second=2, first="a")], ['{"first":"a"}']),
    "invalid default": (Checked, [Checked(count=1)], ["{}", '{"size":1}']),
    "bound on a union": (having(int | str, gt=5), [6], ["5", '"a"']),
    "length on a union": (having(int | str, max_length=1), ["a"], ["5", '"ab"']),
    "bound after a conversion": (Annotated[str, AfterValidator(len), Field(ge=0)], [], ["1"]),
    "hashable": (Hashable, [1], ["[]"]),
    "dict": (having(dict[str, int], min_length=2), [{"a": 1, "b": 2}], ['{"a":1,"a":2}']),
    "int keys": (
        dict[having(int, ge=-3, lt=120, multiple_of=3), bool],
        [{-3: True, 117: False}],
        ['{"120":true}'],
    ),
    "float keys": (dict[having(float, gt=0), int], [{0.5: 1}], ['{"0.0":1}']),
    "bool keys": (dict[bool, int], [{True: 1}], ['{"a":1}']),
    "enum keys": (dict[Color | Level, int], [{Color.RED: 1, Level.HIGH: 2}], ['{"2":1}']),
    "date keys": (dict[date, int], [{date(2020, 1, 1): 1}], ['{"a":1}']),
    "pattern keys": (dict[having(str, pattern="^a"), Any], [{"ab": 1}], ['{"b":1}']),
    "counted keys": (having(dict[having(float, ge=1, le=2), int], min_length=2), [], ['{"1":1,"1.0":1}']),
    "counter": (collections.Counter[str], [{"a": 1}], ['{"a":"b"}']),
    "defaultdict": (collections.defaultdict[int, list[int]], [{1: [2]}], ['{"a":[]}']),
    "recursive alias": (Tree, [[1, [[], 2]]], ['["a"]']),
    "model": (Cat, [Cat()], ['{"lives":10}', '{"other":1}']),
    "generic": (Page[date], [Page(items=[], following={"items": [date.min]})], ['{"items":[1]}']),
    "root model": (RootModel[list[Cat]], [[Cat()]], ["{}"]),
    "tagged": (having(Cat | Dog, discriminator="kind"), [Cat(), Dog(kind="puppy")], ["{}", '{"lives":1}']),
    "tagged by alias": (having(Car | Bike, discriminator="wheel_count"), [Car(), Bike()], ["{}"]),
    "aliases": (Aliased, [], ['{"first":1}']),
    "extras": (Open, [Open(a=1, c=[2])], ['{"a":"x"}']),
    "typed extras": (TypedExtras, [TypedExtras(a=1, xy=True)], ['{"a":1,"y":true}', '{"a":1,"x":2}']),
    "config": (Trimmed, [Trimmed(word="ab", by_word={"cd": 1}, pet=Dog(tricks=["x"]))], []),
    "strict": (Strict, [], []),
    "unwritable options": (Partly, [], ['{"name":"","hidden":1}', '{"name":"","never":4}']),
    "dataclass": (list[Box], [], ['[{"width":1,"area":1}]', '[{"width":0}]']),
    "typed dict": (Movie, [{"title": "M"}, {"title": "M", "year": 1931}], ['{"title":"M","x":1}']),
    "json": (pydantic.Json[list[Cat]], [], ['"[1]"', '"["']),
    "json in a model": (Page[pydantic.Json[Page[pydantic.Json[date]]]], [], []),
    "any json": (pydantic.Json, [], ['"a"']),
}
cases = pytest.mark.parametrize("name", CASES)


def prepared(name, **options):
    if name in ("bounded fraction", "counted named tuples"):
        pytest.importorskip("pydantic", minversion="2.14")
    python_type = CASES[name][0]
    adapter = python_type if isinstance(python_type, TypeAdapter) else TypeAdapter(python_type)
    return adapter, build(lambda builder: builder.json(python_type, **options))


@cases
def test_what_completes_validates(name):
    adapter, formatter = prepared(name)
    rng = random.Random(name)
    texts = [text for _ in range(WALKS) if (text := random_walk(formatter, rng)) is not None]
    assert texts
    for text in texts:
        adapter.validate_json(text)


@pytest.mark.parametrize("name", [name for name, (_, values, texts) in CASES.items() if values or texts])
def test_examples(name):
    adapter, formatter = prepared(name)
    _, values, texts = CASES[name]
    if not name.startswith("Base64"):  # Those types decode what they validate.
        values = [adapter.validate_python(v.model_dump() if name == "generic" else v) for v in values]
    dumps = [adapter.dump_json(value, by_alias=True).decode() for value in values]
    assert [dump for dump in dumps if not matches(formatter, dump)] == []
    assert [text for text in texts if matches(formatter, text)] == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("aliases", '{"$ref": 1, "2nd": true, "names": [0, "a", "2024-01-01"], "nested": {"n": 1}}'),
        ("invalid default", '{"count": 1}'),
        ("money", "-999.99"),
        ("time", '"14:30"'),
        ("byte size", '"1.5 GiB"'),
        ("dataclass", '[{"width": 0.5}]'),
        ("root model keys", '{"12": 1}'),
        ("unwritable options", '{"name": "a", "callback": null}'),
        ("json", json.dumps('[{"lives": 1}, {"kind": "cat", "lives": 2}, {}]')),
        ("any json", json.dumps('{"a": [{"b": "\\""}], "c": null}')),
    ],
)
def test_other_spellings(name, text):
    adapter, formatter = prepared(name)
    adapter.validate_json(text)
    assert matches(formatter, text)
