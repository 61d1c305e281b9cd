- id: constrained-check
  name: constrained check
  description: Find errors in KBNF, GBNF and Lark grammars, and what would let a model run on.
  entry: constrained check
  language: python
  files: \.(kbnf|gbnf|lark)$
