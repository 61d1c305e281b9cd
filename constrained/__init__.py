"""Make a language model's output fit a format, always."""
