"""Structured-output back ends for the servers vLLM and SGLang, over one core: `formats` and `output`."""
