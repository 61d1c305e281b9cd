"""The entry points that vLLM and SGLang call in each of their processes, and the variables that they read.

They run wherever the package is installed, so they do nothing until the back end is asked for.
"""

import os
from typing import Any

NAME = "constrained"
VLLM_VARIABLE = "CONSTRAINED_VLLM_BACKEND"
_LIMIT_VARIABLE = "CONSTRAINED_ON_LIMIT"


def register_with_vllm() -> None:
    if is_on_in_vllm():
        from constrained.integrations.backends.vllm import install

        install()


def register_with_sglang() -> None:
    from sglang.srt.constrained.base_grammar_backend import register_grammar_backend
    from sglang.srt.server_args import add_grammar_backend_choices

    def create(*arguments: Any) -> Any:
        from constrained.integrations.backends.sglang import create_backend

        return create_backend(*arguments)

    add_grammar_backend_choices([NAME])
    register_grammar_backend(NAME, create)


def is_on_in_vllm() -> bool:
    return _setting(VLLM_VARIABLE, "0", "1") == "1"


def closes_answers() -> bool:
    """Whether a request's `max_tokens` is its token budget."""
    return _setting(_LIMIT_VARIABLE, "cut", "close") == "close"


def _setting(variable: str, default: str, other: str) -> str:
    value = os.environ.get(variable) or default
    if value not in (default, other):
        raise ValueError(f"{variable} must be {default} or {other}, not {value!r}")
    return value
