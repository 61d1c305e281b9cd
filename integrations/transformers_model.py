"""A transformers model, causal or encoder-decoder, behind the model protocol of `constrained.generation`.

Most models run in a `PackedBatch`. In the rest, prompts of different lengths share a pass through
padding, which the attention mask hides. That is exact only for some (see `_Padding`); for the
others the batch splits into groups of rows that need no padding, each with a cache of its own.
"""

from __future__ import annotations

import enum
import inspect
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from typing import Any

try:
    import torch
    import transformers
    from jinja2 import TemplateError
except ImportError as error:
    raise ImportError(
        f"transformers models need the 'hf' extra: pip install 'constrained-llm[hf]' ({error})"
    ) from error

from constrained.generation.model import Batch, Message
from constrained.integrations.support.transformers_packed import PackedBatch
from constrained.integrations.support.vocabularies import end_tokens
from constrained.vocabulary import Vocabulary

__all__ = ["TransformersModel"]

_tokenizing = threading.Lock()
"""A tokenizer keeps options, such as whether to split special tokens, in state that threads share."""


class TransformersModel:
    """A loaded model with its tokenizer; without one, the tokenizer saved with the model is loaded."""

    def __init__(self, model: Any, tokenizer: Any = None) -> None:
        if not _generates(model):
            raise TypeError(
                f"{type(model).__name__} can't generate text; load the model with "
                "AutoModelForCausalLM or AutoModelForSeq2SeqLM"
            )
        if tokenizer is None:
            if not model.name_or_path:
                raise ValueError("this model was not loaded by name; use TransformersModel(model, tokenizer)")
            tokenizer = _saved_tokenizer(model.name_or_path)
        self.model = model
        self.tokenizer = tokenizer
        config = model.config.get_text_config(decoder=True)
        self.context_length: int | None = getattr(config, "max_position_embeddings", None)
        """How many tokens a prompt and its output may have together; None if there is no limit."""
        self.is_encoder_decoder = bool(model.config.is_encoder_decoder)
        """Whether an encoder reads the prompt, so that the output does not continue it."""
        size = max(config.vocab_size, len(tokenizer))
        self.vocabulary = _vocabulary(tokenizer, len(tokenizer), _end_tokens(model, tokenizer), size)
        """The tokenizer's tokens, with the end tokens of both the model and the tokenizer."""
        self._network = _Network(model)
        self.is_ragged = self._network.can_pack
        """Whether rows can share what they begin with, and join a batch at any step."""

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str], **options: Any) -> TransformersModel:
        """Load a model by its name on the hub, or from a folder; `options` go to transformers.

        By default it runs on CUDA if there is any, and else on the CPU in float32, since most CPUs
        are many times slower in half precision.
        """
        name = os.fspath(name)
        is_encoder_decoder = transformers.AutoConfig.from_pretrained(name).is_encoder_decoder
        loader: Any = (
            transformers.AutoModelForSeq2SeqLM if is_encoder_decoder else transformers.AutoModelForCausalLM
        )
        has_cuda = torch.cuda.is_available()
        model = loader.from_pretrained(name, **{"dtype": "auto" if has_cuda else torch.float32, **options})
        return cls(model.to("cuda") if has_cuda and "device_map" not in options else model)

    def start(self) -> Batch:
        """A batch that has read nothing yet."""
        network = self._network
        return PackedBatch(self.model, network.cache_name) if self.is_ragged else _TransformersBatch(network)

    def encode(self, text: str, /) -> list[int]:
        """The tokens of a text. Names of special tokens in it stay text."""
        with _tokenizing:
            return list(self.tokenizer.encode(text, split_special_tokens=True, verbose=False))

    def encode_chat(self, messages: Sequence[Message], /) -> list[int]:
        """The prompt for the assistant's next turn, by the chat template or else as plain text."""
        if not self.tokenizer.chat_template:
            return self.encode(_transcript(messages))
        try:
            return self._apply_template(messages)
        except TemplateError:
            if len(messages) < 2 or messages[0]["role"] != "system":
                raise
        # Some templates refuse a system turn.
        system, first, *rest = messages
        return self._apply_template(
            [{**first, "content": f"{system['content']}\n\n{first['content']}"}, *rest]
        )

    def _apply_template(self, messages: Sequence[Message]) -> list[int]:
        with _tokenizing:
            tokens = self.tokenizer.apply_chat_template(
                [dict(message) for message in messages],
                add_generation_prompt=True,
                sanitize_control_tokens=True,
                enable_thinking=False,  # A format leaves no room for it. Other templates ignore the variable.
                return_dict=False,
                tokenizer_kwargs={"verbose": False},
            )
        return list(tokens)


