"""A vocabulary from a tokenizer's own file, without transformers, which would load torch."""

import io
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from pathlib import Path

from constrained.integrations.support.extras import needs_extra
from constrained.vocabulary import Vocabulary

BYTES = Vocabulary([bytes([byte]) for byte in range(256)], eos_token_ids=[256])


def load_tokenizer(name: str) -> tuple[Vocabulary, Callable[[str], Sequence[int]]]:
    """A vocabulary, and the function that encodes a text.

    `name` is a `tokenizer.json`, a sentencepiece `.model`, a folder with one, a GGUF file, or a model on
    the Hub.
    """
    from constrained.extraction.hosts import is_gguf  # Slow to import, and most commands load no tokenizer.

    path = Path(downloaded_tokenizer(name) or name)
    if path.is_dir():
        path /= "tokenizer.json" if (path / "tokenizer.json").exists() else "tokenizer.model"
    if is_gguf(str(path)):
        return _of_gguf(path)
    if path.suffix == ".model":
        from sentencepiece import SentencePieceProcessor

        processor = SentencePieceProcessor(model_file=str(path))
        return _with_end_token(Vocabulary.from_tokenizer(processor)), processor.encode
    from tokenizers import Tokenizer

    is_file = path.suffix == ".json" or path.exists()
    tokenizer = Tokenizer.from_file(str(path)) if is_file else Tokenizer.from_pretrained(name)
    return _with_end_token(Vocabulary.from_tokenizer(tokenizer)), lambda text: tokenizer.encode(text).ids


def _of_gguf(path: Path) -> tuple[Vocabulary, Callable[[str], Sequence[int]]]:
    """The weights are not read."""
    with needs_extra("llama-cpp"):
        from llama_cpp import Llama
    from constrained.integrations.llama_cpp import create_engine_vocabulary

    with redirect_stderr(io.StringIO()):  # It warns that such a model has no room for a context.
        llama = Llama(str(path.expanduser()), vocab_only=True, verbose=False)
    vocabulary = _with_end_token(create_engine_vocabulary(llama))
    return vocabulary, lambda text: llama.tokenize(text.encode(), add_bos=False)


def downloaded_tokenizer(name: str) -> str | None:
    """The file of a Hub model's tokenizer, if it is in the local cache. This needs no network."""
    try:
        from huggingface_hub import try_to_load_from_cache

        file = None if Path(name).exists() else try_to_load_from_cache(name, "tokenizer.json")
    except (ImportError, ValueError):  # The latter for a name that no model on the Hub can have.
        return None
    return file if isinstance(file, str) else None


def _with_end_token(vocabulary: Vocabulary) -> Vocabulary:
    """A tokenizer's file may name no end token. Without one, the first sentence would end the output."""
    if vocabulary.eos_token_ids:
        return vocabulary
    return Vocabulary(
        vocabulary.tokens, eos_token_ids=[vocabulary.size], special_tokens=vocabulary.special_tokens
    )
