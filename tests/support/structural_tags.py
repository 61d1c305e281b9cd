"""Small structural tags, each with texts that it takes and texts that it does not."""


def const(value):
    return {"type": "const_string", "value": value}


def tag(begin, content, end):
    return {"type": "tag", "begin": begin, "content": content, "end": end}


def sequence(*elements):
    return {"type": "sequence", "elements": list(elements)}


def schema(properties, **options):
    shape = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "json_schema", "json_schema": shape, **options}


TEXT = {"type": "any_text"}
_TAGS = [tag("<f=a>", const("1"), "</f>"), tag("<f=b>", TEXT, "</f>")]
_TRIGGERED = {"type": "triggered_tags", "triggers": ["<f="], "tags": _TAGS}
_SEPARATED = {"type": "tags_with_separator", "tags": _TAGS, "separator": ";"}
_RULES = [["<<", const("1")], ["<!", const("2")]]
_A, _B = "<f=a>1</f>", "<f=b>x</f>"

CASES = {
    "text in a tag": (tag("<a>", TEXT, ["</a>", "??"]), ["<a></a>", "<a><??"], ["<a>??</a>", "<a>x"]),
    "an outer end in an inner tag": (
        tag("<a>", sequence(tag("<b>", TEXT, "</b>"), TEXT), "</a>"),
        ["<a><b></a></b></b></a>"],
        ["<a><b></b></a></a>"],
    ),
    "excludes": (TEXT | {"excludes": ["<a>"]}, ["", "<a"], ["x<a>y"]),
    "triggered": (
        _TRIGGERED | {"excludes": ["<a>"]},
        ["", f"<f{_A}<{_B}.", "<f=b><a></f>"],
        ["<f=", "<f=c>", "<a>"],
    ),
    "at least one": (_TRIGGERED | {"at_least_one": True}, [f"{_A} {_B}."], ["", f" {_A}"]),
    "stop after first": (_TRIGGERED | {"stop_after_first": True}, ["x", f"x{_A}"], [f"{_A}.", _A + _B]),
    "just one": (_TRIGGERED | {"at_least_one": True, "stop_after_first": True}, [_B], [f"x{_A}", _A + _B]),
    "triggered in a tag": (tag("<a>", _TRIGGERED, "</a>"), [f"<a>x{_A}y</a>"], [f"<a></a>{_A}</a>"]),
    "separated": (_SEPARATED, ["", f"{_A};{_B}"], [_A + _B, f"{_A};"]),
    "one separated": (
        _SEPARATED | {"at_least_one": True, "stop_after_first": True},
        [_A],
        ["", f"{_A};{_B}"],
    ),
    "dispatch": ({"type": "dispatch", "rules": _RULES}, ["a<<1b<!2"], ["<<<1", "<<!2", "<!1"]),
    "one dispatch": ({"type": "dispatch", "rules": _RULES, "loop": False}, ["a", "a<<1"], ["<<1b"]),
    "repeats": (
        sequence(
            {"type": "optional", "content": const("a")},
            {"type": "star", "content": const("b")},
            {"type": "plus", "content": {"type": "or", "elements": [const("c"), const("d")]}},
            {"type": "repeat", "min": 1, "max": 2, "content": const("e")},
            {"type": "repeat", "min": 2, "max": -1, "content": const("f")},
        ),
        ["ceff", "abbdceefff"],
        ["eff", "aaceff", "ceeeff", "cef"],
    ),
    "regex": ({"type": "regex", "pattern": r"\d{2}.[a-c]"}, ["12\nb"], ["1٢xb", "12xbb"]),
    "grammar": ({"type": "grammar", "grammar": 'root ::= "(" root ")" | [ab]'}, ["((a))"], ["(a"]),
    "a closed object": (
        schema({"a": {"type": "boolean"}}),
        ['{ "a":true}'],
        [' {"a": true}', '{"a": true, "b": 1}'],
    ),
    "a raw string": (
        tag(
            "<a>",
            {"type": "json_schema", "json_schema": {"enum": ["x y", True]}, "style": "qwen_xml"},
            "</a>",
        ),
        ["<a>x y</a>", "<a>true</a>"],
        ['<a>"x y"</a>'],
    ),
    "a string in its own quotes": (
        {"type": "json_schema", "json_schema": {"type": "string"}, "style": "gemma"},
        ['<|"|>a"<|"|>'],
        ["a", '<|"|><|"|><|"|>'],
    ),
    "lark": ({"type": "grammar", "syntax": "lark", "grammar": 'start: "a" B+\nB: "b"'}, ["abb"], ["a"]),
    "whitespace": (
        schema({"a": {"type": "null"}}, max_whitespace_cnt=1),
        ['{ "a" : null }'],
        ['{"a":  null}'],
    ),
    "excludes in strings": (
        schema({"a": {"type": "string"}}, excludes=["<a>"]),
        ['{"a": "<a"}'],
        ['{"a": "<a>"}'],
    ),
    "parameters": (
        schema({"a": {"type": "string"}, "b": {"type": "boolean"}}, style="qwen_xml"),
        ['<parameter=a>\n"<\n</parameter>\n<parameter=b>\ntrue\n</parameter>'],
        ["<parameter=a></parameter>", "<parameter=a></parameter><parameter=b>yes</parameter>"],
    ),
}
