"""One thin file for each host that runs models."""
