"""Choose the batch for a transformers model: the fastest that its config allows and the probe confirms."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import torch

from constrained.generation.model import Batch
from constrained.integrations.support.probe import first_exact
from constrained.integrations.support.transformers_grouped import Abilities, GroupedBatch
from constrained.integrations.support.transformers_network import Network
from constrained.integrations.support.transformers_packed import PackedBatch

Starter = Callable[[Network], Batch]

_PLAIN = partial(GroupedBatch, abilities=Abilities(shares_cache=False, has_cache=False))
_chosen: WeakKeyDictionary[Any, dict[object, Starter]] = WeakKeyDictionary()


def batch_starter(network: Network, tokens: Sequence[int]) -> Starter:
    """`tokens` are ordinary ones, for the probe. Raises `TypeError` if tokens alone don't give logits."""
    known = _chosen.setdefault(network.model, {})
    attention = network.config._attn_implementation  # It can be changed on a loaded model.
    if attention not in known:
        known[attention] = _probed(network, tokens)
    return known[attention]


def _probed(network: Network, tokens: Sequence[int]) -> Starter:
    name = type(network.inner).__name__
    try:
        with _without_dropout(network.model):
            starter = first_exact(
                _candidates(network),
                lambda starter: starter(network),
                network.plain_logits,
                tokens,
                is_ragged=not network.is_encoder_decoder,
                is_single_precision=_is_single_precision(network.model),
            )
    except (MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:
        raise TypeError(
            f"{name} gives no logits for tokens alone, so it can't be used ({error!r})"
        ) from error
    if starter is None:
        raise TypeError(f"{name} never gives the logits of its own plain forward pass, so it can't be used")
    if starter is _PLAIN:
        warnings.warn(
            f"{name} has no cache that gives the logits of a plain forward pass, "
            "so it reads the whole text again for each token, which is slow",
            stacklevel=4,
        )
    return starter


def _candidates(network: Network) -> Iterator[Starter]:
    """The fastest first. The config rules out what goes wrong only in rows longer than the probe's."""
    kinds = network.windows.keys()
    takes_positions = "position_ids" in network.parameters and network.rope_switch is None
    if (
        takes_positions
        and not network.is_encoder_decoder
        and kinds <= {"full_attention", "sliding_attention"}
        and "logits_to_keep" in network.parameters
        and network.config._attn_implementation in ("sdpa", "eager")
        and network.inner._supports_attention_backend
    ):
        yield PackedBatch
    if network.is_encoder_decoder or (takes_positions and kinds <= {"full_attention", "global"}):
        yield partial(GroupedBatch, abilities=Abilities(pads=True))
    for shares_cache in (True, False):
        for takes_several in (True, False):
            yield partial(GroupedBatch, abilities=Abilities(False, takes_several, shares_cache))
    yield _PLAIN


def _is_single_precision(model: Any) -> bool:
    """Whether all of the arithmetic is. A GPU may round to TF32."""
    return not torch.is_autocast_enabled("cpu") and all(
        parameter.dtype in (torch.float32, torch.float64) and parameter.device.type == "cpu"
        for parameter in model.parameters()
    )


@contextmanager
def _without_dropout(model: Any) -> Iterator[None]:
    training = [module for module in model.modules() if module.training]
    model.eval()
    try:
        yield
    finally:
        for module in training:
            module.training = True
