"""Follow one output through a format, token by token."""
