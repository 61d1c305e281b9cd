"""One extraction task on many workers, under Ray Data's `map_batches`. Needs `pip install 'ray[data]'`.

The task travels by pickle. It holds only the model's name, so each worker loads the model once.
"""

import json

import ray

from constrained.extraction import ExtractionTask

PERSON = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "age": {"type": "integer"}},
    "required": ["name", "age"],
}


class ExtractBatch:
    """Adds two columns to a batch of texts: `value`, as JSON, and `error`. One of them is empty."""

    def __init__(self, task):
        self.task = task

    def __call__(self, batch):
        outcomes = self.task(batch["text"].tolist(), return_errors=True)
        return batch | {
            "value": ["" if isinstance(outcome, Exception) else json.dumps(outcome) for outcome in outcomes],
            "error": [str(outcome) if isinstance(outcome, Exception) else "" for outcome in outcomes],
        }


def extract_all(task, texts, workers=1):
    dataset = ray.data.from_items([{"text": text} for text in texts])
    return dataset.map_batches(
        ExtractBatch,
        fn_constructor_args=[task],
        batch_size=8,
        compute=ray.data.ActorPoolStrategy(size=workers),
    ).take_all()


if __name__ == "__main__":
    for row in extract_all(ExtractionTask(PERSON), ["Ada, 36, lives in Oslo.", "Yusuf Demir is 45."]):
        print(row)
