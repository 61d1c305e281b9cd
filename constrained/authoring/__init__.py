"""The work behind the commands that check, test, sample and draw grammars. None of it needs a model."""

__all__: list[str] = []
