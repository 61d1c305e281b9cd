"""Replaces `rwkv.utils`: the same pipeline, on our loop and sampler, with a format if one is given."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from constrained.config import EngineGenerationConfig
from constrained.formatter import Formatter, FormatterBuilder
from constrained.generation import FinishReason, Request, TextModel, stream
from constrained.integrations.support.extras import needs_extra
from constrained.sampling import Sampler
from constrained.vocabulary import Vocabulary

with needs_extra("rwkv"):
    from rwkv import utils

    from constrained.integrations.support.rwkv_model import RwkvModel

__all__ = ["PIPELINE", "PIPELINE_ARGS", "create_engine_vocabulary"]

_UNCOUNTED = " \t0123456789"  # rwkv gives no frequency penalty to a token whose text is a part of this.


def create_engine_vocabulary(WORD_NAME: str, tokenizer: Any) -> Vocabulary:
    """The vocabulary of a pipeline's tokenizer. Its type tells its kind, so the name is not needed."""
    vocabulary = Vocabulary.from_tokenizer(tokenizer)
    if 0 in vocabulary.tokens or 0 in vocabulary.eos_token_ids:
        return vocabulary
    return Vocabulary.from_tokenizer(tokenizer, eos_token_ids=[0, *vocabulary.eos_token_ids])


class PIPELINE_ARGS(utils.PIPELINE_ARGS):  # type: ignore[misc]
    """rwkv's arguments. Any other keyword is a setting of `Sampler`, such as `min_p` or `seed`."""

    def __init__(
        self,
        temperature: float = 1.0,
        top_p: float = 0.2,
        top_k: int = 0,
        alpha_frequency: float = 0.2,
        alpha_presence: float = 0.2,
        alpha_decay: float = 0.996,
        token_ban: Iterable[int] = (),
        token_stop: Iterable[int] = (),
        chunk_len: int = 256,
        engine_gen_config: EngineGenerationConfig | None = None,
        *,
        jump_forward: bool = False,
        **settings: Any,
    ) -> None:
        alphas = alpha_frequency, alpha_presence, alpha_decay
        super().__init__(temperature, top_p, top_k, *alphas, list(token_ban), list(token_stop), chunk_len)
        self.engine_gen_config = engine_gen_config or EngineGenerationConfig()
        self.jump_forward = jump_forward
        """Whether the network reads the text that the format forces in one pass, and draws none of it."""
        self.settings = settings
        Sampler.rwkv(**_sampler_settings(self))  # Refuses a bad setting now, and not at the first run.


class PIPELINE(utils.PIPELINE):  # type: ignore[misc]
    """rwkv's pipeline, whose output follows a format if it is given a builder."""

    def __init__(
        self,
        model: Any,
        WORD_NAME: Any,
        formatter_builder: FormatterBuilder | None = None,
        *,
        max_tokens: int | None = None,
    ) -> None:
        """`max_tokens` is a budget within which every output of the format is whole."""
        if formatter_builder is None and max_tokens is not None:
            raise ValueError("max_tokens is the budget of a format; to limit free text, use token_count")
        super().__init__(model, str(WORD_NAME))
        self.vocabulary = create_engine_vocabulary(WORD_NAME, self.tokenizer)
        """The bytes of the tokenizer's tokens."""
        self.formatter = (
            formatter_builder.build(self.vocabulary, max_tokens=max_tokens) if formatter_builder else None
        )
        """The formatter of the latest run, with its captures; None without a format."""
        self.finish_reason: FinishReason | None = None
        """Why the latest run ended. Under a format, only `formatter.is_completed()` means whole output."""

    def generate(
        self,
        ctx: str,
        token_count: int = 100,
        args: Any = None,
        callback: Callable[[str], object] | None = None,
        state: Any = None,
    ) -> str:
        """The text that follows `ctx`; `callback` gets it piece by piece. `state` is left as it was."""
        self.finish_reason = None
        args = PIPELINE_ARGS() if args is None else args
        model = RwkvModel(self.model, self.tokenizer, self.vocabulary, args.chunk_len, state)
        sampler = _sampler(uncounted_tokens=self._uncounted, **_sampler_settings(args))
        formatter = self._begun_formatter(ctx, getattr(args, "engine_gen_config", EngineGenerationConfig()))
        request = Request(
            self.encode(ctx),
            formatter=formatter,
            sampler=sampler,
            max_tokens=token_count,
            jump_forward=getattr(args, "jump_forward", False),
        )
        text, tokens = "", list[int]()
        try:
            for chunk in stream(model, request):
                text += chunk.text
                tokens += chunk.tokens
                if callback is not None and chunk.text:
                    callback(chunk.text)
                if chunk.result is not None:
                    self.finish_reason = chunk.result.finish_reason
        finally:
            if formatter is not None and not formatter.is_completed():
                _unread_split_character(formatter, tokens)
        return text

    def sample_logits(
        self, logits: Any, temperature: float = 1.0, top_p: float = 0.85, top_k: int = 0
    ) -> int:
        """One draw, for a caller's own loop. It applies neither penalties nor the format."""
        return int(_sampler(temperature=temperature, top_p=top_p, top_k=int(top_k)).sample(logits).token)

    def as_model(self) -> TextModel:
        """The model as `extract` and `constrained.generation` take it."""
        return self._as_model

    @cached_property
    def _as_model(self) -> RwkvModel:
        return RwkvModel(self.model, self.tokenizer, self.vocabulary)

    @cached_property
    def _uncounted(self) -> list[int]:
        # The tokenizer's own decoding decides: it may drop a leading space, or all of a special token.
        likely = [
            token for token, data in self.vocabulary.tokens.items() if not data.strip(_UNCOUNTED.encode())
        ]
        likely += self.vocabulary.special_tokens.values()
        return [token for token in likely if self.decode([token]) in _UNCOUNTED]

    def _begun_formatter(self, ctx: str, config: EngineGenerationConfig) -> Formatter | None:
        if self.formatter is not None:
            if config.reset_at_beginning:
                self.formatter.reset()
            if config.read_prompt and not self.formatter.is_completed():
                self.formatter.accept_bytes(ctx.encode())
        return self.formatter


def _sampler_settings(args: Any) -> dict[str, Any]:
    more: dict[str, Any] = getattr(args, "settings", {})
    settings = {
        "temperature": args.temperature,
        "top_p": args.top_p,
        "top_k": int(args.top_k),
        "frequency_penalty": args.alpha_frequency,
        "presence_penalty": args.alpha_presence,
        "penalty_decay": args.alpha_decay,
        "banned_tokens": args.token_ban,
        "stop_tokens": args.token_stop,
    }
    if twice := more.keys() & {*settings, "uncounted_tokens"}:
        raise TypeError(f"the pipeline sets {twice.pop()} itself, from rwkv's own arguments")
    return settings | more


def _sampler(seed: int | None = None, **settings: Any) -> Sampler:
    """rwkv draws from NumPy's global generator, so programs that seed that one stay repeatable."""
    return Sampler.rwkv(seed=np.random.randint(2**62, dtype=np.int64) if seed is None else seed, **settings)


def _unread_split_character(formatter: Formatter, tokens: Sequence[int]) -> None:
    """A run that is cut off inside a character returns text without it, and the next resumes from there."""
    pieces = [formatter.vocabulary.tokens.get(token, b"") for token in tokens]
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    decoder.decode(b"".join(pieces))
    if split := decoder.getstate()[0]:
        undone = b""
        while len(undone) < len(split):
            undone = pieces.pop() + undone
            formatter.rollback()
        formatter.accept_bytes(undone.removesuffix(split))
