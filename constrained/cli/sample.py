"""`constrained sample`: random sentences, to see what a grammar lets through."""

import argparse
import json
from random import Random

from constrained.authoring.sampling import SentenceSampler
from constrained.cli.grammar_arguments import add_grammar_arguments, count, documents, errors_as, write
from constrained.cli.status import Failure, Misuse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_grammar_arguments(parser, whitespace="spaced")
    parser.add_argument("-n", type=count, default=10, metavar="N", help="how many (default: 10)")
    parser.add_argument("--seed", type=int, metavar="S", help="the same seed gives the same sentences")
    parser.add_argument("--json", action="store_true", help="print one JSON string a line")


def run(arguments: argparse.Namespace) -> int:
    [document] = documents(arguments)
    with errors_as(Misuse):
        sampler = SentenceSampler(document.root, Random(arguments.seed))
    with errors_as(Failure):
        for _ in range(arguments.n):
            sentence = sampler.sentence()
            write(f"{json.dumps(sentence) if arguments.json else sentence}\n")
    return 0
