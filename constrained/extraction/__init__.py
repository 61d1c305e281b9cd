"""Turn texts into typed objects with a language model."""

from constrained.extraction._classify import classify
from constrained.extraction._extract import ExtractionTask, extract, extract_stream
from constrained.extraction._hosts import DEFAULT_MODEL

__all__ = ["DEFAULT_MODEL", "ExtractionTask", "classify", "extract", "extract_stream"]
