"""Values that are not in the text, and nested lists: the defaults must leave room for them.

The texts were written for this benchmark, and are model-labelled. Each task runs with the defaults, and with
plain greedy decoding under the same masks, which a sampler of one's own selects. A summary is right if it is
not empty and has the label's key words; all else must equal its label, case aside.
"""

import argparse
from datetime import date

from harness.tables import print_table
from pydantic import BaseModel, Field

from constrained import Sampler, extract
from constrained.extraction import DEFAULT_MODEL
from constrained.extraction.tree import keys_of, tree_of


class Ticket(BaseModel):
    customer: str | None = None
    summary: str | None = Field(None, description="what the customer wants, in a few words of your own")


class Translation(BaseModel):
    english: str | None = Field(None, description="the French text, translated into English")


class Trip(BaseModel):
    city: str | None = None
    country: str | None = Field(None, description="the country in which the city lies")


class Event(BaseModel):
    title: str | None = None
    day: date | None = None


class Dish(BaseModel):
    name: str
    ingredients: list[str]


class Menu(BaseModel):
    dishes: list[Dish]


def menu(**dishes):
    return {"dishes": [{"name": name, "ingredients": parts.split()} for name, parts in dishes.items()]}


TICKETS = [
    (
        "Tom Baker here. The kettle leaks, and I want my money back.",
        "Tom Baker",
        "Wants a refund for a kettle",
    ),
    ("It's Mei Chen. Two weeks on, I still have no parcel.", "Mei Chen", "Asks about a late parcel"),
    ("I am Omar Haddad and I can't log in, since I forgot my password.", "Omar Haddad", "password"),
    ("This is Grace Kim. Please stop my subscription at once.", "Grace Kim", "subscription"),
    ("My name is Erik Novak. You sent the jacket in the wrong size.", "Erik Novak", "jacket"),
    ("Priya Patel writing. Could you send me the invoice once more?", "Priya Patel", "invoice"),
    ("Lucas Moreau here. I have moved, so my address needs changing.", "Lucas Moreau", "address"),
    ("Hello, I'm Noor Okafor. The printer arrived in pieces.", "Noor Okafor", "printer"),
]
FRENCH = {
    "le chien": "the dog",
    "Bonne nuit": "Good night",
    "le chat": "the cat",
    "la maison": "the house",
    "Merci beaucoup": "Thank you very much",
    "le livre": "the book",
    "Je t'aime": "I love you",
    "la voiture": "the car",
}
TRIPS = [
    ("We spent a week in Oslo.", "Oslo", "Norway"),
    ("Lima was our last stop.", "Lima", "Peru"),
    ("I flew to Tokyo on Monday.", "Tokyo", "Japan"),
    ("She loved Paris in the spring.", "Paris", "France"),
    ("The train reached Berlin at noon.", "Berlin", "Germany"),
    ("Cairo was hot and loud.", "Cairo", "Egypt"),
    ("They got lost in Rome twice.", "Rome", "Italy"),
    ("Our hotel in Madrid was tiny.", "Madrid", "Spain"),
]
EVENTS = [
    ("The book fair opens on 9 June 2023.", "book fair", "2023-06-09"),
    ("Come to the jazz night, date to be announced.", "jazz night", None),
    ("On March 3rd, 2024 we hold the spring concert.", "spring concert", "2024-03-03"),
    ("The chess tournament is on 21 November 2025.", "chess tournament", "2025-11-21"),
    ("We have not yet planned the summer party.", "summer party", None),
    ("Join the charity run on October 12, 2024!", "charity run", "2024-10-12"),
    ("The flea market has been put off.", "flea market", None),
    ("1 February 2026 is the day of the film festival.", "film festival", "2026-02-01"),
]
MENUS = [
    ("Our omelette has eggs and chives.", menu(omelette="eggs chives")),
    (
        "Try the stew (beef, carrots, thyme), or the toast with honey.",
        menu(stew="beef carrots thyme", toast="honey"),
    ),
    ("The soup is made of leeks and potatoes.", menu(soup="leeks potatoes")),
    ("We serve a salad of feta and olives, and a pie with apples.", menu(salad="feta olives", pie="apples")),
    ("The curry has lentils, ginger and spinach.", menu(curry="lentils ginger spinach")),
    (
        "Today: risotto with peas, pizza with ham and basil, and cake with walnuts.",
        menu(risotto="peas", pizza="ham basil", cake="walnuts"),
    ),
    ("Our burger comes with bacon and pickles.", menu(burger="bacon pickles")),
    ("The tart has pears; the sorbet, lemon and mint.", menu(tart="pears", sorbet="lemon mint")),
]
EXAMPLES = 2
"""The first rows of each task are its examples."""


def labelled(schema, rows):
    return schema, [(text, dict(zip(schema.model_fields, values, strict=True))) for text, *values in rows]


TASKS = {
    "summary": labelled(Ticket, TICKETS),
    "translation": labelled(Translation, FRENCH.items()),
    "inferred country": labelled(Trip, TRIPS),
    "normalized date": labelled(Event, EVENTS),
    "nested lists": (Menu, MENUS),
}


def leaves(value):
    return {path: (leaf.string or "").lower() for path, leaf in tree_of(value.model_dump_json()).leaves()}


def right_fields(found, label):
    """Of those that the label has, counting the ones that are rightly null."""
    ours = leaves(found)
    return [
        truth in ours.get(path, "") if keys_of(path) == ("summary",) else truth == ours.get(path)
        for path, truth in leaves(label).items()
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--limit", type=int, help="texts for each task")
    parser.add_argument("--show", action="store_true", help="print each value")
    arguments = parser.parse_args()
    rows = []
    for name, (schema, cases) in TASKS.items():
        texts, labels = zip(*cases[EXAMPLES:][: arguments.limit], strict=True)
        rows.append([name])
        for examples in ([], cases[:EXAMPLES]):
            for sampler in (None, Sampler(top_k=1)):
                options = {"examples": examples, "sampler": sampler, "on_limit": "close", "max_tokens": 80}
                found = extract(schema, texts, model=arguments.model, **options)
                if arguments.show:
                    print(name, len(examples), "greedy" if sampler else "defaults", *found, sep="\n  ")
                marks = [
                    right_fields(each, schema(**label)) for each, label in zip(found, labels, strict=True)
                ]
                rows[-1].append(f"{sum(map(sum, marks))} of {sum(map(len, marks))}")
    print_table(["fields right", "no examples", "the same, greedy", "two examples", "the same, greedy"], rows)


if __name__ == "__main__":
    main()
