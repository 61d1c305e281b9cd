"""Results are printed as Markdown, ready for the manual."""

from typing import Any


def print_table(header: list[str], rows: list[list[Any]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|")
