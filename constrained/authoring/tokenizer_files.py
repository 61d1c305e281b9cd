"""A vocabulary from a tokenizer's own file, without transformers, which would load torch."""

from pathlib import Path
from typing import Any

from constrained.vocabulary import Vocabulary

BYTES = Vocabulary([bytes([byte]) for byte in range(256)], eos_token_ids=[256])


def load_vocabulary(name: str) -> Vocabulary:
    return with_end_token(Vocabulary.from_tokenizer(load_tokenizer(name)))


def load_tokenizer(name: str) -> Any:
    """`name` is a `tokenizer.json`, a sentencepiece `.model`, a folder with one, or a model on the Hub."""
    path = Path(downloaded_tokenizer(name) or name)
    if path.is_dir():
        path /= "tokenizer.json" if (path / "tokenizer.json").exists() else "tokenizer.model"
    if path.suffix == ".model":
        from sentencepiece import SentencePieceProcessor

        return SentencePieceProcessor(model_file=str(path))
    from tokenizers import Tokenizer

    is_file = path.suffix == ".json" or path.exists()
    return Tokenizer.from_file(str(path)) if is_file else Tokenizer.from_pretrained(name)


def downloaded_tokenizer(name: str) -> str | None:
    """The file of a Hub model's tokenizer, if it is in the local cache. This needs no network."""
    try:
        from huggingface_hub import try_to_load_from_cache

        file = None if Path(name).exists() else try_to_load_from_cache(name, "tokenizer.json")
    except (ImportError, ValueError):  # The latter for a name that no model on the Hub can have.
        return None
    return file if isinstance(file, str) else None


def with_end_token(vocabulary: Vocabulary) -> Vocabulary:
    """A tokenizer's file may name no end token. Without one, the first sentence would end the output."""
    if vocabulary.eos_token_ids:
        return vocabulary
    return Vocabulary(
        vocabulary.tokens, eos_token_ids=[vocabulary.size], special_tokens=vocabulary.special_tokens
    )
