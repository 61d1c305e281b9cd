"""Every error that the toolkit raises on purpose."""

import copyreg
from typing import Any


class ConstrainedError(Exception):
    """The base of all of this package's errors."""

    def __reduce__(self) -> tuple[Any, ...]:
        # The subclasses' constructors take parts of the message, so unpickling must not call them.
        return copyreg.__newobj__, (type(self), *self.args), self.__dict__  # type: ignore[attr-defined]


class GrammarError(ConstrainedError, ValueError):
    """A grammar, regex or format is malformed, or matches nothing. Lines and columns count from 1."""

    def __init__(
        self, reason: str, *, source: str | None = None, offset: int = 0, file: str | None = None
    ) -> None:
        self.reason = reason
        self.file = file
        self.line: int | None = None
        self.column: int | None = None
        if source is None:
            super().__init__(f"{file}: {reason}" if file else reason)
            return
        line_start = source.rfind("\n", 0, offset) + 1
        self.line = source.count("\n", 0, offset) + 1
        self.column = offset - line_start + 1
        place = f"{file + ', ' if file else ''}line {self.line}, column {self.column}"
        text = source[line_start:].partition("\n")[0].rstrip("\r")
        super().__init__(f"{place}: {reason}\n{_with_caret(text, self.column - 1)}")


class SchemaError(ConstrainedError, ValueError):
    """A schema or type is malformed, unsatisfiable or beyond what masks can enforce."""

    def __init__(self, reason: str, *, pointer: str = "", file: str | None = None) -> None:
        self.reason = reason
        self.pointer = pointer
        self.file = file
        super().__init__(f"{file or ''}#{pointer}: {reason}")


class LimitError(ConstrainedError, ValueError):
    """A format needs more than one of the `Limits` allows; `limit` is that field's name.

    For a token budget that is too small, `limit` is "max_tokens" and `enough` is a budget that would do.
    """

    def __init__(self, reason: str, *, limit: str, enough: int | None = None) -> None:
        self.reason = reason
        self.limit = limit
        self.enough = enough
        if limit == "max_tokens":
            super().__init__(reason if enough is None else f"{reason}; max_tokens={enough} would do")
        else:
            super().__init__(f"{reason}; to allow more, pass limits=Limits({limit}=...) to build()")


class TokenRejected(ConstrainedError, ValueError):
    """The format does not allow this token or these bytes here. The formatter is unchanged."""


class IncompleteOutput(ConstrainedError):
    """The output ended before the format was complete; `text` is what there is of it."""

    def __init__(self, reason: str, *, text: str) -> None:
        self.text = text
        super().__init__(reason)


def _with_caret(line: str, index: int, reach: int = 60) -> str:
    start = max(0, index - reach)
    indent = "".join(c if c == "\t" else " " for c in line[start:index])
    shown = line[start : index + reach].encode(errors="replace").decode()
    return f"    {shown}\n    {indent}^"
