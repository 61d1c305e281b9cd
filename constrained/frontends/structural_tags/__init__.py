"""XGrammar's structural tags: JSON that describes free text, tags, and the formats inside them."""

from constrained.frontends.structural_tags.compiler import compile_structural_tag
from constrained.frontends.structural_tags.spec import read_structural_tag

__all__ = ["compile_structural_tag", "read_structural_tag"]
