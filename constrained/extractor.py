"""The classes for custom parts of a format, under the module name that Formatron programs import."""

from constrained.formatter.parts.basic import LiteralExtractor, SubstringExtractor
from constrained.formatter.parts.compound import ChoiceExtractor
from constrained.formatter.parts.extractor import Extractor, NonterminalExtractor

__all__ = ["ChoiceExtractor", "Extractor", "LiteralExtractor", "NonterminalExtractor", "SubstringExtractor"]