def _generates(model: Any) -> bool:
    can_generate = getattr(model, "can_generate", None)
    return isinstance(model, torch.nn.Module) and can_generate is not None and bool(can_generate())


@lru_cache(maxsize=4)
def _saved_tokenizer(name: str) -> Any:
    return transformers.AutoTokenizer.from_pretrained(name)


@lru_cache(maxsize=4)
def _vocabulary(tokenizer: Any, token_count: int, ends: tuple[int, ...], size: int) -> Vocabulary:
    """Cached, so wrappers of one model share their masks. `token_count` renews it if tokens are added."""
    return Vocabulary.from_tokenizer(tokenizer, eos_token_ids=ends, size=size)


def _end_tokens(model: Any, tokenizer: Any) -> tuple[int, ...]:
    """A chat model may end its turn with a token that only one of the two knows."""
    return tuple(sorted(set(end_tokens(model.generation_config.eos_token_id, tokenizer.eos_token_id))))


def _transcript(messages: Sequence[Message]) -> str:
    """A chat as plain text, for a model that has no template."""
    return "".join(
        message["content"] + ("\n" if message["role"] == "user" else "\n\n") for message in messages
    )


class _Padding(enum.Enum):
    """Where a row may be padded without a change to its logits."""

    ANYWHERE = enum.auto()
    """Every layer attends to the whole row, by the positions that it is given."""
    AT_THE_START = enum.auto()
    """Sliding windows and recurrent layers would count a gap as distance."""
    NOWHERE = enum.auto()
    """The model counts positions itself."""


class _Network:
    """How to call one model."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.is_encoder_decoder = bool(model.config.is_encoder_decoder)
        # Wrappers (PEFT, torch.compile) hide the parameters of the model inside.
        inner = next(part for part in model.modules() if isinstance(part, transformers.PreTrainedModel))
        self.parameters = frozenset(inspect.signature(inner.forward).parameters)
        self.cache_name = "cache" if "cache" in self.parameters else "past_key_values"  # Its older name.
        self.padding = self._padding()
        self.can_pack = (
            self.padding is _Padding.ANYWHERE
            and "logits_to_keep" in self.parameters
            and inner._supports_attention_backend
            and inner.config._attn_implementation in ("sdpa", "eager")
        )
        """Whether attention obeys any mask that it is given, as a `PackedBatch` needs."""

    def _padding(self) -> _Padding:
        if self.is_encoder_decoder or "position_ids" not in self.parameters:
            return _Padding.NOWHERE
        layers = transformers.DynamicCache(config=self.model.config).layers
        has_local_layers = any(type(layer) is not transformers.DynamicLayer for layer in layers)
        if has_local_layers or "local" in getattr(self.model.config, "attention_layers", ()):
            return _Padding.AT_THE_START
        return _Padding.ANYWHERE

    def padded(self, rows: Sequence[Sequence[int]], *, left: bool) -> tuple[torch.Tensor, torch.Tensor]:
        """The rows as one array of token ids, and the mask that tells tokens from padding."""
        width = max(map(len, rows))
        ids = torch.zeros(len(rows), width, dtype=torch.long)
        mask = torch.zeros_like(ids)
        for index, row in enumerate(rows):
            span = slice(width - len(row), width) if left else slice(len(row))
            ids[index, span] = torch.tensor(row)
            mask[index, span] = 1
        return ids.to(self.model.device), mask.to(self.model.device)


@dataclass
class _CacheGroup:
    """Rows that share a cache and go through the model together."""

    network: _Network
    cache: Any = None
    mask: torch.Tensor | None = None
    """Which of the places that were read hold tokens; for an encoder-decoder, the encoder's places."""
    encoded: torch.Tensor | None = None

    def feed(self, tokens: Sequence[Sequence[int]]) -> torch.Tensor:
        network = self.network
        inputs = self._decoder_inputs(tokens) if network.is_encoder_decoder else self._causal_inputs(tokens)
        if "logits_to_keep" in network.parameters:
            inputs["logits_to_keep"] = 1
        inputs[network.cache_name] = self.cache
        output = network.model(**inputs, use_cache=True, return_dict=True)
        self.cache = output.get(network.cache_name)
        if self.cache is None:
            raise ValueError(f"{type(network.model).__name__} keeps no cache that the loop could use")
        logits: torch.Tensor = output.logits[:, -1]
        return logits.float()

    def keep(self, rows: Sequence[int]) -> None:
        assert self.mask is not None
        index = torch.tensor(rows, device=self.mask.device)
        self.cache.reorder_cache(index)
        self.mask = self.mask[index]
        if self.encoded is not None:
            self.encoded = self.encoded[index]

    def _causal_inputs(self, tokens: Sequence[Sequence[int]]) -> dict[str, Any]:
        ids, mask = self.network.padded(tokens, left=True)
        self.mask = mask if self.mask is None else torch.cat([self.mask, mask], dim=1)
        if self.network.padding is _Padding.NOWHERE:
            return {"input_ids": ids}
        positions = (self.mask.cumsum(dim=1)[:, -ids.shape[1] :] - 1).clamp(min=0)
        return {"input_ids": ids, "attention_mask": self.mask, "position_ids": positions}

    def _decoder_inputs(self, tokens: Sequence[Sequence[int]]) -> dict[str, Any]:
        model = self.network.model
        if self.encoded is None:
            ids, self.mask = self.network.padded(tokens, left=False)
            self.encoded = model.get_encoder()(input_ids=ids, attention_mask=self.mask)[0]
            config = model.generation_config
            opening = [config.decoder_start_token_id, config.forced_bos_token_id]
            tokens = [[token for token in opening if token is not None]] * len(tokens)
        ids, _ = self.network.padded(tokens, left=False)
        return {"decoder_input_ids": ids, "encoder_outputs": (self.encoded,), "attention_mask": self.mask}


