"""Fit the weights with which `extract` scores a span (`constrained/extraction/spans/evidence.py`).

It maximizes the likelihood of the labelled assignment of spans to fields, by Newton's method, near the
present weights. By default it skips the texts that `slot_values.py` scores.
"""

import argparse

import numpy as np
from harness import slots
from harness.tables import print_table

from constrained.extraction import DEFAULT_MODEL, ExtractionTask
from constrained.extraction.answering import in_order
from constrained.extraction.spans.choice import choose
from constrained.extraction.spans.evidence import WEIGHTS, Evidence
from constrained.extraction.spans.search import SpanSearch
from constrained.grounding.source import Source

ROUNDS = 6
PRIOR = 0.5


def candidates(reader, text, label):
    """For each field: its runs of words, their features under both sets of weights, and which are right."""
    survey, search = reader.survey, SpanSearch(text, reader.local.model.vocabulary)
    found = yield from survey.findings(Source(text), search, *reader.local.encode(reader.question(text)))
    tags, fields = survey.weigher.tags(text), {}
    for number, findings in found.items():
        kind, evidence = survey.weigher.evidence(number, findings, search, tags)
        truth = label.get(survey.fields[number].keys[0], "").strip().lower()
        if evidence:
            features = np.hstack([np.array(list(evidence.values())) * (kind == each) for each in WEIGHTS])
            fields[number] = (
                list(evidence),
                features,
                [search.string(run).lower() == truth for run in evidence],
            )
    return fields


def fitted(texts):
    weights = start = np.concatenate(list(WEIGHTS.values()))
    for _ in range(ROUNDS):
        gradient, curvature = PRIOR * (start - weights), PRIOR * np.eye(len(weights))
        for fields in texts:
            log_odds = {
                field: dict(zip(runs, x @ weights, strict=True)) for field, (runs, x, _) in fields.items()
            }
            choices = choose(log_odds, dict.fromkeys(fields, 0), ())
            for field, (runs, features, are_right) in fields.items():
                chances = np.array([choices[field].probabilities.get(run, 0) for run in runs])
                expected = chances @ features
                gradient += (features[are_right].mean(axis=0) if any(are_right) else 0) - expected
                curvature += (features.T * chances) @ features - np.outer(expected, expected)
        weights = weights + np.linalg.solve(curvature, gradient)
    return weights.reshape(len(WEIGHTS), -1)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    slots.add_arguments(parser, skip=50, limit=25)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--examples", type=int, nargs="+", default=[0, 5, 70])
    arguments = parser.parse_args()
    texts = []
    for task in slots.load(arguments):
        for count in arguments.examples:
            reader = ExtractionTask(
                task.schema, model=arguments.model, examples=task.examples[:count]
            )._reader
            work = (candidates(reader, text, label) for text, label in task.tests)
            texts += [job.result() for job in in_order(reader.responder, work, 8)]
    rows = [[kind, *weights.round(2)] for kind, weights in zip(WEIGHTS, fitted(texts), strict=True)]
    print_table(["", *Evidence._fields], rows)


if __name__ == "__main__":
    main()
