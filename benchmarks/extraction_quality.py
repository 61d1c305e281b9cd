"""What masks and jump-forward do for a small model: valid objects, right fields, model calls and time.

Fifty orders of ten fields are drawn at random and put into ten wordings, so each text's content is known.

    python benchmarks/extraction_quality.py [--prompts] [--no-example] [--texts N] [--batch-size N]
"""

import argparse
import json
import random
import time
from functools import partial
from typing import Literal

from pydantic import BaseModel, ValidationError

from constrained.extraction import DEFAULT_MODEL, ExtractionTask
from constrained.generation import Request, generate
from constrained.integrations.transformers_model import TransformersModel


class Order(BaseModel):
    order_number: int
    first_name: str
    last_name: str
    city: str
    product: str
    color: str
    quantity: int
    unit_price: float
    payment_method: Literal["card", "cash", "voucher"]
    status: Literal["pending", "shipped", "cancelled"]


WORDINGS = [
    "Order {0}: {1} {2} of {3} bought {6} {5} {4} at ${7} each, paid by {8}. Status: {9}.",
    "{1} {2} ordered {6} {5} {4} for ${7} apiece. Order {0} to {3} is {9}, and payment was by {8}.",
    "The {9} order {0} holds {6} {4} in {5}, ${7} each. The buyer, {1} {2} from {3}, used {8}.",
    "Paying by {8}, {1} {2} took {6} {5} {4} at a unit price of ${7}. Order {0} for {3} is now {9}.",
    "Hi, this is {1} {2} in {3}. My order {0} of {6} {5} {4} (${7} each, by {8}) shows as {9}.",
    "{3} branch, order {0}, {9}. Customer: {1} {2}. {6} x {5} {4} at ${7}. Payment: {8}.",
    "We marked order {0} as {9}. It is for {1} {2}, who lives in {3}: {6} {5} {4}, ${7} each, by {8}.",
    "At ${7} each, {6} {5} {4} went on order {0}, which is {9}. {1} {2} of {3} chose to pay by {8}.",
    "Dear {1} {2}, your order {0} to {3} is {9}. It has {6} {5} {4} at ${7} each. You paid by {8}.",
    "A {8} payment covers order {0} ({9}) for {1} {2}, {3}. Contents: {6} {4}, all {5}, ${7} per piece.",
]
FIRST_NAMES = ["Ada", "Omar", "Mei", "Lucas", "Priya", "Hannah", "Diego", "Noor", "Erik", "Grace"]
LAST_NAMES = ["Berg", "Haddad", "Chen", "Moreau", "Patel", "Schmidt", "Alvarez", "Okafor", "Novak", "Kim"]
CITIES = ["Oslo", "Cairo", "Denver", "Lyon", "Mumbai", "Hamburg", "Lima", "Toronto", "Prague", "Seoul"]
PRODUCTS = ["chairs", "lamps", "towels", "notebooks", "helmets", "plates", "jackets", "candles"]
COLORS = ["red", "blue", "green", "black", "white", "yellow"]

EXAMPLE = (
    "Tom Baker from Leeds paid cash for 4 grey mugs at $6.25 each. His order, 5120, is shipped.",
    Order(
        order_number=5120,
        first_name="Tom",
        last_name="Baker",
        city="Leeds",
        product="mugs",
        color="grey",
        quantity=4,
        unit_price=6.25,
        payment_method="cash",
        status="shipped",
    ),
)


def cases(count):
    rng = random.Random(0)
    for number in range(count):
        values = [
            rng.randrange(1000, 10000),
            *map(rng.choice, [FIRST_NAMES, LAST_NAMES, CITIES, PRODUCTS, COLORS]),
            rng.randrange(2, 30),
            rng.randrange(3, 90) + rng.choice([0.25, 0.75, 0.49, 0.99]),
            rng.choice(["card", "cash", "voucher"]),
            rng.choice(["pending", "shipped", "cancelled"]),
        ]
        text = WORDINGS[number % len(WORDINGS)].format(*values)
        yield text, Order(**dict(zip(Order.model_fields, values, strict=True)))


def prompting_alone(model, task, texts):
    """The same chat with no masks. It is judged kindly: only what lies between the outer braces counts."""
    requests = [Request(model.encode_chat(task.messages(text)), max_tokens=200) for text in texts]
    for result in generate(model, requests):
        try:
            yield Order.model_validate_json(result.text[result.text.find("{") : result.text.rfind("}") + 1])
        except ValidationError as error:
            yield error


def right_fields(found, truth):
    if not isinstance(found, Order):
        return 0
    return sum(str(value).lower() == str(getattr(found, name)).lower() for name, value in truth)


def constraints(model, options):
    masks, jumps = (ExtractionTask(Order, jump_forward=jump, **options) for jump in (False, True))
    return {
        "prompting alone": lambda texts: list(prompting_alone(model, masks, texts)),
        "masks": partial(masks, return_errors=True),
        "masks, jump-forward": partial(jumps, return_errors=True),
    }


def prompts(model, options):
    opening = "Extract these fields from the user's text as JSON:"
    schema = json.dumps(Order.model_json_schema())
    wordings = {
        "the default": {},
        "the default in the user's turn": {"prompt": opening + "\n{fields}\n\nText: {text}"},
        "field names alone": {
            "prompt": "{text}",
            "instructions": "\n- ".join([opening, *Order.model_fields]),
        },
        "the raw schema": {"prompt": "{text}", "instructions": f"Answer in JSON with this schema: {schema}"},
    }
    return {
        name: partial(ExtractionTask(Order, **options, **wording), return_errors=True)
        for name, wording in wordings.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--texts", type=int, default=50)
    parser.add_argument("--batch-size", type=int, default=1)
    parser.add_argument("--no-example", action="store_true")
    parser.add_argument("--prompts", action="store_true", help="compare wordings of the prompt instead")
    arguments = parser.parse_args()

    model = TransformersModel.from_pretrained(arguments.model)
    passes = []
    model.model.register_forward_hook(lambda *_: passes.append(None))
    options = {
        "model": model,
        "examples": [] if arguments.no_example else [EXAMPLE],
        "max_tokens": 200,
        "batch_size": arguments.batch_size,
    }
    ways = (prompts if arguments.prompts else constraints)(model, options)
    ExtractionTask(Order, **options)(EXAMPLE[0], return_errors=True)  # The first call pays for torch's start.

    totals = {way: [0] * 5 for way in ways}
    everything = list(cases(arguments.texts))
    for start in range(0, len(everything), arguments.batch_size):
        texts, truths = zip(*everything[start : start + arguments.batch_size], strict=True)
        for way, run in ways.items():  # In turns, so that a busy machine slows them alike.
            passes.clear()
            wall, cpu = time.perf_counter(), time.process_time()
            found = run(texts)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            valid = sum(isinstance(order, Order) for order in found)
            figures = [valid, sum(map(right_fields, found, truths)), len(passes), wall, cpu]
            totals[way] = [total + figure for total, figure in zip(totals[way], figures, strict=True)]

    count, fields = len(everything), len(everything) * len(Order.model_fields)
    print(
        "| | valid objects | fields right | model calls | wall time | CPU time |\n|---|---|---|---|---|---|"
    )
    for way, (valid, right, calls, wall, cpu) in totals.items():
        print(f"| {way} | {valid} of {count} | {right} of {fields} | {calls} | {wall:.0f} s | {cpu:.0f} s |")


if __name__ == "__main__":
    main()
