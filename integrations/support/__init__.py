"""What the adapters share, and the parts of the larger ones."""
