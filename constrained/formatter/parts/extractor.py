"""An extractor is one part of a format: a grammar, and a way to turn its text into a value."""

from abc import ABC, abstractmethod
from typing import Any


class Extractor(ABC):
    """Subclass this, or `NonterminalExtractor`, for a custom part; see `FormatterBuilder.extractor`."""

    def __init__(self, capture_name: str | None = None) -> None:
        self._capture_name = capture_name

    @property
    def capture_name(self) -> str | None:
        """The key of this part's value in `Formatter.captures`, if it has one."""
        return self._capture_name

    @abstractmethod
    def extract(self, input_str: str) -> tuple[str, Any] | None:
        """The rest of the text and the value at its start, or None if there is no value.

        A formatter passes exactly the text that this part matched.
        """

    @property
    @abstractmethod
    def kbnf_reference(self) -> str:
        """How KBNF rules refer to this part."""

    @property
    @abstractmethod
    def kbnf_definition(self) -> str:
        """The KBNF rules that the reference needs. They may refer to the builder's other parts."""

    def __str__(self) -> str:
        """The placeholder that stands for this part in a builder's templates."""
        return f"${{{self.kbnf_reference}}}"


class NonterminalExtractor(Extractor):
    """An extractor whose definition has a rule named `self.nonterminal`."""

    def __init__(self, nonterminal: str, capture_name: str | None = None) -> None:
        super().__init__(capture_name)
        fits_a_rule_name = isinstance(capture_name, str) and capture_name.isascii()
        self._nonterminal = f"{nonterminal}_{capture_name}" if fits_a_rule_name else nonterminal

    @property
    def nonterminal(self) -> str:
        """The name of the part's rule: the given name, with the capture name appended if that is ASCII."""
        return self._nonterminal

    @property
    def kbnf_reference(self) -> str:
        """The same as `nonterminal`."""
        return self._nonterminal
