"""How a format travels to vLLM's workers: as plain values among a request's `extra_args`.

Anyone who reaches a server can set those. A schema, regex, grammar or choice is only data. A builder
may hold code, so it travels as a pickle with a signature, and is loaded only if the signature is right.
"""

from __future__ import annotations

import base64
import hashlib
import hmac
import json
import multiprocessing
import os
import pickle
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import cloudpickle

from constrained.formatter import Formatter, FormatterBuilder
from constrained.integrations.backends.formats import CACHED_FORMATS, RequestFormat, served_vocabulary
from constrained.integrations.support.vocabularies import VocabProcessors, of_transformers

PREFIX = "constrained_"
IN_EXTRA_ARGS = "(the format in extra_args)"
"""A stand-in for a grammar, which makes vLLM hand the request to the back end."""
_BUDGET = f"{PREFIX}max_tokens"
_KEY_VARIABLE = "CONSTRAINED_VLLM_KEY"


class Recipe(NamedTuple):
    """All that a worker needs to build a request's formatter."""

    builder: FormatterBuilder
    read_prompt: bool = False
    vocab_processors: VocabProcessors = None
    max_tokens: int | None = None

    def as_arguments(self) -> dict[str, str]:
        os.environ[_KEY_VARIABLE] = _key()  # For workers that are started later, and not by multiprocessing.
        payload = base64.b64encode(cloudpickle.dumps(self)).decode()
        return {f"{PREFIX}builder": f"{_signature(payload)}:{payload}"}


def format_argument(extra_args: Mapping[str, Any] | None) -> tuple[str, str, int | None] | None:
    """The kind of a request's format, its text and the budget beside it, if it has a format."""
    extra_args = extra_args or {}
    names = [name for name in extra_args if name.startswith(PREFIX) and name != _BUDGET]
    budget = extra_args.get(_BUDGET)
    if budget is not None and type(budget) is not int:
        raise ValueError(f"{_BUDGET} must be an integer")
    if budget is not None and names in ([], [f"{PREFIX}builder"]):
        raise ValueError(f"{_BUDGET} is the budget of a json, regex, grammar or choice in the same request")
    if len(names) > 1:
        raise ValueError(f"a request can have one format, not {' and '.join(names)}")
    if not names:
        return None
    kind, value = names[0].removeprefix(PREFIX), extra_args[names[0]]
    if kind == "choice" and not (isinstance(value, list) and all(isinstance(each, str) for each in value)):
        raise ValueError(f"{names[0]} must be a list of strings")
    if kind not in ("json", "choice") and not isinstance(value, str):
        raise ValueError(f"{names[0]} must be a string")
    try:
        return kind, value if isinstance(value, str) else json.dumps(value), budget
    except TypeError as error:
        raise ValueError(f"{names[0]} must be plain JSON data: {error}") from None


def read_recipe(kind: str, text: str, max_tokens: int | None = None) -> Recipe:
    if kind == "builder":
        signature, _, payload = text.partition(":")
        if not hmac.compare_digest(signature.encode(), _signature(payload).encode()):
            raise ValueError(
                f"this builder was signed under another {_KEY_VARIABLE}; set it alike everywhere"
            )
        recipe: Recipe = pickle.loads(base64.b64decode(payload))
        return recipe
    return Recipe(RequestFormat(kind, text).builder(), max_tokens=max_tokens)


@lru_cache(CACHED_FORMATS)
def built_recipe(
    tokenizer: Any, width: int, kind: str, text: str, max_tokens: int | None = None
) -> tuple[Formatter, bool]:
    """A format at its start, which only its clones may leave, and whether the prompt begins it."""
    recipe = read_recipe(kind, text, max_tokens)
    if recipe.vocab_processors is None:
        vocabulary = served_vocabulary(tokenizer, width)
    else:
        vocabulary = of_transformers(tokenizer, recipe.vocab_processors)
    return recipe.builder.build(vocabulary, max_tokens=recipe.max_tokens), recipe.read_prompt


def is_for_backend(params: Any) -> bool:
    """Whether the back end has taken on the format in a request's `extra_args`."""
    return params.structured_outputs is not None and params.structured_outputs.grammar == IN_EXTRA_ARGS


def _signature(payload: str) -> str:
    return hmac.new(_key().encode(), payload.encode(), "sha256").hexdigest()


def _key() -> str:
    """The secret in the environment, or else one that this process shares with its workers.

    vLLM starts them with multiprocessing, which passes each child its parent's random `authkey`.
    """
    if key := os.environ.get(_KEY_VARIABLE):
        return key
    authkey = multiprocessing.current_process().authkey
    if len(authkey) < 32:
        raise ValueError(
            f"multiprocessing's authkey is too short to sign with; set {_KEY_VARIABLE} to a secret"
        )
    return hashlib.sha256(_KEY_VARIABLE.encode() + authkey).hexdigest()
