"""A host's vocabulary is read once, so that all the formats on it share one cache."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from constrained.vocabulary import Vocabulary
from constrained.vocabulary.tokenizers import special_tokens_of

VocabProcessors = Sequence[Callable[[dict[bytes, bytes]], None]] | None
"""As in Formatron, each fills in replacements that turn the UTF-8 of the tokens' names into their bytes."""

_known: WeakKeyDictionary[Any, tuple[object, Vocabulary]] = WeakKeyDictionary()


def cached_vocabulary(owner: object, version: object, read: Callable[[], Vocabulary]) -> Vocabulary:
    """What `read` gave, for as long as its owner lives and the version is the same."""
    if owner not in _known or _known[owner][0] != version:
        _known[owner] = (version, read())
    return _known[owner][1]


def of_transformers(tokenizer: Any, processors: VocabProcessors = None) -> Vocabulary:
    ends = end_tokens(tokenizer.eos_token_id)
    if processors is not None:
        return _respelled(tokenizer.get_vocab(), processors, special_tokens_of(tokenizer), ends)
    version = (len(tokenizer), ends, tokenizer.all_special_ids)
    return cached_vocabulary(tokenizer, version, lambda: Vocabulary.from_tokenizer(tokenizer))


def of_tokenizers(owner: object, tokenizer: Any, ends: list[int], processors: VocabProcessors) -> Vocabulary:
    """For a host's wrapper, the owner, around a tokenizer of the tokenizers library."""
    if processors is not None:
        added = tokenizer.get_added_tokens_decoder()
        special = {entry.content: token for token, entry in added.items() if entry.special}
        return _respelled(tokenizer.get_vocab(), processors, special, ends)
    return cached_vocabulary(owner, ends, lambda: Vocabulary.from_tokenizer(tokenizer, eos_token_ids=ends))


def end_tokens(*settings: int | Iterable[int | None] | None) -> list[int]:
    """Each of a host's settings may be a token, several or none."""
    groups = [setting if isinstance(setting, Iterable) else [setting] for setting in settings]
    return [int(token) for group in groups for token in group if token is not None]


def _respelled(
    names: Mapping[str, int], processors: VocabProcessors, special: Mapping[str, int], ends: Iterable[int]
) -> Vocabulary:
    replacements: dict[bytes, bytes] = {}
    for fill in processors or ():
        fill(replacements)
    pattern = re.compile(b"|".join(map(re.escape, sorted(replacements, key=len, reverse=True))) or b"(?!)")
    tokens = {
        token: pattern.sub(lambda match: replacements[match[0]], name.encode())
        for name, token in names.items()
    }
    return Vocabulary(tokens, eos_token_ids=ends, special_tokens=special)
