"""Work on a `Lexed` region: its lexer as an automaton, and the product of a grammar with one."""
