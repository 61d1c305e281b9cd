from constrained.errors import ConstrainedError


class SettingError(ConstrainedError, ValueError, TypeError):
    """A sampler's setting is unknown, of the wrong type or out of range."""


class SamplingError(ConstrainedError, ValueError):
    """No token can be drawn for a row. Rows and steps count from 0. No row has been changed."""

    def __init__(self, reason: str, *, row: int, step: int) -> None:
        self.reason = reason
        self.row = row
        self.step = step
        super().__init__(f"row {row}, step {step}: {reason}")
