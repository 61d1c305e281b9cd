"""Extract from a file of texts into a file of results, from which an interrupted run goes on."""
