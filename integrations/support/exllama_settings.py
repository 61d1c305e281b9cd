"""ExLlamaV2's settings, plain fields that may change at any time, and the sampler they stand for."""

from __future__ import annotations

import copy
import math
import pickle
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch

from constrained.sampling import Sampler, SettingError
from constrained.sampling.chain import penalties_only
from constrained.sampling.settings import number, read_setting
from constrained.vocabulary import Vocabulary

_DRY_BREAKERS = '.,!?<>[](){}\n\t"'
_RENAMED = {
    "token_repetition_penalty": "repetition_penalty",
    "token_repetition_range": "repetition_range",
    "token_repetition_decay": "repetition_decay",
    "token_frequency_penalty": "frequency_penalty",
    "token_presence_penalty": "presence_penalty",
    "smoothing_factor": "smoothing",
    "temp_exponent": "temperature_exponent",
    "dry_sequence_breakers": "dry_breakers",
    "dry_max_ngram": "dry_max_length",
    "xtc_ignore_tokens": "xtc_spared",
}
_SAME_NAMES = (
    *("temperature", "temperature_last", "top_k", "top_p", "top_a", "min_p", "tfs", "typical"),
    *("mirostat", "mirostat_tau", "mirostat_eta", "xtc_probability", "xtc_threshold"),
    *("dry_allowed_length", "dry_base", "dry_multiplier", "dry_range"),
)


