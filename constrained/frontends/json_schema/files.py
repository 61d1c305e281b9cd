"""Schema files, in JSON or YAML."""

import json
import os
import re
from pathlib import Path
from typing import Any

from constrained.errors import GrammarError, LimitError, SchemaError
from constrained.frontends.source import read_source

_COMMON_MISTAKES = {
    r"^\s*```": "remove the Markdown fence",
    r"[“”‘’]": "use straight quotes, not curly ones",
    r"\u00a0": "retype the no-break space on this line or the one before",
}
_JSON_MISTAKES = {r",\s*[]}]$": "remove the comma before the bracket", r"[/#]$": "JSON has no comments"}


def read_schema(path: str | os.PathLike[str]) -> dict[str, Any] | bool:
    """A file's schema. It is YAML if its name ends in `.yaml` or `.yml`."""
    file = os.fspath(path)
    try:
        text = read_source(path)
        schema = _from_yaml(text) if Path(path).suffix.lower() in (".yaml", ".yml") else _from_json(text)
    except GrammarError as error:
        raise SchemaError(str(error).removeprefix(file).lstrip(",: "), file=file) from None
    except RecursionError:
        raise LimitError(f"{file} is nested too deeply to read", limit="nesting") from None
    if not isinstance(schema, dict | bool):
        raise SchemaError(f"a schema is an object or a boolean, not {type(schema).__name__}", file=file)
    return schema


def _refuse_constant(name: str) -> None:
    raise _NotJson(name)


class _NotJson(Exception):
    """`NaN` or `Infinity`, which Python's reader would take."""


def _without_repeats(members: list[tuple[str, Any]]) -> dict[str, Any]:
    """The later of two equal keys would silently replace the earlier one's constraint."""
    found: dict[str, Any] = {}
    for key, value in members:
        if found.setdefault(key, value) != value:
            raise GrammarError(f"an object has the key {key!r} twice, with different values")
    return found


def _advice(text: str, offset: int, mistakes: dict[str, str]) -> str:
    """A likely cause, from the text that leads up to a fault."""
    near = "\n".join(text[: offset + 1].split("\n")[-2:]) + "``" * text.startswith("```", offset)
    return next((f"; {advice}" for mistake, advice in mistakes.items() if re.search(mistake, near)), "")


def _from_json(text: str) -> object:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats, parse_constant=_refuse_constant)
    except _NotJson as error:
        words = re.finditer(r'"(?:[^"\\]|\\.)*"|(NaN|-?Infinity)', text)
        offset = next(word.start() for word in words if word[1])
        raise GrammarError(f"{error} is not JSON", source=text, offset=offset) from None
    except json.JSONDecodeError as error:
        advice = _advice(text, error.pos, _JSON_MISTAKES | _COMMON_MISTAKES)
        raise GrammarError(f"not JSON: {error.msg}{advice}", source=text, offset=error.pos) from None
    except GrammarError:
        raise
    except ValueError as error:
        raise GrammarError(f"not JSON: {error}") from None


def _from_yaml(text: str) -> object:
    # This library reads YAML 1.2, in which `no` is a string and `1e3` a number, as in JSON.
    from ruamel.yaml import YAML
    from ruamel.yaml.constructor import SafeConstructor
    from ruamel.yaml.error import YAMLError

    class Constructor(SafeConstructor):
        def flatten_mapping(self, node: Any) -> None:
            super().flatten_mapping(node)
            if len(node.value) > len(text):  # Nested `<<` keys can grow exponentially.
                raise GrammarError(
                    "this mapping merges in too much", source=text, offset=node.start_mark.index
                )

    Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = Constructor
    try:
        return reader.load(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        reason = f"not YAML: {getattr(error, 'problem', None) or error}"
        reason += _advice(text, mark.index, _COMMON_MISTAKES) if mark else ""
        raise GrammarError(reason, source=text if mark else None, offset=mark.index if mark else 0) from None
