"""The arguments that name a command's model: a local one, or one on a server."""

import argparse
import math
import os
from typing import Any
from urllib.parse import urlsplit

from constrained.cli.status import Failure, Misuse, needing_extra
from constrained.errors import ServerError
from constrained.extraction.hosts import DEFAULT_MODEL

_RETRIES = 5
"""With the client's own back-off, a server has about 15 seconds to come back."""


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the model").add_argument
    add(
        "--model",
        metavar="NAME",
        default=DEFAULT_MODEL,
        help="a name, a folder or a GGUF file (default: %(default)s, or the server's only model)",
    )
    add("--url", metavar="URL", help="a server with OpenAI's API; any key is read from OPENAI_API_KEY")
    add("--timeout", metavar="SECONDS", type=_seconds, help="for one request to the server (default: 600)")


def remote_model(arguments: argparse.Namespace) -> tuple[Any, str] | None:
    """The client and the model's name, if there is a `--url`."""
    if arguments.url is None:
        if arguments.timeout is not None:
            raise Misuse("--timeout needs --url")
        return None
    url = _base_url(arguments.url)
    with needing_extra("openai"):
        from openai import OpenAI
    key = os.environ.get("OPENAI_API_KEY", "").strip() or "none"
    if not (key.isascii() and key.isprintable()):  # The client's own error would quote it.
        raise Misuse("OPENAI_API_KEY has characters that an HTTP header can't hold")
    client = OpenAI(base_url=url, api_key=key, timeout=arguments.timeout or 600, max_retries=_RETRIES)
    # By identity, since a server may well have a model of the default's name.
    return client, _only_model(client) if arguments.model is DEFAULT_MODEL else arguments.model


def _only_model(client: Any) -> str:
    from constrained.extraction.remote.server import model_names

    try:
        names = model_names(client)
    except ServerError as error:
        raise Failure(error) from None
    if len(names) != 1:
        listed = ", ".join(names[:10]) + ", ..." * (len(names) > 10)
        raise Misuse(f"choose a model with --model; the server has {listed or 'none'}")
    return names[0]


def _base_url(url: str) -> str:
    """Also for the server's bare address, or that of its chat endpoint."""
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise Misuse("--url takes an address such as http://localhost:8080/v1")
    return parts._replace(path=parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1").geturl()


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
