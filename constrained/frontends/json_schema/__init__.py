"""JSON Schema, compiled to the IR in three stages.

`reading` turns keywords into boolean formulas over sets of JSON values, `algebra` brings a formula into a
normal form by JSON type, and `writing` turns that into a grammar. Each stage evaluates the one before it
lazily and memoizes the results, so a recursive schema compiles in finitely many steps.
"""

from constrained.frontends.json_schema.compiler import compile_schema
from constrained.frontends.json_schema.files import read_schema
from constrained.frontends.json_schema.outputs import read_output

__all__ = ["compile_schema", "read_output", "read_schema"]
