"""Applies a bitmask of allowed tokens to logits, wherever they live."""

from constrained.masking.apply import apply_bitmask

__all__ = ["apply_bitmask"]
