"""JSON Schema, in three stages.

`reading` turns keywords into boolean formulas over sets of JSON values, `algebra` brings a formula into a
normal form by JSON type, and `writing` spells that as a grammar. Each stage pulls only what it needs from
the one before, which is how recursive schemas come to an end.
"""

from constrained.frontends.json_schema.compiler import compile_schema
from constrained.frontends.json_schema.files import read_schema
from constrained.frontends.json_schema.outputs import read_output

__all__ = ["compile_schema", "read_output", "read_schema"]
