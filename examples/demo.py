"""Turn sentences into pydantic objects, with a 135M-parameter model on the CPU.

The masks make every answer valid. A model this small also needs worked examples to get the values right.
"""

from pydantic import BaseModel

from constrained import extract

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Person(BaseModel):
    name: str
    age: int
    city: str


class Item(BaseModel):
    quantity: int
    product: str
    unit_price: float


class Invoice(BaseModel):
    number: str
    customer: str
    items: list[Item]


PERSON_EXAMPLES = [
    ("Tom Baker is a 52-year-old from Leeds.", Person(name="Tom Baker", age=52, city="Leeds")),
]
PEOPLE = [
    "Ada, 36, lives in Oslo.",
    "Chicago resident Bill Hayes, aged 67, won the prize.",
    "Yusuf Demir (45) runs a bakery in Ankara.",
]


def invoice(number, customer, *items):
    lines = [Item(quantity=quantity, product=product, unit_price=price) for quantity, product, price in items]
    return Invoice(number=number, customer=customer, items=lines)


# The lists differ in length, or the model would take the length for part of the pattern.
INVOICE_EXAMPLES = [
    ("Invoice K-4 for Delta Inc covers 1 piano at $950.", invoice("K-4", "Delta Inc", (1, "piano", 950))),
    (
        "Invoice A-17 to Green Cafe: 4 mugs at $6.50 each and 9 spoons at $2 each.",
        invoice("A-17", "Green Cafe", (4, "mugs", 6.5), (9, "spoons", 2)),
    ),
    (
        "Please charge Sam Reed for 2 tents at $89.95 each, 15 ropes at $7 each and 3 stoves at $41.25 each. "
        "This is invoice 5512.",
        invoice("5512", "Sam Reed", (2, "tents", 89.95), (15, "ropes", 7), (3, "stoves", 41.25)),
    ),
]
INVOICES = [
    "We billed Acme Corp on invoice 2024-118 for 2 printers at $199 apiece and 6 cables at $4.75 apiece.",
    "Invoice X9 to Pine School lists 30 books at $8 each, 2 globes at $25.50 each and 7 maps at $3 each.",
]


def main():
    for schema, examples, texts in [(Person, PERSON_EXAMPLES, PEOPLE), (Invoice, INVOICE_EXAMPLES, INVOICES)]:
        for text, value in zip(texts, extract(schema, texts, model=MODEL, examples=examples), strict=True):
            print(f"{text}\n    {value!r}\n")


if __name__ == "__main__":
    main()
