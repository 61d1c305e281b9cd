"""The classes for custom parts of a format, under the module name that Formatron programs import."""

from constrained.formatter._extractor import Extractor, NonterminalExtractor
from constrained.formatter._parts import ChoiceExtractor, LiteralExtractor, SubstringExtractor

__all__ = ["ChoiceExtractor", "Extractor", "LiteralExtractor", "NonterminalExtractor", "SubstringExtractor"]
