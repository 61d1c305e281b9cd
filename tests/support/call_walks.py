"""Random walks under a template's call syntax, judged by `jsonschema` and by the template itself."""

import os.path
import random
import re

import jsonschema
from support.texts import allowed, build

from constrained import Vocabulary
from constrained.chat import ChatTemplate

_STOP = {
    "type": "object",
    "properties": {"at": {"type": "string"}, "rest": {"type": ["number", "null"]}},
    "required": ["at"],
    "additionalProperties": False,
}
SCHEMAS = {
    "trip": {
        "type": "object",
        "properties": {
            "to": {"type": "string"},
            "code": {"type": "string", "pattern": "^[0-9]{2}$"},
            "seats": {"type": "integer", "minimum": 1, "maximum": 12},
            "stops": {"type": "array", "items": _STOP, "maxItems": 2},
        },
        "required": ["to", "seats"],
    },
    "trip_pay": {
        "type": "object",
        "properties": {
            "by": {"enum": ["card", "it's cash", 3]},
            "tags": {
                "type": "array",
                "items": {"type": "string", "pattern": "^[a-c <]{1,3}$"},
                "uniqueItems": True,
            },
            "tip": {"type": "boolean"},
            "sum": {"anyOf": [{"type": "string", "format": "date"}, {"type": "integer", "multipleOf": 5}]},
        },
        "dependentRequired": {"tip": ["by"]},
    },
    "now": {"type": "object", "properties": {}},
}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": "A tool.", "parameters": schema}}
    for name, schema in SCHEMAS.items()
]
QUESTION = {"role": "user", "content": "Get me there."}
_SAMPLE = {"to": "QQ", "seats": 7, "stops": [{"at": "QQ", "rest": 7}, {"at": "QQ"}], "code": "QQ"}
_CHARACTERS = [*map(chr, range(32, 127)), "\n", "\t", "é", "🙂"]


def turn_of(template, message):
    """What the template writes for the assistant's message."""
    template = ChatTemplate.of(template)
    prompt = template.render([QUESTION], TOOLS)
    whole = template.render([QUESTION, message], TOOLS, add_generation_prompt=False)
    prompt, whole = (text.rpartition(QUESTION["content"])[2] for text in (prompt, whole))
    shared = re.sub(r"<[^<>]*\Z|\[[A-Z_]*\Z", "", os.path.commonprefix([prompt, whole]))  # noqa: RUF071
    turn = whole[len(shared) :].removeprefix("<|CHATBOT_TOKEN|>")  # Command R+'s prompt has more before this.
    return turn if template.turn.reasoning else template.turn.after_empty_reasoning(turn)


def calling(*calls, content=None):
    listed = [{"function": {"name": name, "arguments": arguments}} for name, arguments in calls]
    return {"role": "assistant", "content": content, "tool_calls": listed}


def reply_in(formatter, text):
    """The reply in the longest whole prefix, since the end of the turn follows it; None if there is none."""
    formatter, whole = formatter.clone(), None
    for byte in text.encode():
        if byte not in allowed(formatter):
            break
        formatter.accept_token(byte)
        whole = formatter.clone() if formatter.can_stop() else whole
    if whole is None:
        return None
    whole.finish()
    return whole.captures["reply"]


def assert_walks_round_trip(template, walks, seed=0):
    """Returns the calls. A budget ends each walk, and the template's markers are tokens, as in a model."""
    sample = turn_of(template, calling(("trip", _SAMPLE)))
    closers = {after[:size] for after in sample.split("QQ")[1:] for size in (2, 4, 8, 16, 32)}
    words = sorted({*closers, *re.findall(r"<[^<>]*>", sample)} - {"", *_CHARACTERS})
    tokens = [bytes([byte]) for byte in range(256)] + [word.encode() for word in words]
    end = len(tokens)
    vocabulary = Vocabulary(tokens, eos_token_ids=[end])

    def part(f):
        return f.tools(
            TOOLS, template=template, tool_choice="required", max_calls=2, capture_name="reply", max_length=0
        )

    walker, reader = build(part, vocabulary, max_tokens=600), build(part)
    rng, usual, found = random.Random(seed), set("".join(_CHARACTERS).encode()), []
    for _ in range(walks):
        formatter = walker.clone()
        while not formatter.is_completed():
            options = sorted(allowed(formatter))
            long = [token for token in options if token > 255 or chr(token) in "\"']}),"]
            short = [token for token in options if token in usual and token > 32]
            pool = long if rng.random() < 0.25 else short if rng.random() < 0.9 else options
            formatter.accept_token(rng.choice(pool or options))
        reply = formatter.captures["reply"]
        assert reply.calls, formatter.text
        for call in reply.calls:
            jsonschema.validate(call.arguments, SCHEMAS[call.name], format_checker=jsonschema.FormatChecker())
        again = reply_in(reader, turn := turn_of(template, reply.to_message()))
        assert again and again.calls == reply.calls, (reply.calls, turn, again)
        found += reply.calls
    return found