@dataclass(slots=True, kw_only=True, eq=False)
class Settings:
    """ExLlamaV2's fields, with the ExLlama preset for defaults."""

    token_repetition_penalty: float = 1.15
    token_repetition_range: int = -1
    token_repetition_decay: int = 0
    token_frequency_penalty: float = 0.0
    token_presence_penalty: float = 0.0

    temperature: float = 0.9
    temperature_last: bool = True
    smoothing_factor: float = 0.0
    min_temp: float = 0.0
    max_temp: float = 0.0
    temp_exponent: float = 1.0

    top_k: int = 40
    top_p: float = 0.9
    top_a: float = 0.0
    min_p: float = 0.0
    tfs: float = 0.0
    typical: float = 0.0
    skew: float = 0.0

    mirostat: bool = False
    mirostat_tau: float = 1.5
    mirostat_eta: float = 0.1
    mirostat_mu: list[float] | None = None

    token_bias: torch.Tensor | None = None
    cfg_scale: float | None = None

    dry_allowed_length: int = 2
    dry_base: float = 1.75
    dry_multiplier: float = 0.0
    dry_sequence_breakers: Collection[int] | None = None
    dry_range: int = 0
    dry_max_ngram: int = 20

    xtc_probability: float = 0.0
    xtc_threshold: float = 0.1
    xtc_ignore_tokens: Collection[int] | None = None

    filters: list[Any] = field(default_factory=list)
    """ExLlama's or ours. A list of lists has each row's; of a flat list, later rows get clones."""
    extra: dict[str, Any] = field(default_factory=dict)
    """Settings of `Sampler`, for the stages that ExLlama lacks. They win over the fields above."""

    _clones: dict[int, list[Any]] = field(default_factory=dict, init=False, repr=False)
    _ending: dict[int, int] = field(default_factory=dict, init=False, repr=False)
    """By row, the token just drawn where it ends a filter. The row has ended once that is fed."""
    _ended: frozenset[int] = field(default=frozenset(), init=False, repr=False)
    _cached: tuple[object, Sampler] | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        self._sampler(None, None)  # Refuses a bad setting now.

    def clone(self) -> Settings:
        """An independent copy, with its filters and Mirostat where they stand."""
        twin = copy.copy(self)
        twin.token_bias, twin.mirostat_mu = copy.deepcopy((self.token_bias, self.mirostat_mu))
        twin.dry_sequence_breakers = copy.copy(self.dry_sequence_breakers)
        twin.xtc_ignore_tokens = copy.copy(self.xtc_ignore_tokens)
        twin.extra, twin.filters, twin._cached = dict(self.extra), _cloned(self.filters), None
        twin._clones = {row: _cloned(filters) for row, filters in self._clones.items()}
        return twin

    def greedy_clone(self) -> Settings:
        """For a draft model: the same penalties and biases, no filters, and always the likeliest token."""
        twin = self.clone()
        twin.filters = []
        twin.begin_filters()
        twin.extra = penalties_only(self.extra)
        twin.temperature, twin.mirostat = 0.0, False
        twin.top_k = 0 if "order" in twin.extra else 1  # An order may put a penalty after top-k.
        twin.top_p = twin.top_a = twin.min_p = twin.tfs = twin.typical = twin.xtc_probability = 0.0
        twin.min_temp = twin.max_temp = twin.smoothing_factor = 0.0
        return twin

    def disallow_tokens(self, tokenizer: Any, tokens: Iterable[int]) -> None:
        """Ban tokens, by giving them a `token_bias` of minus infinity."""
        if self.token_bias is None:
            self.token_bias = torch.zeros(vocabulary_of(tokenizer).size, device="cpu")
        tokens = list(tokens)
        if (missing := max(tokens, default=0) + 1 - len(self.token_bias)) > 0:
            self.token_bias = torch.nn.functional.pad(self.token_bias, (0, missing))
        self.token_bias[tokens] = -math.inf

    def begin_filters(self, prefix_str: str | Sequence[str] | None = "") -> None:
        """Start new outputs. Under token healing give the dropped token's text: one, or one for each row."""
        self._clones, self._ending, self._ended = {}, {}, frozenset()
        if prefix_str is None or isinstance(prefix_str, str):
            prefix_str = [prefix_str or ""] * (len(self.filters) if self._has_rows else 1)
        for filters, prefix in zip(self._filters_for(len(prefix_str)), prefix_str, strict=True):
            for one in filters:
                one.begin(prefix if is_exllama_filter(one) else prefix.encode())

    def feed_filters(self, feed_token: Any) -> None:
        """Give each row's filters its token, from the `[batch, 1]` that `sample` returned."""
        tokens = torch.as_tensor(feed_token, device="cpu").reshape(-1, 1, 1)
        for row, filters in enumerate(self._filters_for(len(tokens))):
            for one in filters:
                one.feed(tokens[row] if is_exllama_filter(one) else int(tokens[row]))
            if self._ending.get(row) == int(tokens[row]):
                self._ended |= {row}

    def filters_of(self, row: int) -> list[Any]:
        """The filters that follow a row, such as to read their captures."""
        if self._has_rows:
            return list(self.filters[row])
        return self._clones[row] if row else self.filters

    @property
    def _has_rows(self) -> bool:
        return any(isinstance(one, list | tuple) for one in self.filters)

    def _filters_for(self, batch: int) -> list[list[Any]]:
        """Each row's filters, or none once it has ended."""
        if not self._has_rows:
            self._clones |= {row: _cloned(self.filters) for row in range(1, batch) if row not in self._clones}
        elif len(self.filters) != batch:
            raise ValueError(f"filters has {len(self.filters)} rows and the batch has {batch}")
        return [[] if row in self._ended else self.filters_of(row) for row in range(batch)]

    @contextmanager
    def _sampling(self, vocabulary: Vocabulary, batch: int, width: int) -> Iterator[Sampler]:
        """The sampler for one step. Mirostat's state is copied from `mirostat_mu` before, and back after."""
        sampler = self._sampler(vocabulary, width)
        memories = [sampler._state(row).memory for row in range(batch)]
        for memory in memories:
            memory.pop("mirostat_mu", None)
        for memory, mu in zip(memories, self.mirostat_mu or (), strict=False):
            memory["mirostat_mu"] = mu
        yield sampler
        if all("mirostat_mu" in memory for memory in memories):
            self.mirostat_mu = [memory["mirostat_mu"] for memory in memories]

    def _sampler(self, vocabulary: Vocabulary | None, width: int | None) -> Sampler:
        """The sampler of the fields as they are now. It is made again only after one has changed."""
        read_setting("skew", self.skew, number(-80, 80))
        read_setting("cfg_scale", self.cfg_scale or 0, number())
        settings = {ours: getattr(self, theirs) for theirs, ours in _RENAMED.items()}
        settings |= {name: getattr(self, name) for name in _SAME_NAMES}
        settings["dynamic_temperature"] = self.max_temp > self.min_temp
        if self.max_temp > self.min_temp:
            settings |= {"temperature_low": self.min_temp, "temperature_high": self.max_temp}
        if self.token_bias is not None:
            settings["token_bias"] = self.token_bias.flatten()[:width].float().cpu().numpy()
        if vocabulary is not None and self.dry_sequence_breakers is None and self.dry_multiplier:
            settings["dry_breakers"] = [*_DRY_BREAKERS, *vocabulary.special_tokens.values()]
        if "order" in self.extra:
            del settings["temperature_last"]
        if self.extra.keys() & {"temperature_low", "temperature_high"}:
            del settings["dynamic_temperature"]
        settings |= self.extra
        order = settings.pop("order", None)  # A custom stage may not pickle.
        version = pickle.dumps(settings), list(order or ())
        if self._cached is None or self._cached[0] != version:
            try:
                self._cached = version, Sampler(**settings, order=order)
            except SettingError as error:
                name, _, rest = str(error).partition(" ")
                theirs = next((theirs for theirs, ours in _RENAMED.items() if ours == name), name)
                raise SettingError(f"{name if name in self.extra else theirs} {rest}") from None
        return self._cached[1]


def vocabulary_of(tokenizer: Any) -> Vocabulary:
    if isinstance(tokenizer, Vocabulary):
        return tokenizer
    if not hasattr(tokenizer, "tokenizer_model"):
        raise TypeError(
            f"tokenizer must be an ExLlamaV2Tokenizer or a Vocabulary, not {type(tokenizer).__name__}"
        )
    from constrained.integrations.exllamav2 import create_engine_vocabulary

    return create_engine_vocabulary(tokenizer)


def is_exllama_filter(filter: Any) -> bool:
    """ExLlama's filters take text and tensors, where ours take bytes and integers."""
    return hasattr(filter, "get_next")


def _cloned(filters: Iterable[Any]) -> list[Any]:
    return [_cloned(one) if isinstance(one, list | tuple) else one.clone() for one in filters]
