"""Ready grammars, by name. docs/grammar-syntax.md describes each."""

from constrained.grammars.catalog import NAMES, path

__all__ = ["NAMES", "path"]
