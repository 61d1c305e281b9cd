"""One model on a server, through a client of the `openai` package.

The client does the time-outs, and tries again after a lost connection, a 429 or a 5xx, as `Retry-After` says.
"""

from __future__ import annotations

import inspect
import re
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from constrained.errors import ServerError
from constrained.extraction.remote.jobs import stop_if_cancelled

_REFUSALS = (400, 413, 422)
"""These statuses are about one request. Any other is about the server, the key or the model's name."""
OLLAMA = "ollama"
_CLOSED = {"stop_reason": "token_budget", "matched_stop": -1}
"""How our back ends for vLLM and SGLang mark an answer that they have closed."""
_LONGEST_REASON = 500
"""A proxy may answer with a whole web page."""
_SUBSTITUTES = {
    "max_tokens": "max_completion_tokens",
    "temperature": None,
    "seed": None,
    "reasoning_effort": None,
}
"""Fields that some models refuse, each with the one that takes its place."""
_MENTIONS = {"seed": r"\bseed\b", "reasoning_effort": r"\b(think|thinking|reasoning)\b"}
"""Each API that lacks one of these fields says so in a way of its own."""


class RequestRefused(ValueError):
    """The server will not take this request, but may take another."""


@dataclass
class Completion:
    text: str = ""
    reasoning: str | None = None
    refusal: str = ""
    finish_reason: str | None = None
    was_closed: bool = False
    """Whether our own back end on the server has ended it within `max_tokens`."""
    calls: list[tuple[str, str]] = field(default_factory=list)
    """Each is a tool's name, and its arguments as JSON text."""


