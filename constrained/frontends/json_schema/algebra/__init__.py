"""Sets of JSON values: `formulas` combine them lazily, and `normal_form` evaluates a formula to `Values`.

`Values` has a part for each JSON type, defined in `numbers`, `strings`, `arrays` and `objects`.
"""
