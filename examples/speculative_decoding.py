"""Greedy speculative decoding under a format. Drafts are looked up in the prompt, not made by a model."""

import torch
from pydantic import BaseModel
from transformers import AutoModelForCausalLM, AutoTokenizer

from constrained import FormatterBuilder, Vocabulary, apply_bitmask

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = """\
Record: {"name": "Ada Lovelace", "street": "12 St James's Square", "city": "London", "age": 35}
Copy:"""


class Person(BaseModel):
    name: str
    street: str
    city: str
    age: int


def looked_up(tokens, length):
    """What followed the last token when it came before."""
    start = tokens.index(tokens[-1]) + 1
    return tokens[start : start + length]


def decode(model, formatter, tokens, draft_length, most_passes=80):
    """Returns how many passes of the model it took."""
    bitmask = torch.empty((draft_length + 1, (formatter.vocabulary.size + 31) // 32), dtype=torch.int32)
    for passes in range(1, most_passes + 1):
        draft = looked_up(tokens, draft_length)
        legal = formatter.check_draft(draft, bitmask)
        logits = model(torch.tensor([tokens + draft[:legal]]), logits_to_keep=legal + 1).logits[0]
        apply_bitmask(logits, bitmask[: legal + 1])
        for chosen, drafted in zip(logits.argmax(-1).tolist(), [*draft[:legal], None], strict=True):
            formatter.accept_token(chosen)
            tokens = [*tokens, chosen]
            if formatter.is_completed():
                return passes
            if chosen != drafted:
                break
    raise RuntimeError(f"not finished after {most_passes} passes: {formatter.text}")


@torch.inference_mode()
def main():
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    vocabulary = Vocabulary.from_tokenizer(tokenizer)
    f = FormatterBuilder()
    f.append_str(f" {f.json(Person, whitespace='spaced')}")

    for draft_length in (0, 8):
        formatter = f.build(vocabulary)
        passes = decode(model, formatter, tokenizer.encode(PROMPT), draft_length)
        print(f"{passes:2} passes:{formatter.text}")


if __name__ == "__main__":
    main()
