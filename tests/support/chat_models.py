"""A toy model with a real Jinja template, whose markers may be special tokens."""

import re

import numpy as np
from support.toy_models import _RaggedBatch

from constrained import Vocabulary
from constrained.chat import ChatTemplate
from constrained.integrations.support.chats import ChatEncoder

END = 256

PLAIN = """\
{% for m in messages %}[{{ m.role }}]{{ m.content }}
{% endfor %}{% if add_generation_prompt %}[assistant]{% endif %}"""
"""It knows nothing of tools."""

_WITH_TOOLS = """\
{% if tools %}[tools]{{ tools | tojson }}
{% endif %}{% for m in messages %}[{{ m.role }}]THOUGHT{{ m.content }}\
{% for c in m.tool_calls or [] %}<call={{ c.function.name }}>\
{% for key, value in c.function.arguments.items() %}<arg={{ key }}>\
{{ value if value is string else value | tojson }}</arg>{% endfor %}</call>{% endfor %}{{ "\\n" }}\
{% endfor %}{% if add_generation_prompt %}[assistant]OPENING{% endif %}"""
_THOUGHT = """\
{% if m.role == "assistant" %}\
{{ "<think>\\n" + (m.reasoning_content or "") + "\\n</think>\\n\\n" }}{% endif %}"""

XML = _WITH_TOOLS.replace("THOUGHT", "").replace("OPENING", "")
THINKER = _WITH_TOOLS.replace("THOUGHT", _THOUGHT).replace(
    "OPENING", '{% if not enable_thinking %}{{ "<think>\\n\\n</think>\\n\\n" }}{% endif %}'
)
OPEN_BLOCK = _WITH_TOOLS.replace("THOUGHT", _THOUGHT).replace("OPENING", '{{ "<think>\\n" }}')
HARMONY = """\
{% if tools %}<|start|>developer<|message|>{{ tools | tojson }}<|end|>{% endif %}{% for m in messages %}\
{% if m.role != "assistant" %}<|start|>{{ m.role }}<|message|>{{ m.content }}<|end|>{% else %}\
{% if m.thinking %}<|start|>assistant<|channel|>analysis<|message|>{{ m.thinking }}<|end|>{% endif %}\
{% if m.tool_calls %}<|start|>assistant to=functions.{{ m.tool_calls[0].function.name }}\
<|channel|>commentary json<|message|>{{ m.tool_calls[0].function.arguments | tojson }}<|call|>\
{% else %}<|start|>assistant<|channel|>final<|message|>{{ m.content }}<|return|>{% endif %}{% endif %}\
{% endfor %}{% if add_generation_prompt %}<|start|>assistant{% endif %}"""


class Actor(ChatEncoder):
    """Wants to write its script after any prompt, or `script(prompt)`, and then to end.

    Where a mask keeps it from that, it goes on with the next piece of the script that is allowed.
    """

    context_length = None
    is_ragged = True

    def __init__(self, template, script, special=()):
        self.script = script if callable(script) else lambda _: script
        self._template = template and ChatTemplate(template, enable_thinking=False)
        self._names = {name: END + 1 + number for number, name in enumerate(special)}
        tokens = {byte: bytes([byte]) for byte in range(256)}
        self.vocabulary = Vocabulary(tokens, eos_token_ids=[END], special_tokens=self._names)
        self.prompts, self.feeds, self._scripts = [], [], {}

    @property
    def chat_template(self):
        return self._template

    def encode(self, text):
        return list(text.encode())

    def _tokenize(self, text, *, special):
        names = "|".join(map(re.escape, self._names)) if special and self._names else "(?!)"
        pieces = enumerate(re.split(f"({names})", text))
        return [
            token for at, piece in pieces for token in ([self._names[piece]] if at % 2 else piece.encode())
        ]

    def encode_chat(self, messages, **options):
        tokens = super().encode_chat(messages, **options)
        names = {token: name.encode() for name, token in self._names.items()}
        self.prompts.append(b"".join(names.get(token) or bytes([token]) for token in tokens).decode())
        self._scripts[tuple(tokens)] = [*self._tokenize(self.script(self.prompts[-1]), special=True), END]
        return tokens

    def start(self):
        return _RaggedBatch(self)

    def next_logits(self, row):
        prompt = max((each for each in self._scripts if tuple(row[: len(each)]) == each), key=len, default=())
        script, at = self._scripts.get(prompt, []), 0
        for token in row[len(prompt) :]:
            at = script.index(token, at) + 1 if token in script[at:] else at
        logits = np.zeros(self.vocabulary.size)
        for distance, token in reversed(list(enumerate(script[at:]))):
            logits[token] = 10_000 - 30 * min(distance, 300)
        return logits
