"""The defaults of four well-known samplers."""

from typing import Any

from constrained.sampling.chain import STAGES

EXLLAMA: dict[str, Any] = {
    "repetition_penalty": 1.15,
    "repetition_range": -1,
    "repetition_decay": 0,
    "temperature": 0.9,
    "temperature_last": True,
    "top_k": 40,
    "top_p": 0.9,
    "mirostat": False,
    "mirostat_tau": 1.5,
    "mirostat_eta": 0.1,
}

RWKV: dict[str, Any] = {
    "presence_penalty": 0.2,
    "frequency_penalty": 0.2,
    "penalty_decay": 0.996,
    "top_p": 0.2,
    "top_p_keeps_ties": True,
    "top_k": 0,
    "temperature": 1.0,
    "temperature_last": True,
    "order": (
        *(name for name, kind in STAGES.items() if kind.is_penalty),
        "smoothing",
        "top_n_sigma",
        "top_p",
    ),
}

COGVIEW: dict[str, Any] = {"temperature": 1.0, "cluster_k": 200, "temperature2": 0.89}

CLOVER: dict[str, Any] = {
    "top_p": 0.9,
    "repetition_range": 512,
    "repetition_slope": 3.33,
    "min_tokens": 5,
    "keep_stop_token": True,
}


def overridden(preset: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """A preset with changes. An `order` among them replaces all that the preset says of order."""
    if settings.get("order") is not None:
        preset = {name: value for name, value in preset.items() if name != "temperature_last"}
    return preset | settings