class Server:
    def __init__(self, client: Any, name: str) -> None:
        if not isinstance(name, str) or not name:
            raise TypeError(f"a client goes with a model's name, as in (OpenAI(), 'name'), not with {name!r}")
        if inspect.iscoroutinefunction(getattr(client, "close", None)):
            raise TypeError(f"pass an OpenAI client, not an {type(client).__name__}, also to the async forms")
        self._client, self._name = client, name
        self._kind: str | None = None
        self._asking_kind = threading.Lock()
        self._refused_fields: set[str] = set()
        self._ollama_context = 0

    @property
    def kind(self) -> str:
        """What its list of models shows the server to be, such as "llamacpp", "vllm" or "ollama"; else ""."""
        with self._asking_kind:
            if self._kind is None:
                try:
                    models = self._client.with_options(max_retries=0, timeout=10).models.list().data
                    self._kind = _kind_of(next((each for each in models if each.id == self._name), models[0]))
                except Exception as error:  # Not every server has the list. A chat will show any real fault.
                    status = getattr(error, "status_code", 200)
                    is_unreached = status == 200 and hasattr(error, "request")
                    if is_unreached or status == 429 or status >= 502:
                        return ""  # It may be up later.
                    self._kind = ""
            return self._kind

    def complete(
        self, messages: list[Any], fields: dict[str, Any], on_text: Callable[[str], object] | None
    ) -> Completion:
        """One chat completion. It is streamed if there is an `on_text`."""
        while True:
            stop_if_cancelled()
            sent = self._without_refused(fields)
            try:
                return self._request(messages, sent, on_text)
            except Exception as error:
                if not type(error).__module__.startswith(("openai", "httpx", "httpcore", "json")):
                    raise
                if getattr(error, "status_code", None) in _REFUSALS and (name := _unsupported(error, sent)):
                    self._leave_out(name, fields[name])
                    continue
                failure = _translated(self._client, error)
            raise failure  # Not in the handler, since the client's error holds the request, and so the key.

    def _request(
        self, messages: list[Any], fields: dict[str, Any], on_text: Callable[[str], object] | None
    ) -> Completion:
        create = partial(self._client.chat.completions.create, model=self._name, messages=messages)
        if on_text is None:
            response = create(extra_body=fields)
            if not getattr(response, "choices", None) or response.choices[0].message is None:
                raise ServerError(f"{_place(self._client)} did not answer with a chat completion")
            self._require_whole_prompt(response)
            return _collected([(response.choices[0], response.choices[0].message)], lambda _: None)
        usage = {"stream_options": {"include_usage": True}} if self._kind == OLLAMA else {}
        with create(extra_body=fields | usage, stream=True) as chunks:
            completion = _collected(self._deltas(chunks), on_text)
        if completion.finish_reason is None:
            raise ServerError(f"{_place(self._client)} broke off its stream before the answer had ended")
        return completion

    def _deltas(self, chunks: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
        for chunk in chunks:
            self._require_whole_prompt(chunk)
            yield from ((choice, choice.delta) for choice in chunk.choices or ())

    def _require_whole_prompt(self, response: Any) -> None:
        """Ollama cuts a prompt down to its context without an error, and answers from what is left."""
        if response.system_fingerprint != "fp_ollama" or response.usage is None:
            return
        if (length := response.usage.prompt_tokens) >= self._ollama_context:
            self._ollama_context = _ollama_context(self._client, self._name)  # It may have been restarted.
        if 0 < self._ollama_context <= length:
            raise ValueError(
                f"the prompt does not fit in Ollama's context of {self._ollama_context} tokens; "
                "raise OLLAMA_CONTEXT_LENGTH, or read the text in pieces with chunk_tokens"
            )

    def _without_refused(self, fields: dict[str, Any]) -> dict[str, Any]:
        renamed = ((_SUBSTITUTES[key] if key in self._refused_fields else key, key) for key in fields)
        return {new: fields[old] for new, old in renamed if new}

    def _leave_out(self, name: str, value: Any) -> None:
        if name not in self._refused_fields and _SUBSTITUTES[name] is None:
            warnings.warn(
                f"the model {self._name!r} refuses {name}={value!r}, so it is left out", stacklevel=1
            )
        self._refused_fields.add(name)


def model_names(client: Any) -> list[str]:
    try:
        return [str(model.id) for model in client.models.list().data or ()]
    except Exception as error:  # What is not such a list fails in the client with any error.
        status = getattr(error, "status_code", None)
        raise ServerError(
            f"{_place(client)} does not list its models: {_reason(client, error)}", status=status
        ) from None


def _kind_of(model: Any) -> str:
    """As a model's owner, most servers name themselves. Ollama has the `user` of `user/name:tag`."""
    owner, (path, _, tag) = str(model.owned_by), str(model.id).rpartition(":")
    return OLLAMA if owner == "library" or (tag and owner in path.split("/")[:-1]) else owner


def _ollama_context(client: Any, name: str) -> int:
    """That of a loaded model, from Ollama's own API beside `/v1`; 0 if it does not say."""
    try:
        loaded = client.with_options(max_retries=0).get(
            str(client.base_url.join("../api/ps")), cast_to=object
        )
        return next(
            int(each["context_length"])
            for each in loaded["models"]
            if each["name"] in (name, f"{name}:latest")
        )
    except Exception:  # An older release, or a proxy that passes on only `/v1`.
        return 0


def _place(client: Any) -> str:
    """Without any password or query."""
    url = client.base_url
    return f"the server at {url.scheme}://{url.netloc.decode()}{url.path}"


def _translated(client: Any, error: Exception) -> Exception:
    status, reason = getattr(error, "status_code", None), _reason(client, error)
    if status in _REFUSALS:
        return RequestRefused(f"{_place(client)} refused the request: {reason}")
    what = f"answered {status}" if status else "gave no answer"
    return ServerError(f"{_place(client)} {what}: {reason}", status=status)


def _reason(client: Any, error: Exception) -> str:
    """What the server or the connection said, without the key."""
    body = getattr(error, "body", None)
    message = str(body.get("message", body) if isinstance(body, dict) else body or error)
    if error.__cause__ and str(error.__cause__):
        message += f" ({error.__cause__})"
    if len(key := str(client.api_key).strip()) >= 8:  # A shorter one is a placeholder, and may be a word.
        message = message.replace(key, "[the key]")
    return message if len(message) <= _LONGEST_REASON else f"{message[:_LONGEST_REASON]}..."


def _unsupported(error: Exception, fields: dict[str, Any]) -> str | None:
    """The optional field that a refusal is about."""
    for field_name, mention in _MENTIONS.items():
        if field_name in fields and re.search(mention, str(getattr(error, "body", ""))):
            return field_name
    name = getattr(error, "param", None)
    is_unsupported = str(getattr(error, "code", "")).startswith(("unsupported_", "unknown_"))
    return name if is_unsupported and name in _SUBSTITUTES and name in fields else None


def _collected(parts: Iterable[tuple[Any, Any]], on_text: Callable[[str], object]) -> Completion:
    """Each part is a choice, with its whole message or its delta."""
    completion, texts = Completion(), []
    calls: dict[int, tuple[str, str]] = {}
    for choice, message in parts:
        stop_if_cancelled()
        completion.finish_reason = choice.finish_reason or completion.finish_reason
        completion.was_closed |= any(getattr(choice, name, None) == mark for name, mark in _CLOSED.items())
        text = getattr(message, "content", None)
        if isinstance(text, list):  # Some APIs give a reasoning model's answer in parts.
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        if text:
            texts.append(text)
            on_text(text)
        if thought := getattr(message, "reasoning_content", None) or getattr(message, "reasoning", None):
            completion.reasoning = (completion.reasoning or "") + thought
        completion.refusal += getattr(message, "refusal", None) or ""
        for call in getattr(message, "tool_calls", None) or ():
            index = getattr(call, "index", None) if hasattr(choice, "delta") else None
            name, arguments = calls.get(index := len(calls) if index is None else index, ("", ""))
            if call.function:
                calls[index] = name + (call.function.name or ""), arguments + (call.function.arguments or "")
    completion.text, completion.calls = "".join(texts), list(calls.values())
    return completion
