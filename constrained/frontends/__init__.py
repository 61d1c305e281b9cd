"""Front ends: text, a schema or a type goes in, and the IR comes out."""
