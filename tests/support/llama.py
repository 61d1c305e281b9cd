import base64
from importlib.metadata import distribution


def llama3_tokens():
    """The bytes of Llama 3's ordinary tokens, by id."""
    path = distribution("llama-models").locate_file("llama_models/llama3/tokenizer.model")
    return [base64.b64decode(line.split()[0]) for line in path.read_text().splitlines()]
