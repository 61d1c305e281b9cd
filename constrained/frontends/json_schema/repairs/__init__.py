"""Schemas as they arrive: in a provider's wrapper, or as some language's serializer wrote them.

A repair turns something that is not JSON Schema into what it plainly means. What has no plain meaning is
left as it is, and the compiler refuses it with its place.
"""

from constrained.frontends.json_schema.repairs.document import Repair, Repaired, repaired

__all__ = ["Repair", "Repaired", "repaired"]
