from constrained.errors import ConstrainedError


class SettingError(ConstrainedError, ValueError, TypeError):
    """A sampler's setting is unknown, of the wrong type or out of range."""


class SamplingError(ConstrainedError, ValueError):
    """No token can be drawn for a row. Rows and steps count from 0. No row has been changed."""

    def __init__(self, reason: str, *, row: int, step: int) -> None:
        self.reason = reason
        """The message, without the row and step."""
        self.row = row
        """The row's number in the batch."""
        self.step = step
        """How many tokens the row had generated."""
        super().__init__(f"row {row}, step {step}: {reason}")