class _TransformersBatch:
    def __init__(self, network: _Network) -> None:
        self._network = network
        self._groups: list[tuple[_CacheGroup, list[int]]] = []
        """Each group, with the numbers that its rows have in the batch."""

    @torch.inference_mode()
    def feed(self, tokens: Sequence[Sequence[int]], /) -> torch.Tensor:
        if not self._groups:
            tokens = self._begin(tokens)
        elif len(set(map(len, tokens))) != 1:
            raise ValueError("after the prompts, every row must get the same number of tokens")
        logits = [group.feed([tokens[row] for row in rows]) for group, rows in self._groups]
        order = [row for _, rows in self._groups for row in rows]
        return torch.cat(logits)[sorted(range(len(order)), key=order.__getitem__)]

    @torch.inference_mode()
    def keep(self, rows: Sequence[int], /) -> None:
        groups = []
        for group, old_rows in self._groups:
            new_rows = [new for new, old in enumerate(rows) if old in old_rows]
            if new_rows:
                group.keep([old_rows.index(rows[new]) for new in new_rows])
                groups.append((group, new_rows))
        self._groups = groups

    def _begin(self, prompts: Sequence[Sequence[int]]) -> Sequence[Sequence[int]]:
        """Form the groups, read just once what all the prompts begin with, and return the rest of each."""
        network = self._network
        can_pad = network.is_encoder_decoder or network.padding is not _Padding.NOWHERE
        by_length: dict[int, list[int]] = {}
        for row, prompt in enumerate(prompts):
            by_length.setdefault(0 if can_pad else len(prompt), []).append(row)
        self._groups = [(_CacheGroup(network), rows) for rows in by_length.values()]
        if len(prompts) == 1 or network.padding is not _Padding.ANYWHERE:
            return prompts
        columns = zip(*(prompt[:-1] for prompt in prompts), strict=False)
        shared = [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]
        if shared:
            group = self._groups[0][0]
            group.feed([shared])
            group.keep([0] * len(prompts))
        return [prompt[len(shared) :] for prompt in prompts]
