"""Formats whose captures are easy to read slowly, each with an output of any size and its right captures."""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from constrained import FormatterBuilder, Vocabulary
from constrained.formatter import Reply, ToolCall

THINK_END = 257
VOCABULARY = Vocabulary(
    [bytes([byte]) for byte in range(256)], eos_token_ids=[256], special_tokens={"</think>": THINK_END}
)


class Case(NamedTuple):
    template: Callable[[FormatterBuilder], Any]
    output: Callable[[int], tuple[str, dict[str, Any]]]
    """The text with this many items, and its captures. In the text, `</think>` is the special token."""

    def finished(self, items: int):
        builder = FormatterBuilder()
        builder.append_str(f"{self.template(builder)}")
        formatter = builder.build(VOCABULARY)
        for index, piece in enumerate(self.output(items)[0].split("</think>")):
            if index:
                formatter.accept_token(THINK_END)
            formatter.accept_bytes(piece.encode())
        formatter.finish()
        return formatter


def plain(value):
    """A captured value, with each match replaced by its text."""
    if isinstance(value, dict):
        return {name: plain(each) for name, each in value.items()}
    if isinstance(value, list):
        return [plain(each) for each in value]
    return value[0] if isinstance(value, re.Match) else value


def words(count):
    return [("alpha", "be", "gamma", "délta", "pi")[number % 5] for number in range(count)]


def grammar(rules, spell):
    def output(count):
        return spell(words(count)), {"item": words(count)}

    return Case(lambda f: f.grammar(f'{rules} item ::= #"[a-zé]+";', captures=["item"]), output)


def nested(items):
    return "".join(f"({item} " for item in items) + ")" * len(items)


def lines(count):
    return [f"{word} is: number {number}" for number, word in enumerate(words(count))]


def tool_calls(count):
    text = "".join(
        f'{word}. <tool_call>{{"name": "note", "arguments": {{"n": {n}}}}}</tool_call>'
        for n, word in enumerate(words(count))
    )
    said = "".join(f"{word}. " for word in words(count))
    calls = [ToolCall("note", {"n": n}) for n in range(count)]
    return f"{said}</think>{text}", {"thought": said, "reply": Reply(said, calls)}


def records(count):
    value = [{"name": word, "tags": [number, "a: b"]} for number, word in enumerate(words(count))]
    return f"Result: {json.dumps(value)} done", {"before": "Result", "value": value, "after": "done"}


NOTE = {"name": "note", "parameters": {"properties": {"n": {"type": "integer"}}}}

CASES = {
    "right recursion": grammar('start ::= item "," start | item;', ",".join),
    "left recursion": grammar('start ::= start ";" item | start "," item | item;', ",".join),
    "mutual right recursion": grammar('start ::= item rest; rest ::= "," start | "";', ",".join),
    "indirect left recursion": grammar('start ::= head item; head ::= start "," | "";', ",".join),
    "a list with a trailing comma": grammar(
        'start ::= list ","?; list ::= item ("," list)?;', lambda items: ",".join(items) + ","
    ),
    "nesting": grammar('start ::= "(" item " " start? ")";', nested),
    "nested lists": grammar(
        'start ::= one gap start | one | ""; one ::= item | "(" start ")"; gap ::= " ";', nested
    ),
    "nested arithmetic": grammar(
        'start ::= start "+" term | term; term ::= atom "*" term | atom; atom ::= item | "(" start ")";',
        lambda items: "(" * (len(items) - 1) + items[0] + "".join(f"*{item})" for item in items[1:]),
    ),
    "adjacent open parts": Case(
        lambda f: f"{f.str(capture_name='a')} {f.str(capture_name='b')}: {f.text(capture_name='c')}",
        lambda n: (f"x y: {' '.join(words(n))}", {"a": "x", "b": "y", "c": " ".join(words(n))}),
    ),
    "eight adjacent regexes": Case(
        lambda f: (
            "".join(f"{f.regex('[a-zé]+', capture_name=f'r{k}')}" for k in range(7))
            + f"{f.regex('-?x[a-zé]*', capture_name='r7')}"
        ),
        lambda n: (
            f"abcdefgx{''.join(words(n))}",
            {f"r{k}": letter for k, letter in enumerate("abcdefg")} | {"r7": f"x{''.join(words(n))}"},
        ),
    ),
    "repeated open parts": Case(
        lambda f: f.repeat(f"{f.str(capture_name='key')}: {f.str(capture_name='value')}", separator="\n"),
        lambda n: (
            "\n".join(lines(n)),
            {"key": [f"{word} is" for word in words(n)], "value": [f"number {k}" for k in range(n)]},
        ),
    ),
    "a repeat that looks far ahead": Case(
        lambda f: f.repeat(f.regex("[a-zé]+ |.*!", capture_name="word")),
        lambda n: ("".join(f"{word} " for word in words(n)), {"word": [f"{word} " for word in words(n)]}),
    ),
    "a list split by a special token": Case(
        lambda f: f.grammar(
            'start ::= item mark start | item; item ::= #"[a-zé]+"; mark ::= "";',
            rules={"mark": f.token("</think>")},
            captures=["item"],
        ),
        lambda n: ("</think>".join(words(n)), {"item": words(n)}),
    ),
    "reasoning and tool calls": Case(
        lambda f: f"{f.reasoning(start=None, capture_name='thought')}{f.tools([NOTE], capture_name='reply')}",
        tool_calls,
    ),
    "JSON between open parts": Case(
        lambda f: (
            f"{f.str(capture_name='before')}: {f.json({'type': 'array'}, capture_name='value')} "
            f"{f.str(capture_name='after')}"
        ),
        records,
    ),
    "a regex on which `re` backtracks": Case(
        lambda f: f.regex(r"(\w+ ?)+\.|[\w ]+\?", capture_name="question"),
        lambda n: (f"{' '.join(words(n))}?", {"question": f"{' '.join(words(n))}?"}),
    ),
}
