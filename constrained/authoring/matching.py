"""Find where a text stops matching a grammar, and say what was expected there."""

from functools import cached_property
from typing import NamedTuple

from constrained.authoring.document import start_state
from constrained.authoring.expectations import Expectations, abridged
from constrained.engines import State
from constrained.errors import GrammarError
from constrained.frontends.rules import Rules
from constrained.grammar import charsets
from constrained.grammar.nodes import Node, Rule
from constrained.limits import DEFAULT_LIMITS, Limits
from constrained.printer.quoting import quoted, regex_class

_MAX_NAMED = 12


class Mismatch(NamedTuple):
    offset: int
    reason: str


class Matcher:
    """With `rules`, of which `root` is one, a mismatch lists expected symbols; without, characters."""

    def __init__(self, root: Node, rules: Rules | None = None, limits: Limits = DEFAULT_LIMITS) -> None:
        self._root = root
        self._rules = rules
        self._start = start_state(root, limits)

    def matches(self, text: str) -> bool:
        state = self._start.after_bytes(text.encode())
        return state is not None and state.can_stop

    def can_begin(self, text: str) -> bool:
        return self._start.after_bytes(text.encode()) is not None

    def longest_prefix(self, text: str) -> tuple[int, State]:
        """How many of the text's characters can begin a sentence, and the state after them."""
        state, offset = self._start, 0
        while offset < len(text) and (following := state.after_bytes(text[offset].encode())):
            state, offset = following, offset + 1
        return offset, state

    def expected(self, prefix: str, state: State) -> list[str]:
        """What may follow a prefix that leads to this state, in words. The end of the text is not listed."""
        return (self._expectations.after(prefix) if self._expectations else []) or _characters(state)

    def mismatch(self, text: str) -> Mismatch | None:
        if self.matches(text):
            return None
        offset, state = self.longest_prefix(text)
        found = f"found {quoted(text[offset])}" if offset < len(text) else "the text ends"
        if text[offset:] in ("\n", "\r\n") and state.can_stop:
            return Mismatch(offset, "the text would match without its last newline")
        if self._expectations and (reason := self._expectations.reserved(text, offset)):
            return Mismatch(offset, reason)
        options = self.expected(text[:offset], state)
        if len(options) > _MAX_NAMED:
            options[_MAX_NAMED - 1 :] = [f"{len(options) - _MAX_NAMED + 1} more"]
        options += ["the end of the text"] * state.can_stop
        listed = f"{', '.join(options[:-1])} or {options[-1]}" if len(options) > 1 else options[0]
        return Mismatch(offset, f"expected {listed}, but {found}")

    @cached_property
    def _expectations(self) -> Expectations | None:
        return Expectations(self._root, self._rules) if self._rules and isinstance(self._root, Rule) else None


def _characters(state: State) -> list[str]:
    if forced := state.forced_bytes().decode(errors="ignore"):
        return [abridged(quoted(forced))]
    plain = [chr(byte) for byte in state.next_bytes() if byte < 0x80]
    others = ["a character beyond ASCII"] * (len(plain) < len(state.next_bytes()))
    if len(plain) >= _MAX_NAMED:
        return [f"one of {quoted(regex_class(charsets.of(plain)))[1:-1]}", *others]
    return [*map(quoted, plain), *others]


def mismatch_error(mismatch: Mismatch, text: str, file: str | None) -> GrammarError:
    return GrammarError(mismatch.reason, source=text, offset=mismatch.offset, file=file)
