"""The lexer that a Lark or KBNF grammar asks for, turned into the IR's lexer layer.

docs/lexer.md says what the layer means.
"""

from constrained.frontends.lexing.layer import lexed
from constrained.frontends.lexing.spec import Indentation, LexerSpec, Spelling

__all__ = ["Indentation", "LexerSpec", "Spelling", "lexed"]
