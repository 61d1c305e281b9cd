"""The same answer in fewer passes of the model: text that the format forces is fed, and not drawn."""

from constrained import FormatterBuilder
from constrained.extraction import DEFAULT_MODEL
from constrained.generation import Request, generate
from constrained.integrations.transformers_model import TransformersModel


def main():
    model = TransformersModel.from_pretrained(DEFAULT_MODEL)
    passes = []
    model.model.register_forward_hook(lambda *_: passes.append(None))

    f = FormatterBuilder()
    word = f.regex("[A-Z][a-z]+")
    f.append_str(f"The capital of France is {word}, and the capital of Italy is {word}.")
    prompt = model.encode_chat([{"role": "user", "content": "Name two capitals."}])

    for jump_forward in (False, True):
        passes.clear()
        result = generate(
            model, Request(prompt, formatter=f.build(model.vocabulary), jump_forward=jump_forward)
        )
        print(f"{len(passes):2} passes: {result.text}")


if __name__ == "__main__":
    main()
