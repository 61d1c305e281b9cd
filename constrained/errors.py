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
        """The message without its place or advice."""
        self.file = file
        """The file that holds the fault, if there is one."""
        self.line: int | None = None
        """The line of the fault, from 1; None if it has no place in a text."""
        self.column: int | None = None
        """The column of the fault, in characters from 1; None if `line` is."""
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
        """The message without its place or advice."""
        self.pointer = pointer
        """The JSON pointer of the fault in the schema."""
        self.file = file
        """The file that holds the fault, if there is one."""
        super().__init__(f"{file or ''}#{pointer}: {reason}")


class LimitError(ConstrainedError, ValueError):
    """A format needs more than one of the `Limits` allows, or more tokens than its budget."""

    def __init__(self, reason: str, *, limit: str, enough: int | None = None) -> None:
        self.reason = reason
        """The message without its place or advice."""
        self.limit = limit
        """The name of the field of `Limits`, or "max_tokens" for the token budget."""
        self.enough = enough
        """A token budget that would do, if the given one is too small and one is known."""
        if limit == "max_tokens":
            super().__init__(reason if enough is None else f"{reason}; max_tokens={enough} would do")
        else:
            super().__init__(f"{reason}; to allow more, pass limits=Limits({limit}=...) to build()")


class TokenRejected(ConstrainedError, ValueError):
    """The format does not allow this token or these bytes here. The formatter is unchanged."""


class IncompleteOutput(ConstrainedError):
    """The output ended before the format was complete."""

    def __init__(self, reason: str, *, text: str) -> None:
        self.text = text
        """The output so far."""
        super().__init__(reason)


class ServerError(ConstrainedError, OSError):
    """A remote model's server is out of reach, or fails for a reason that is not one request's."""

    def __init__(self, reason: str, *, status: int | None = None) -> None:
        self.status = status
        """The HTTP status, if the server gave one."""
        super().__init__(reason)


def _with_caret(line: str, index: int, reach: int = 60) -> str:
    start = max(0, index - reach)
    indent = "".join(c if c == "\t" else " " for c in line[start:index])
    shown = line[start : index + reach].encode(errors="replace").decode()
    return f"    {shown}\n    {indent}^"
