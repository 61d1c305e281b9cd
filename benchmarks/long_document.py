"""The terms that a real licence defines, with their places: the GNU GPL, version 3, of 35 kB.

The list of its terms is model-labelled. A term is found if a quote equals it, case and line breaks aside.
"""

import argparse
import time
from pathlib import Path

from pydantic import BaseModel, Field

from constrained import extract
from constrained.extraction import DEFAULT_MODEL

TERMS = (
    "This License, Copyright, The Program, you, Licensees, recipients, modify, modified version, based on, "
    "covered work, propagate, convey, Appropriate Legal Notices, source code, Object code, "
    "Standard Interface, System Libraries, Major Component, Corresponding Source, aggregate, User Product, "
    "consumer product, normally used, Installation Information, Additional permissions, entity transaction, "
    "contributor, contributor version, essential patent claims, control, patent license, grant, "
    "Knowingly relying, discriminatory"
)


class Term(BaseModel):
    term: str = Field(description="a word or phrase that the text defines")


EXAMPLES = [
    (
        'The "Premises" means the flat and its cellar. Rent is due monthly. A "Guest" is anyone who stays '
        'for less than a week. To "sublet" means to let to another.',
        [Term(term="Premises"), Term(term="Guest"), Term(term="sublet")],
    ),
    ("The Tenant shall keep the Premises clean, and may not paint the walls without consent.", []),
    (
        'Notice must be given in writing. "Working Day" refers to any day but Sunday.',
        [Term(term="Working Day")],
    ),
    ("Either party may end this agreement with three months of notice. No fee is due for that.", []),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--licence", type=Path, default=Path("/usr/share/common-licenses/GPL-3"))
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--chunk-tokens", type=int, default=128)
    parser.add_argument("--characters", type=int, help="read only the beginning")
    arguments = parser.parse_args()
    text = arguments.licence.read_text(encoding="utf-8")[: arguments.characters]

    start = time.process_time()
    options = {"examples": EXAMPLES, "quote": "term", "on_limit": "close", "max_tokens": 80, "details": True}
    found = extract(list[Term], text, model=arguments.model, chunk_tokens=arguments.chunk_tokens, **options)
    seconds = time.process_time() - start

    truth = set(TERMS.lower().split(", "))
    quotes = [(each.term, found.fields[f"/{number}"].confidence) for number, each in enumerate(found.value)]
    for quote, confidence in quotes:
        assert text[quote.start : quote.end] == quote
        mark = "*" if " ".join(quote.lower().split()) in truth else " "
        print(f"{mark} {quote.start:6}-{quote.end:<6} {confidence:.2f} {quote!r}")
    for least in (0, 0.5):
        kept = {" ".join(quote.lower().split()) for quote, confidence in quotes if confidence >= least}
        print(
            f"confidence from {least}: {len(kept & truth)} of {len(truth)} terms, {len(kept - truth)} others"
        )
    print(f"{len(text):,} characters in {seconds:.0f} s of CPU time")


if __name__ == "__main__":
    main()
