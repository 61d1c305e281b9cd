"""Ready grammars, by name. docs/authoring.md describes each."""

from constrained.grammars.catalog import NAMES, path

__all__ = ["NAMES", "path"]
