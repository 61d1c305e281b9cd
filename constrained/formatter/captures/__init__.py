"""Parse a finished output, and turn the spans of its named parts into values."""
