"""The settings of host adapters, under the module name that Formatron programs import."""

from dataclasses import dataclass

__all__ = ["EngineGenerationConfig"]


@dataclass
class EngineGenerationConfig:
    """How a host adapter treats its formatter when a generation begins."""

    read_prompt: bool = False
    """Whether the prompt is the beginning of the formatted text."""

    reset_at_beginning: bool = True
    """Whether to start the format afresh, or go on from where the last generation stopped."""
