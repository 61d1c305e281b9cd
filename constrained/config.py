"""How a host adapter treats its formatter when a generation begins."""

from dataclasses import dataclass

__all__ = ["EngineGenerationConfig"]


@dataclass
class EngineGenerationConfig:
    read_prompt: bool = False
    """Whether the prompt is the beginning of the formatted text."""

    reset_at_beginning: bool = True
    """Whether to start the format afresh, or go on from where the last generation stopped."""
