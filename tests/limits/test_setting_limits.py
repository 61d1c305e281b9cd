import pickle

import pytest
from support.texts import BYTES, allowed, build, matches

from constrained import LimitError, Limits, Vocabulary

DEEP = "(" * 150 + "a" + ")" * 150
LONG = "a" * 1_000_001


@pytest.mark.parametrize(
    ("limit", "value", "part"),
    [
        ("source_size", 10, lambda f: f.regex("a|bcdefghijk")),
        ("source_size", 10, lambda f: f.grammar('start ::= "a";')),
        ("source_size", 10, lambda f: f.json({"pattern": "a|bcdefghijk"})),
        ("nesting", 2, lambda f: f.regex("(((a)))")),
        ("nesting", 2, lambda f: f.grammar('start ::= ((("a")));')),
        ("nesting", 2, lambda f: f.json({"not": {"not": {"not": {"type": "null"}}}})),
        ("schema_work", 5, lambda f: f.json({"oneOf": [{"minimum": at} for at in range(4)]})),
        ("compile_seconds", 1e-6, lambda f: f.regex("[ab]" * 1000)),
        ("compile_seconds", 1e-6, lambda f: f.grammar("start ::= " + "'a'?" * 1000 + ";")),
        ("compile_seconds", 1e-6, lambda f: f.json({"enum": list(range(1000))})),
        ("engine_work", 50, lambda f: f.regex("an unusual text that no other test has")),
    ],
)
def test_a_lower_limit_refuses_what_the_default_takes(limit, value, part):
    with pytest.raises(LimitError, match=rf"Limits\({limit}=") as caught:
        build(part, limits=Limits(**{limit: value}))
    assert pickle.loads(pickle.dumps(caught.value)).limit == limit
    assert allowed(build(part))


@pytest.mark.parametrize(
    ("pattern", "higher"),
    [(DEEP, Limits(nesting=150)), (f"a(?#{LONG})", Limits(source_size=2_000_000))],
    ids=["nesting", "source_size"],
)
def test_a_higher_limit_takes_what_the_default_refuses(pattern, higher):
    with pytest.raises(LimitError):
        build(lambda f: f.regex(pattern))
    assert matches(build(lambda f: f.regex(pattern), limits=higher), "a")


@pytest.mark.parametrize(
    "given", [{"nesting": 0}, {"nesting": 1.5}, {"engine_work": True}, {"compile_seconds": float("nan")}]
)
def test_a_limit_is_a_positive_number(given):
    with pytest.raises(ValueError, match=f"Limits.{next(iter(given))} must be a positive"):
        Limits(**given)


def test_work_that_is_cut_short_anywhere_leaves_nothing_wrong_behind():
    schema = {
        "properties": {"a": {"pattern": r"^(?!b)\w+\b", "maxLength": 20}, "b": {"multipleOf": 3}},
        "minProperties": 3,
    }
    tokens = [*BYTES.tokens.values(), b'{"a', b'":"', b'","', b"ab", b'":1']

    def masks(vocabulary, limits):
        formatter = build(lambda f: f.json(schema), vocabulary, limits=limits)
        for byte in b'{"a":"ab","c":1,"d':
            yield allowed(formatter)
            formatter.accept_token(byte)

    expected = list(masks(Vocabulary(tokens), None))
    shared, failures = Vocabulary(tokens), 0
    for work in range(20, 4000, 40):
        try:
            assert list(masks(shared, Limits(engine_work=work))) == expected
        except LimitError:
            failures += 1
    assert failures > 10
    assert list(masks(shared, None)) == expected
