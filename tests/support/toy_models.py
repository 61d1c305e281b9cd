"""Models whose wishes a test can write down, over a vocabulary of all bytes and a few longer tokens."""

import json
import zlib

import numpy as np

from constrained import Vocabulary

END, TURN = 256, 257
WORDS = ['{"', '":', ' "', '",', '"}', ' "$', "name", "age", "city", "Ada", "yes", "yesterday", "://", "ab"]


class ToyModel:
    """`next_logits(row)` gets a row's token ids. Every call of `feed` is recorded."""

    context_length = None

    def __init__(self, next_logits, words=WORDS):
        self.next_logits = next_logits
        tokens = {byte: bytes([byte]) for byte in range(256)}
        tokens |= {258 + number: word.encode() for number, word in enumerate(words)}
        self.vocabulary = Vocabulary(tokens, eos_token_ids=[END], special_tokens={"<turn>": TURN})
        self.ids = {data: token for token, data in tokens.items()}
        self.feeds = []
        self.chats = []

    def start(self):
        return _Batch(self)

    def encode(self, text):
        """The longest token first."""
        data, tokens = text.encode(), []
        while data:
            piece = next(data[:n] for n in range(min(len(data), 12), 0, -1) if data[:n] in self.ids)
            tokens.append(self.ids[piece])
            data = data[len(piece) :]
        return tokens

    def encode_chat(self, messages):
        self.chats.append(messages)
        return [token for message in messages for token in [*self.encode(message["content"]), TURN]]

    def spell(self, tokens):
        return b"".join(self.vocabulary.tokens.get(token, b"") for token in tokens)


class _Batch:
    def __init__(self, model):
        self.model, self.rows = model, None

    def feed(self, tokens):
        assert all(tokens) and (self.rows is None or len(set(map(len, tokens))) == 1)
        self.model.feeds.append([list(row) for row in tokens])
        self.rows = [
            old + list(new) for old, new in zip(self.rows or [[]] * len(tokens), tokens, strict=True)
        ]
        return np.array([self.model.next_logits(row) for row in self.rows], dtype=np.float32)

    def keep(self, rows):
        self.rows = [self.rows[row] for row in rows]


class _RaggedBatch(_Batch):
    def feed(self, tokens):
        self.model.feeds.append([list(row) for row in tokens if row])
        self.rows = [
            old + list(new) for old, new in zip(self.rows or [[]] * len(tokens), tokens, strict=True)
        ]
        fed = [row for row, new in zip(self.rows, tokens, strict=True) if new]
        return np.array([self.model.next_logits(row) for row in fed], dtype=np.float32)


def ragged(model):
    """The same model, whose rows may get any number of tokens."""
    model.is_ragged, model.start = True, lambda: _RaggedBatch(model)
    return model


class Reciter(ToyModel):
    """Wants to write one of these texts, prompt included, and then to end; it likes long tokens best."""

    def __init__(self, *texts, words=WORDS):
        super().__init__(self._next_logits, words)
        self.texts = [text.encode() if isinstance(text, str) else text for text in texts]

    def _next_logits(self, row):
        so_far = self.spell(row)
        return self._wanting(next((t[len(so_far) :] for t in self.texts if t.startswith(so_far)), b""))

    def _wanting(self, rest):
        logits = np.zeros(self.vocabulary.size)
        logits[END] = 1 if rest else 30
        for length in range(1, min(len(rest), 12) + 1):
            if rest[:length] in self.ids:
                logits[self.ids[rest[:length]]] = 30 + length
        return logits


class Answerer(Reciter):
    """In a chat, gives the answer whose key is in the latest turn."""

    def __init__(self, answers, words=WORDS):
        super().__init__(words=words)
        self.answers = answers

    def _next_logits(self, row):
        *_, question, so_far = self.spell(0 if token == TURN else token for token in row).split(b"\0")
        answer = next(text for key, text in self.answers.items() if key.encode() in question).encode()
        return self._wanting(answer[len(so_far) :] if answer.startswith(so_far) else b"")


def babbler(words=WORDS):
    """Random logits that depend on the row's tokens alone."""

    def next_logits(row):
        return np.random.default_rng(zlib.crc32(repr(row).encode())).normal(size=258 + len(words)) * 2

    return ToyModel(next_logits, words)


class Dictation(ToyModel):
    """Writes one text a byte at a time. It is its own batch, and does the same work at every step."""

    def __init__(self, text):
        super().__init__(None, words=[])
        self.tokens, self.position = [*text.encode(), END], -1  # The prompt is one token.

    def encode_chat(self, messages):
        return [TURN]

    def start(self):
        return self

    def feed(self, tokens):
        self.position += len(tokens[0])
        logits = np.zeros((1, self.vocabulary.size), np.float32)
        logits[0, self.tokens[self.position]] = 100
        return logits


class Believer(ToyModel):
    """In a chat, writes a flat object. `beliefs(text)` gives each key's values with their probabilities.

    Like a small model, it writes every key that it has a belief about, and will say anything for a key that
    it is asked for first.
    """

    def __init__(self, beliefs, words=WORDS):
        super().__init__(self._next_logits, words)
        self.beliefs = beliefs

    def _next_logits(self, row):
        *_, question, so_far = self.spell(0 if token == TURN else token for token in row).split(b"\0")
        chances = np.full(self.vocabulary.size, 1e-9)
        for rest, chance in self._continuations(self.beliefs(question.decode()), so_far):
            chances[self.encode(rest.decode())[0] if rest.isascii() else rest[0]] += chance
        return np.log(chances / chances.sum())

    def _continuations(self, beliefs, so_far):
        keys = list(beliefs)
        begun = max(keys, key=lambda key: so_far.rfind(f'"{key}"'.encode()))
        start = so_far.rfind(f'"{begun}"'.encode())
        if start < 0:
            wishes, written = {f'{{"{keys[0]}"': 1}, so_far
        else:
            later = keys[keys.index(begun) + 1 :]
            after = f', "{later[0]}"' if later else "}"
            spelled = {json.dumps(value, ensure_ascii=False): p for value, p in beliefs[begun].items()}
            wishes, written = (
                {f'"{begun}": {value}{after}': p for value, p in spelled.items()},
                so_far[start:],
            )
        for wish, chance in wishes.items():
            if wish.encode().startswith(written) and wish.encode() != written:
                yield wish.encode()[len(written) :], chance
