"""A sampler is a chain of stages, which never changes, and some state for each row."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from constrained.formatter import Formatter
from constrained.sampling import presets
from constrained.sampling.arguments import StepArguments, read_filters
from constrained.sampling.candidates import Array
from constrained.sampling.chain import Chain, penalties_only
from constrained.sampling.config import from_json, to_json
from constrained.sampling.errors import SettingError
from constrained.sampling.history import HistoryCache
from constrained.sampling.masks import Filter
from constrained.sampling.settings import as_plain, is_integer
from constrained.sampling.stages import Stage
from constrained.sampling.step import BatchStep, RowState
from constrained.vocabulary import Vocabulary

_Formatters = Formatter | Sequence[Formatter | None] | None
_Filters = Sequence[Filter] | Sequence[Sequence[Filter]]


class Sample(NamedTuple):
    """An int, a float and a bool for one row; for a batch, arrays of the same library as the logits."""

    token: Any
    """The id that was drawn."""
    probability: Any
    """The token's probability in the final distribution."""
    done: Any
    """Whether the token completes the format, ends a filter, or is an end or stop token."""


class Sampler:
    """Draws tokens from logits. Each stage is off until a setting in docs/sampler-settings.md turns it on.

    Args:
        seed: Each row of a batch gets a random stream of its own from it. A list gives a seed for each row.
        filters: They are begun here. The first row uses these objects, and other rows use clones.
        settings: Such as `temperature`, `top_k`, `top_p`, `repetition_penalty` and `order`.
    """

    def __init__(
        self, *, seed: int | Sequence[int] | None = None, filters: Sequence[Filter] = (), **settings: Any
    ) -> None:
        self._chain = Chain(settings)
        self._seed = _read_seed(seed)
        self._entropy = np.random.SeedSequence().entropy if self._seed is None else self._seed
        self._parts: list[Sampler] = []  # Only `by_row` has any; each of them has one row.
        filters = read_filters(filters)
        self._states = {0: RowState(self._chain, self._seed_of(0), filters)}
        self.begin()

    @classmethod
    def exllama(cls, **settings: Any) -> Self:
        """Penalty 1.15, top-k 40, top-p 0.9, then temperature 0.9."""
        return cls(**presets.overridden(presets.EXLLAMA, settings))

    @classmethod
    def rwkv(cls, **settings: Any) -> Self:
        """Decaying presence and frequency penalties, top-p 0.2, top-k, temperature. `top_p=0` is greedy."""
        greedy = {"top_k": 1} if settings.get("top_p") == 0 else {}
        return cls(**presets.overridden(presets.RWKV, settings | greedy))

    @classmethod
    def cogview(cls, cluster_labels: Any, **settings: Any) -> Self:
        """One of the 200 heaviest clusters, then a token in it at temperature 0.89."""
        return cls(cluster_labels=cluster_labels, **presets.overridden(presets.COGVIEW, settings))

    @classmethod
    def clover(cls, **settings: Any) -> Self:
        """Top-p 0.9, any repetition penalty sloped over 512 tokens, and no stop within 5 tokens."""
        return cls(**presets.overridden(presets.CLOVER, settings))

    @classmethod
    def by_row(cls, samplers: Iterable[Sampler]) -> Self:
        """A sampler for a batch, with one of these for each row. Their state stays theirs, and advances."""
        uses: Counter[Sampler] = Counter()
        parts = []
        for sampler in samplers:
            if not isinstance(sampler, Sampler):
                raise TypeError(f"by_row takes samplers, not {type(sampler).__name__}")
            parts.append(sampler.row(uses[sampler]))
            uses[sampler] += 1
        if not parts:
            raise ValueError("by_row needs at least one sampler")
        batch = cls.__new__(cls)
        batch.__dict__.update(parts[0].__dict__, _parts=parts)
        return batch

    def probabilities(
        self,
        logits: Array,
        history: Any = (),
        formatter: _Formatters = None,
        *,
        prompt_length: int | Sequence[int] = 0,
        filters: _Filters = (),
        bitmask: Any = None,
        vocabulary: Vocabulary | None = None,
    ) -> Array:
        """The distribution that `sample` would draw from, as float32. It changes nothing."""
        arguments = StepArguments(logits)
        states = self._states_for(arguments.count)
        step = BatchStep(arguments, states, history, formatter, prompt_length, filters, bitmask, vocabulary)
        probabilities = step.probabilities()
        return probabilities if arguments.is_batch else probabilities[0]

    def sample(
        self,
        logits: Array,
        history: Any = (),
        formatter: _Formatters = None,
        *,
        prompt_length: int | Sequence[int] = 0,
        filters: _Filters = (),
        bitmask: Any = None,
        vocabulary: Vocabulary | None = None,
        point: float | Sequence[float] | None = None,
    ) -> Sample:
        """Draw a token for each row, and give it to the row's formatter and filters.

        Args:
            logits: `[width]` or `[batch, width]`, NumPy or torch. They are left as they were. For a batch,
                `history`, `formatter` and `filters` have an entry for each row.
            history: The tokens so far, of which the first `prompt_length` are the prompt.
            filters: More filters, for this call alone.
            bitmask: One more mask, laid out as for `apply_bitmask`.
            vocabulary: Tells end tokens, newlines and DRY's breakers; by default the formatter's.
            point: In place of a random number, a point in [0, 1) on the cumulative distribution,
                which starts with the likeliest token.
        """
        arguments = StepArguments(logits)
        states = self._states_for(arguments.count)
        step = BatchStep(arguments, states, history, formatter, prompt_length, filters, bitmask, vocabulary)
        rows = step.sample(point)
        if not arguments.is_batch:
            return Sample(*rows[0])
        columns = (
            np.array([row[i] for row in rows], kind) for i, kind in enumerate(["int64", "float32", "bool"])
        )
        return Sample(*map(arguments.like_logits, columns))

    def begin(self, prefix: bytes = b"") -> None:
        """Start new outputs: filters and Mirostat begin afresh, and the random streams go on."""
        for part in self._parts:
            part.begin(prefix)
        if self._parts:
            return
        for state in self._states.values():
            state.memory, state.steps, state.history_cache = {}, 0, HistoryCache()
            for one in state.filters:
                one.begin(prefix)
        self._fresh_filters = [one.clone() for one in self.filters]

    def row(self, number: int) -> Sampler:
        """A view of one row of the batch: a sampler for one row, which shares its state with this one."""
        if not is_integer(number) or not 0 <= number < (self.row_count or number + 1):
            raise IndexError(f"the sampler has no row {number!r}")
        if self._parts:
            return self._parts[number]
        view = copy.copy(self)
        view._states = {0: self._state(number)}
        if isinstance(self._seed, list):
            view._seed = view._entropy = self._seed[number]
        elif number:  # A new seed, or the view's row 1 would repeat the draws of this sampler's row 1.
            view._seed, view._entropy = None, int(self._seed_of(number).generate_state(1, np.uint64)[0])
        return view

    def clone(self, **changes: Any) -> Self:
        """An independent sampler with the same settings and state, except for the settings given here."""
        twin = copy.copy(self)
        if self._parts:
            seeds = _read_seed(changes.get("seed"))
            if isinstance(seeds, list) and len(seeds) != len(self._parts):
                raise SettingError(f"seed has {len(seeds)} rows and the sampler has {len(self._parts)}")
            by_row = [changes | {"seed": seed} for seed in seeds] if isinstance(seeds, list) else None
            parts = [part.clone(**(by_row[i] if by_row else changes)) for i, part in enumerate(self._parts)]
            return self.by_row(parts)
        twin._states = {number: state.clone() for number, state in self._states.items()}
        if "seed" in changes:
            twin._reseed(changes.pop("seed"))
        if "filters" in changes:
            twin._fresh_filters = [one.clone() for one in read_filters(changes.pop("filters"))]
            for state in twin._states.values():
                state.filters = tuple(one.clone() for one in twin._fresh_filters)
        if changes:
            twin._use(Chain(self._chain.settings | changes))
        return twin

    def greedy_clone(self) -> Self:
        """A sampler for a draft model: the same penalties, biases and bans, at temperature 0."""
        if self._parts:
            return self.by_row(part.greedy_clone() for part in self._parts)
        twin = self.clone(filters=())
        twin._use(Chain(penalties_only(self._chain.settings) | {"temperature": 0}))
        return twin

    def get_config(self) -> dict[str, Any]:
        """The settings that were given, and the seed, as plain JSON values. State is not among them."""
        if self._parts:
            return {"rows": [part.get_config() for part in self._parts]}
        if self.filters:
            raise TypeError("a config cannot hold filters; use clone(filters=()).get_config()")
        config: dict[str, Any] = to_json(self._chain.settings | {"seed": self._seed})
        return config

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """A new sampler with the settings that `get_config` returned."""
        settings = from_json(config)
        if settings.keys() == {"rows"}:
            return cls.by_row(map(cls.from_config, settings["rows"]))
        return cls(**settings)

    @property
    def row_count(self) -> int | None:
        """How many rows a batch must have, where there are settings or seeds by row."""
        return len(self._parts) or (len(self._seed) if isinstance(self._seed, list) else None)

    @property
    def stages(self) -> tuple[Stage, ...]:
        """The stages that are on, in order. Like the properties below, they are the first row's."""
        return self._chain.stages

    @property
    def filters(self) -> tuple[Filter, ...]:
        """The filters, in their current state."""
        return self._states[0].filters

    @property
    def banned_tokens(self) -> Container[int]:
        """The tokens that are never drawn, by `banned_tokens` or by a bias of minus infinity."""
        return self._chain.banned

    @property
    def stop_tokens(self) -> tuple[int, ...]:
        """The tokens that end a row, besides the vocabulary's end tokens."""
        return self._chain.options.stop_tokens

    @property
    def min_tokens(self) -> int:
        """How many tokens a row must have before a stop token ends it."""
        return self._chain.options.min_tokens

    @property
    def keep_stop_token(self) -> bool:
        """Whether the stop token that ends a row stays in its output."""
        return self._chain.options.keep_stop_token

    def __repr__(self) -> str:
        if self._parts:
            return f"Sampler.by_row({self._parts!r})"
        shown = self._chain.settings | {"seed": self._seed, "filters": self.filters or None}
        return (
            f"Sampler({', '.join(f'{name}={value!r}' for name, value in shown.items() if value is not None)})"
        )

    def _states_for(self, count: int) -> list[RowState]:
        if self.row_count not in (None, count):
            raise ValueError(f"the sampler has {self.row_count} rows and logits have {count}")
        return list(map(self._state, range(count)))

    def _state(self, number: int) -> RowState:
        if self._parts:
            return self._parts[number]._states[0]
        if number not in self._states:
            filters = [one.clone() for one in self._fresh_filters]
            self._states[number] = RowState(self._chain, self._seed_of(number), filters)
        return self._states[number]

    def _seed_of(self, row: int) -> np.random.SeedSequence:
        if isinstance(self._seed, list):
            return np.random.SeedSequence(self._seed[row], spawn_key=[0])
        return np.random.SeedSequence(self._entropy, spawn_key=[row])

    def _reseed(self, seed: Any) -> None:
        self._seed = _read_seed(seed)
        self._entropy = np.random.SeedSequence().entropy if self._seed is None else self._seed
        self._states = {
            row: state for row, state in self._states.items() if row < (self.row_count or row + 1)
        }
        for number, state in self._states.items():
            state.reseed(self._seed_of(number))

    def _use(self, chain: Chain) -> None:
        self._chain = chain
        for state in self._states.values():
            state.chain = chain


def _read_seed(seed: Any) -> int | list[int] | None:
    seed = as_plain(seed)
    if seed is None or (is_integer(seed) and seed == -1):  # That is how other hosts ask for a random one.
        return None
    by_row = isinstance(seed, list | tuple | range)
    seeds = list(seed) if by_row else [seed]
    if not seeds or not all(is_integer(one) and one >= 0 for one in seeds):
        raise SettingError(
            f"seed must be an integer, at least 0, or a list with one for each row, not {seed!r}"
        )
    return list(map(int, seeds)) if by_row else int(seed)
