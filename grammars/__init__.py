"""Ready KBNF grammars."""
