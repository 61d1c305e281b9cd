"""The language server behind `constrained lsp`: the protocol's face of `constrained.authoring`."""
