"""Lists and locates the `.kbnf` files in this folder."""

from pathlib import Path

_FOLDER = Path(__file__).parent

NAMES = tuple(sorted(file.stem for file in _FOLDER.glob("*.kbnf")))
"""The names of the built-in grammars, in alphabetical order."""


def path(name: str) -> Path:
    """The file of a built-in grammar, to read or to copy."""
    if name not in NAMES:
        raise ValueError(f"no built-in grammar is named {name!r}; there are {', '.join(NAMES)}")
    return _FOLDER / f"{name}.kbnf"
