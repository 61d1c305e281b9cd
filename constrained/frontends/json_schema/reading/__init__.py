"""From a schema to a formula. Each subschema is checked and read once, when it is first needed."""
