"""Where values stand in a text: its words, its numbers and dates, and each value's mentions."""
