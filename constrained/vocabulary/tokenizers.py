"""Recover the true bytes of each token from the tokenizers of the common libraries.

Decoding one id at a time would lose partial characters and leading spaces, so each reader undoes
its library's own spelling of bytes. Libraries are told apart by their attributes, and never imported.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

_END_OF_TEXT = "<|endoftext|>"
_USUAL_ENDS = (
    *(_END_OF_TEXT, "<|end_of_text|>", "</s>", "<eos>", "<｜end▁of▁sentence｜>"),
    *("<|im_end|>", "<|eot_id|>", "<end_of_turn>", "<|EOT|>"),  # These end a turn of a chat.
)
_BYTE_PIECE = re.compile(r"<0x([0-9A-Fa-f]{2})>")

# Byte-level BPE writes each visible Latin-1 byte as itself, and the others as U+0100 onward.
_HIDDEN_BYTES = [*range(33), *range(127, 161), 173]
_TO_LATIN_1 = {256 + rank: byte for rank, byte in enumerate(_HIDDEN_BYTES)}
_TO_LATIN_1 |= dict.fromkeys(_HIDDEN_BYTES, 0xFFFD)


@dataclass
class TokenTable:
    tokens: dict[int, bytes]
    special_tokens: dict[str, int] = field(default_factory=dict)
    eos_token_ids: tuple[int, ...] = ()
    size: int | None = None


def read_tokenizer(tokenizer: Any) -> TokenTable:
    if hasattr(tokenizer, "all_special_ids"):
        return _read_transformers(tokenizer)
    if hasattr(tokenizer, "get_added_tokens_decoder"):
        return _read_tokenizers(tokenizer)
    if hasattr(tokenizer, "instruct_tokenizer"):
        return _read_mistral(tokenizer.instruct_tokenizer.tokenizer)
    if hasattr(tokenizer, "id_to_piece") and hasattr(tokenizer, "n_words"):
        return _read_mistral(tokenizer)
    if hasattr(tokenizer, "get_piece_size"):
        return _read_sentencepiece(tokenizer)
    if hasattr(tokenizer, "decode_single_token_bytes"):
        return _read_tiktoken(tokenizer)
    if hasattr(tokenizer, "idx2token"):
        return _read_rwkv(tokenizer)
    if hasattr(tokenizer, "tokenizer"):  # A pipeline of rwkv or transformers, or a processor.
        return read_tokenizer(tokenizer.tokenizer)
    raise TypeError(
        "expected a tokenizer of transformers, tokenizers, sentencepiece, tiktoken, mistral-common or rwkv, "
        f"not a {type(tokenizer).__name__}; for any other, pass each token's bytes to Vocabulary"
    )


def _byte_level_bytes(piece: str) -> bytes:
    try:
        return piece.translate(_TO_LATIN_1).encode("latin-1")
    except UnicodeEncodeError:  # The decoder leaves such a piece as it is.
        return piece.encode()


def _sentencepiece_bytes(piece: str) -> bytes:
    return _fallback_byte(piece) or piece.replace("▁", " ").encode()


def _fallback_byte(piece: str) -> bytes | None:
    match = _BYTE_PIECE.fullmatch(piece)
    return bytes.fromhex(match[1]) if match else None


def _read_transformers(tokenizer: Any) -> TokenTable:
    if hasattr(tokenizer, "backend_tokenizer"):
        table = _read_tokenizers(tokenizer.backend_tokenizer)
    elif hasattr(tokenizer, "sp_model"):
        # The wrapper may number the pieces differently from the model that it wraps.
        pieces, special = tokenizer.get_vocab(), _read_sentencepiece(tokenizer.sp_model).special_tokens
        table = TokenTable({token: _sentencepiece_bytes(piece) for piece, token in pieces.items()})
        table.special_tokens = {piece: pieces[piece] for piece in special if piece in pieces}
    elif hasattr(tokenizer, "_utf_vocab_size"):  # ByT5 and Perceiver: a token for each byte.
        table = TokenTable({tokenizer.convert_tokens_to_ids(chr(byte)): bytes([byte]) for byte in range(256)})
    elif hasattr(getattr(tokenizer, "model", None), "decode_single_token_bytes"):  # As Kimi's own class.
        table = _read_tiktoken(tokenizer.model)
    elif hasattr(tokenizer, "tokenizer"):  # A wrapper of mistral-common.
        return read_tokenizer(tokenizer.tokenizer)
    else:
        raise TypeError(
            f"{type(tokenizer).__name__} is built on neither tokenizers nor sentencepiece, so its bytes "
            "are unknown; pass each token's bytes to Vocabulary"
        )
    table.special_tokens |= special_tokens_of(tokenizer)
    table.eos_token_ids = () if tokenizer.eos_token_id is None else (tokenizer.eos_token_id,)
    return table


def special_tokens_of(tokenizer: Any) -> dict[str, int]:
    """A tokenizer of transformers lists its special tokens in two places, neither of them complete."""
    added = {entry.content: token for token, entry in tokenizer.added_tokens_decoder.items() if entry.special}
    return added | dict(zip(tokenizer.all_special_tokens, tokenizer.all_special_ids, strict=True))


def _read_tokenizers(tokenizer: Any) -> TokenTable:
    description = json.loads(tokenizer.to_str())
    to_bytes = _piece_reader(description["decoder"])
    table = TokenTable({token: to_bytes(piece) for piece, token in tokenizer.get_vocab().items()})
    added = tokenizer.get_added_tokens_decoder()
    table.special_tokens = {entry.content: token for token, entry in added.items() if entry.special}
    # The decoder treats an added token as any other piece, after the normalizer has had its turn.
    table.tokens |= {token: to_bytes(tokenizer.id_to_token(token)) for token in added}
    model = description["model"]
    unknown = tokenizer.token_to_id(model["unk_token"]) if model.get("unk_token") else model.get("unk_id")
    if unknown is not None:
        table.special_tokens[tokenizer.id_to_token(unknown)] = unknown
    return _with_usual_end(table)


def _piece_reader(decoder: dict[str, Any] | None) -> Callable[[str], bytes]:
    """What a decoder of the tokenizers library does to a piece in the middle of a text."""
    steps: list[Any] = decoder.get("decoders", [decoder]) if decoder else [{"type": "missing"}]
    replacements: list[tuple[str, str]] = []
    kinds: set[str] = set()
    for step in steps:
        kind = step["type"]
        if kind == "Metaspace":
            replacements.append((step["replacement"], " "))
        elif kind == "Replace" and "String" in step["pattern"]:
            replacements.append((step["pattern"]["String"], step["content"]))
        elif kind == "Strip" and "Fuse" in kinds:
            pass  # It trims the whole text, not each piece.
        elif kind not in ("ByteLevel", "ByteFallback", "Fuse"):
            raise ValueError(
                f"this tokenizer's decoder is {kind}, so its tokens have no fixed bytes; "
                "byte-level BPE and sentencepiece tokenizers do"
            )
        kinds.add(kind)
    encode: Callable[[str], bytes] = _byte_level_bytes if "ByteLevel" in kinds else str.encode

    def to_bytes(piece: str) -> bytes:
        if "ByteFallback" in kinds and (byte := _fallback_byte(piece)):
            return byte
        for old, new in replacements:
            piece = piece.replace(old, new)
        return encode(piece)

    return to_bytes


def _read_sentencepiece(model: Any) -> TokenTable:
    table = TokenTable({}, eos_token_ids=(model.eos_id(),) if model.eos_id() >= 0 else ())
    for token in range(model.get_piece_size()):
        piece = model.id_to_piece(token)
        if model.is_control(token) or model.is_unknown(token) or model.is_unused(token):
            table.special_tokens[piece] = token
        else:
            table.tokens[token] = _sentencepiece_bytes(piece)
    return table


def _read_tiktoken(encoding: Any) -> TokenTable:
    table = TokenTable({}, {name: encoding.encode_single_token(name) for name in encoding.special_tokens_set})
    for token in range(encoding.n_vocab):
        with suppress(KeyError):  # Ids have gaps.
            table.tokens[token] = encoding.decode_single_token_bytes(token)
    return _with_usual_end(table)


def _read_mistral(tokenizer: Any) -> TokenTable:
    if hasattr(tokenizer, "id_to_byte_piece"):
        tokens = {token: tokenizer.id_to_byte_piece(token) for token in range(tokenizer.n_words)}
        names = {tokenizer.id_to_piece(token): token for token in range(tokenizer.num_special_tokens)}
        return TokenTable(tokens, names, (tokenizer.eos_id,))
    return _read_sentencepiece(tokenizer._model)


def _read_rwkv(tokenizer: Any) -> TokenTable:
    """The World tokenizer leaves out token 0, which ends a text; its models pad their logits to 64s."""
    tokens = dict(tokenizer.idx2token)
    return TokenTable(tokens, {_END_OF_TEXT: 0}, (0,), size=(max(tokens) // 64 + 1) * 64)


def _with_usual_end(table: TokenTable) -> TokenTable:
    """For libraries that don't say which token ends a text."""
    special = table.special_tokens
    table.eos_token_ids = tuple(special[name] for name in _USUAL_ENDS if name in special)
    return table
