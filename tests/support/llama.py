import base64
from importlib.metadata import distribution


def llama_tokens(model="llama3"):
    """The bytes of the ordinary tokens of `llama3` or `llama4`, by id."""
    path = distribution("llama-models").locate_file(f"llama_models/{model}/tokenizer.model")
    return [base64.b64decode(line.split()[0]) for line in path.read_text().splitlines()]
