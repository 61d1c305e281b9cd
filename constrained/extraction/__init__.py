"""Turn texts into typed objects with a language model."""

from constrained.extraction.classification import classify
from constrained.extraction.details import Details, FieldDetails
from constrained.extraction.hosts import DEFAULT_MODEL
from constrained.extraction.task import (
    ExtractionTask,
    extract,
    extract_async,
    extract_stream,
    extract_stream_async,
)

__all__ = [
    "DEFAULT_MODEL",
    "Details",
    "ExtractionTask",
    "FieldDetails",
    "classify",
    "extract",
    "extract_async",
    "extract_stream",
    "extract_stream_async",
]
