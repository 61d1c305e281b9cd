"""Turns a sampler's settings into its stages, in order, and runs them."""

# ruff: noqa: RUF009 (`setting` makes a dataclass field)

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from constrained.bitmask import pack
from constrained.sampling import stages
from constrained.sampling.candidates import Candidates
from constrained.sampling.errors import SettingError
from constrained.sampling.settings import CheckedSettings, integer, setting, switch
from constrained.sampling.stages import Stage
from constrained.sampling.tokens import Tokens, TokenSet, flag_tokens, read_ids, read_tokens

STAGES: dict[str, Any] = {
    "repetition_penalty": stages.RepetitionPenalty,
    "presence_penalty": stages.PresenceAndFrequency,
    "dry": stages.Dry,
    "no_repeat_ngram": stages.NoRepeatNgram,
    "token_bias": stages.TokenBias,
    "temperature": stages.Temperature,
    "smoothing": stages.Smoothing,
    "top_n_sigma": stages.TopNSigma,
    "top_k": stages.TopK,
    "top_p": stages.TopP,
    "top_a": stages.TopA,
    "min_p": stages.MinP,
    "tfs": stages.TailFree,
    "typical": stages.Typical,
    "epsilon": stages.Epsilon,
    "eta": stages.Eta,
    "top_h": stages.TopH,
    "mirostat": stages.Mirostat,
    "xtc": stages.Xtc,
    "dynamic_temperature": stages.DynamicTemperature,
    "entmax": stages.Entmax,
    "clusters": stages.Clusters,
}
"""Each stage by its name in `order`, in the default order."""

REST = "..."
"""In `order`, the place of the stages that it does not name."""

_STAGE_OF = {field.name: name for name, kind in STAGES.items() for field in fields(kind)}


def _read_order(value: Any) -> tuple[str | Stage, ...]:
    if isinstance(value, str | set | frozenset) or not isinstance(value, Iterable):
        raise TypeError(f"must be a list of stages and their names, not {value!r}")
    order: list[str | Stage] = []
    for entry in value:
        entry = REST if entry is ... else entry
        if isinstance(entry, str):
            entry = _STAGE_OF.get(entry, entry)  # Any of a stage's settings names it too.
            if entry != REST and entry not in STAGES:
                raise ValueError(f"names {entry!r}, which is not a stage{_suggestion(entry, STAGES)}")
            if entry in order:
                raise ValueError(f"names {entry!r} twice")
        elif not isinstance(entry, Stage):
            raise TypeError(f"holds {entry!r}, which is neither a Stage nor the name of one")
        order.append(entry)
    return tuple(order)


@dataclass(frozen=True)
class _ChainOptions(CheckedSettings):
    """The settings that belong to no stage."""

    order: tuple[str | Stage, ...] = setting((), _read_order)
    temperature_last: bool = setting(False, switch)
    banned_tokens: Tokens = setting((), read_tokens)
    stop_tokens: tuple[int, ...] = setting((), read_ids)
    min_tokens: int = setting(0, integer())
    keep_stop_token: bool = setting(False, switch)


_OPTIONS = [field.name for field in fields(_ChainOptions)]


class Chain:
    """The part of a sampler that never changes: its settings, stages and bans."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        for name in settings:
            if name not in _STAGE_OF and name not in _OPTIONS:
                known = [*_STAGE_OF, *_OPTIONS, "seed", "filters"]
                raise SettingError(f"there is no setting {name!r}{_suggestion(name, known)}")
        given = {name: value for name, value in settings.items() if value is not None}
        self.options = _ChainOptions(**{name: given[name] for name in _OPTIONS if name in given})
        made = {
            stage: kind(**{name: value for name, value in given.items() if _STAGE_OF.get(name) == stage})
            for stage, kind in STAGES.items()
            if stage in map(_STAGE_OF.get, given)
        }
        self.settings = {
            name: getattr(made.get(_STAGE_OF.get(name, ""), self.options), name) for name in given
        }
        """What was given, in standard form."""
        self.stages = _in_order({name: stage for name, stage in made.items() if stage.chance}, self.options)
        self._steps = _top_k_early(self.stages)
        biases = (stage for stage in self.stages if isinstance(stage, stages.TokenBias))
        self.banned = TokenSet(
            [*self.options.banned_tokens, *(token for stage in biases for token in stage._banned)]
        )
        self._unbanned: dict[int, NDArray[np.int32]] = {}

    def unbanned(self, width: int) -> NDArray[np.int32] | None:
        """The bitmask of the tokens that are not banned, if any are."""
        if self.banned.members and width not in self._unbanned:
            if (highest := max(self.banned.ids, default=0)) >= width:
                name = "banned_tokens" if highest in self.options.banned_tokens else "token_bias"
                raise SettingError(f"{name} holds token {highest}, but there are only {width} logits")
            self._unbanned[width] = pack(~flag_tokens(self.banned.members, width))
        return self._unbanned.get(width)

    def run(self, candidates: Candidates) -> None:
        _run(self._steps, candidates)


def penalties_only(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings without those that truncate or reshape. Any temperature added to them comes last."""
    kept = {
        name: value
        for name, value in settings.items()
        if name not in ("order", "temperature_last")
        and (name in _OPTIONS or STAGES[_STAGE_OF[name]].is_penalty)
    }
    if order := _ChainOptions(order=settings.get("order") or ()).order:
        entries = order if REST in order else (*order, REST)
        stage_of = (STAGES.get(entry) if isinstance(entry, str) else entry for entry in entries)
        kept["order"] = [
            entry for entry, stage in zip(entries, stage_of, strict=True) if stage is None or stage.is_penalty
        ]
        kept["order"].append("temperature")
    return kept


def _run(chain: Sequence[Stage], candidates: Candidates) -> None:
    for done, stage in enumerate(chain, 1):
        if (chance := stage.chance) >= 1:
            stage.apply(candidates)
            continue
        # Mixing both outcomes, rather than tossing a coin, leaves one distribution to report and draw from.
        skipped = candidates.copy()
        stage.apply(candidates)
        _run(chain[done:], candidates)
        _run(chain[done:], skipped)
        candidates._restart(
            candidates.xp.log(chance * candidates._spread() + (1 - chance) * skipped._spread())
        )
        return


def _in_order(active: dict[str, Stage], options: _ChainOptions) -> tuple[Stage, ...]:
    names = list(STAGES)
    if options.temperature_last:
        if "temperature" in options.order:
            raise SettingError("temperature_last and order both place the temperature; give only one")
        names.remove("temperature")
        names.insert(names.index("xtc"), "temperature")
    order = list(options.order if REST in options.order else (*options.order, REST))
    if "dynamic_temperature" in active:
        active.pop("temperature", None)
    rest = order.index(REST)
    order[rest : rest + 1] = [name for name in names if name not in order]
    placed = (active.get(entry) if isinstance(entry, str) else entry for entry in order)
    return tuple(stage for stage in placed if stage is not None and stage.chance)


def _top_k_early(chain: Sequence[Stage]) -> list[Stage]:
    """Swap a temperature with a top-k just after it: the result is the same, with only k divisions."""
    steps = list(chain)
    for i in range(len(steps) - 1):
        if type(steps[i]) is stages.Temperature and type(steps[i + 1]) is stages.TopK:
            steps[i], steps[i + 1] = steps[i + 1], steps[i]
    return steps


def _suggestion(name: str, known: Iterable[str]) -> str:
    near = difflib.get_close_matches(name, list(known), n=1)
    return f"; did you mean {near[0]!r}?" if near else ""
