"""Fields that can only quote the text, and say where in it they stand."""

from pydantic import BaseModel

from constrained import FormatterBuilder
from constrained.extraction import DEFAULT_MODEL
from constrained.generation import Request, generate
from constrained.integrations.transformers_model import TransformersModel

TEXT = "Hello, this is Priya Nair. My order KX-48213 arrived with a cracked lid."


class Complaint(BaseModel):
    customer_name: str
    order_id: str


def main():
    f = FormatterBuilder()
    quotes = {"customer_name": TEXT, "order_id": TEXT}
    f.append_str(f"{f.json(Complaint, quotes=quotes, whitespace='spaced', capture_name='complaint')}")

    model = TransformersModel.from_pretrained(DEFAULT_MODEL)
    question = f"{TEXT}\n\nGive the customer_name and the order_id as JSON."
    formatter = f.build(model.vocabulary)
    generate(model, Request(model.encode_chat([{"role": "user", "content": question}]), formatter=formatter))
    formatter.finish()  # Raises if the output was cut off.

    print(TEXT)
    for field, quote in formatter.captures["complaint"]:
        print(f"{' ' * quote.start}{'^' * len(quote)} {field} [{quote.start}:{quote.end}]")


if __name__ == "__main__":
    main()
