"""Compile the formats that a server's clients send. They are only data, and can't name a file or run code."""

import json
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from constrained.errors import SchemaError
from constrained.formatter import Formatter, FormatterBuilder
from constrained.vocabulary import Vocabulary
from constrained.vocabulary.tokenizers import read_tokenizer

CACHED_FORMATS = 128


class RequestFormat(NamedTuple):
    kind: str
    """json, regex, grammar, choice or structural_tag."""
    text: str
    """The regex or grammar, or else JSON."""
    whitespace: Literal["flexible", "spaced", "compact"] = "flexible"
    extra_keys: bool = True

    def builder(self) -> FormatterBuilder:
        f = FormatterBuilder()
        if self.kind == "json":
            schema = self._parsed(dict | bool, "a JSON Schema: an object or a boolean")
            part = f.json(schema, whitespace=self.whitespace, extra_keys=self.extra_keys)
        elif self.kind == "regex":
            part = f.regex(self.text)
        elif self.kind == "grammar":
            part = f.grammar(self.text)
        elif self.kind == "choice":
            part = f.choose(*self._parsed(list, "a list of strings"))
        elif self.kind == "structural_tag":
            part = f.structural_tag(self._parsed(dict, "an object"))
        else:
            raise ValueError(
                f"{self.kind} is unknown: a format is json, regex, grammar, choice or structural_tag"
            )
        f.append_str(f"{part}")
        return f

    def _parsed(self, expected: Any, description: str) -> Any:
        try:
            value = json.loads(self.text)
        except (ValueError, RecursionError) as error:
            raise SchemaError(f"this is not JSON: {error}") from None
        if not isinstance(value, expected):
            raise SchemaError(f"this must be {description}")
        return value


@lru_cache(maxsize=4)
def served_vocabulary(tokenizer: Any, width: int) -> Vocabulary:
    """A vocabulary as wide as the model's logits, which may be more or fewer than the tokenizer's tokens."""
    table = read_tokenizer(tokenizer)
    if not table.eos_token_ids:
        raise ValueError("structured outputs need a tokenizer with an end token")
    return Vocabulary(
        {token: data for token, data in table.tokens.items() if token < width},
        eos_token_ids=table.eos_token_ids,
        size=width,
        special_tokens={name: token for name, token in table.special_tokens.items() if token < width},
    )


@lru_cache(CACHED_FORMATS)
def compiled(format: RequestFormat, vocabulary: Vocabulary) -> Formatter:
    """The format at its start. It is shared among requests and threads, so only its clones may advance."""
    return format.builder().build(vocabulary)
