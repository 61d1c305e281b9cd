"""The `constrained` command."""

from constrained.cli.command import main

__all__ = ["main"]
