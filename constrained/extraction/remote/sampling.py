"""A sampler's settings as the fields of a request."""

from __future__ import annotations

from typing import Any

from constrained.sampling import Sampler

_EVERYWHERE = {"temperature", "top_p", "presence_penalty", "frequency_penalty"}
_ON_OPEN_SERVERS = {"top_k": 0, "min_p": 0.0, "top_p": 1.0}
"""Each with the value that turns it off. Left out, it would have the server's default, such as top_k=40."""
OPEN_SERVERS = ("llamacpp", "vllm", "sglang")
"""Those that take more fields than OpenAI's API has."""


def sampling_fields(sampler: Sampler | None, server_kind: str) -> dict[str, Any]:
    """Raises `ValueError` for a setting that the server would not apply."""
    if sampler is None:
        return {"temperature": 0}
    off = _ON_OPEN_SERVERS if server_kind in OPEN_SERVERS else {}
    known = _EVERYWHERE | off.keys()
    settings: dict[str, Any] = {"filters": True} if sampler.filters else sampler.get_config()
    settings.pop("seed", None)
    if unknown := sorted(settings.keys() - known):
        raise ValueError(
            f"the sampler's {', '.join(unknown)} needs the model's logits, which a server does not give; "
            f"this one takes {', '.join(sorted(known))} and seed"
        )
    state = sampler._state(0)  # Each row has random numbers of its own, which go on from call to call.
    state.next_point()
    fields = {"temperature": 1.0, **off, **settings, "seed": int(state.point * 2**31)}
    return fields | {"top_k": -1} if server_kind == "sglang" and not fields["top_k"] else fields
