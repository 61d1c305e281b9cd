"""Settings to and from plain JSON values."""

import math
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from constrained.sampling.chain import STAGES
from constrained.sampling.errors import SettingError
from constrained.sampling.settings import as_plain
from constrained.sampling.stages import Stage

_NAMES = {kind: name for name, kind in STAGES.items()}


def to_json(value: Any) -> Any:
    """The readers of the settings take these forms back, except that of a stage."""
    value = as_plain(value)
    if isinstance(value, Stage):
        if type(value) not in _NAMES:
            name = type(value).__name__
            raise TypeError(f"a config cannot hold the custom stage {name}; build this sampler in code")
        settings = {field.name: getattr(value, field.name) for field in fields(value)}  # type: ignore[arg-type]
        return {"stage": _NAMES[type(value)], **to_json(settings)}
    if isinstance(value, Mapping):
        return {str(key): to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(to_json, value))
    if isinstance(value, slice):
        return {"start": value.start, "stop": value.stop, "step": value.step}
    return "-inf" if value == -math.inf else value


def from_json(config: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(config, Mapping):
        raise SettingError(f"a config must map settings to values, not be a {type(config).__name__}")
    settings = dict(config)
    if isinstance(order := settings.get("order"), list):
        settings["order"] = [_stage(entry) if isinstance(entry, Mapping) else entry for entry in order]
    return settings


def _stage(entry: Mapping[str, Any]) -> Any:
    settings = dict(entry)
    kind = STAGES.get(str(settings.pop("stage", None)))
    if kind is None or not settings.keys() <= {field.name for field in fields(kind)}:
        raise SettingError(f"order holds {entry!r}, which is not a stage with its settings")
    return kind(**settings)
