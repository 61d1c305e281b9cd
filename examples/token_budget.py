"""A model that would never stop still writes a whole, valid object within its budget."""

import numpy as np
from pydantic import BaseModel

from constrained import FormatterBuilder, LimitError, Vocabulary


class Review(BaseModel):
    summary: str
    stars: int


vocabulary = Vocabulary([bytes([byte]) for byte in range(256)], eos_token_ids=[256])
builder = FormatterBuilder()
builder.append_str(f"{builder.json(Review, capture_name='review', whitespace='spaced')}")

try:
    builder.build(vocabulary, max_tokens=10)
except LimitError as error:
    print(error)

rambling = np.zeros(vocabulary.size, dtype=np.float32)
rambling[[ord("o"), ord("5")]] = 2, 1
formatter = builder.build(vocabulary, max_tokens=50)
while not formatter.is_completed():
    formatter.accept_token(formatter.mask_logits(rambling.copy()).argmax())
print(repr(formatter.captures["review"]), "forced by the budget:", formatter.budget_forced)
