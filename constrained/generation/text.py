"""Turn the bytes of tokens into text that is safe to show: whole characters, and no part of a stop string.

Working on bytes is what tells a split character, which must wait, from a U+FFFD that the model really
wrote, which must not. The result does not depend on where the borders of the tokens fall.
"""

import codecs
from collections.abc import Sequence


class TextStream:
    """The text of one row. It ends just before the first stop string to be completed.

    If the bytes `before` it end inside a character, that character is its first.
    """

    def __init__(self, stop_strings: Sequence[str] = (), before: bytes = b"") -> None:
        self.stop_string: str | None = None
        """The stop string that was met, if any."""
        self._stop_strings = stop_strings
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._decoder.decode(before)
        self._held = ""

    def push(self, data: bytes) -> str:
        """Take a token's bytes, and return the text that is now certain."""
        text = self._held + self._decoder.decode(data)
        met = [(at + len(stop), at, stop) for stop in self._stop_strings if (at := text.find(stop)) >= 0]
        if met:
            _, start, self.stop_string = min(met)
            self._held = ""
            return text[:start]
        certain = min((partial_match(text, stop) for stop in self._stop_strings), default=len(text))
        self._held = text[certain:]
        return text[:certain]

    def flush(self) -> str:
        """What was held back for a stop string that never came. An unfinished character is left out."""
        held, self._held = self._held, ""
        return held


def partial_match(text: str, stop: str) -> int:
    """Where the longest suffix of `text` that is a prefix of `stop` starts."""
    first = max(0, len(text) - len(stop) + 1)
    return next((at for at in range(first, len(text)) if stop.startswith(text[at:])), len(text))
