"""Jump-forward: the tokens of the text that a format forces, which the model need not be asked for.

A model does worse after tokens that its tokenizer would never have made. So forced text is split by the
tokenizer, together with the text before it; and where a token might reach past the forced text, the
model chooses.
"""

from __future__ import annotations

import codecs
from collections.abc import Sequence

from constrained import bitmask
from constrained.formatter import Formatter
from constrained.generation.model import TextModel
from constrained.vocabulary.queries import last_bytes, longest_allowed

_CONTEXT_TOKENS = 4


def forced_tokens(model: TextModel, formatter: Formatter, history: Sequence[int]) -> list[int]:
    """The tokens that may be fed without a draw. The formatter stays where it is."""
    forced = formatter.forced_bytes()
    if not forced:
        return []
    before = last_bytes(model.vocabulary, history, _CONTEXT_TOKENS).decode(errors="ignore")
    # If the tokenizer would merge the forced text into the token before it, try a neutral context.
    candidates = (tokens_after(model, context, _whole_characters(forced)) for context in (before, "", "\n"))
    tokens = next(filter(None, candidates), [])

    vocabulary, ahead, remaining = formatter.vocabulary, formatter.clone(), len(forced)
    allowed = bitmask.zeros(vocabulary.size)
    for count, token in enumerate(tokens):
        ahead.fill_bitmask(allowed)
        if not bitmask.allows(allowed, token) or longest_allowed(vocabulary, allowed) > remaining:
            return tokens[:count]
        ahead.accept_token(token)
        remaining -= len(vocabulary.tokens.get(token, b""))
    return tokens


def tokens_after(model: TextModel, context: str, text: str) -> list[int]:
    """The tokenizer's tokens for `text` after `context`; none if they don't spell exactly `text`."""
    spelled, wanted = model.vocabulary.tokens, text.encode()
    tokens = model.encode(context + text)
    while tokens and tokens[-1] not in spelled:  # Some tokenizers append an end token.
        tokens.pop()
    start, data = len(tokens), b""
    while start and len(data) < len(wanted) and tokens[start - 1] in spelled:
        start -= 1
        data = spelled[tokens[start]] + data
    return tokens[start:] if data == wanted else []


def first_tokens(model: TextModel, text: str) -> list[int]:
    """The tokens of an answer that begins with this text. A sentencepiece model puts a space before it."""
    return tokens_after(model, "", text) or tokens_after(model, "", f" {text}")


def _whole_characters(data: bytes) -> str:
    """The text up to an unfinished last character; none if it begins inside a character."""
    try:
        return codecs.getincrementaldecoder("utf-8")().decode(data)
    except UnicodeDecodeError:
        return ""
