"""The model thinks for at most 160 characters, and then asks for a tool. Running it is up to us."""

from typing import Literal

from constrained import FormatterBuilder
from constrained.extraction import DEFAULT_MODEL
from constrained.generation import Request, generate
from constrained.integrations.transformers_model import TransformersModel


def get_weather(city: Literal["Oslo", "Lima", "Cairo"]) -> str:
    return f"It is raining in {city}."


def add(a: int, b: int) -> int:
    return a + b


TOOLS = {"get_weather": get_weather, "add": add}

# A model this small has to be shown.
EXAMPLES = [
    {"role": "user", "content": "What is 2 plus 3?"},
    {
        "role": "assistant",
        "content": "<think>I need a sum.</think>"
        '<tool_call>{"name": "add", "arguments": {"a": 2, "b": 3}}</tool_call>',
    },
    {"role": "user", "content": "Is it cold in Oslo?"},
    {
        "role": "assistant",
        "content": "<think>I need the weather in Oslo.</think>"
        '<tool_call>{"name": "get_weather", "arguments": {"city": "Oslo"}}</tool_call>',
    },
]


def main():
    f = FormatterBuilder()
    thoughts = f.reasoning(max_length=160, capture_name="thoughts")
    reply = f.tools(TOOLS, min_calls=1, max_calls=1, max_length=0, whitespace="spaced", capture_name="reply")
    f.append_str(f"{thoughts}{reply}")

    model = TransformersModel.from_pretrained(DEFAULT_MODEL)
    prompt = model.encode_chat([*EXAMPLES, {"role": "user", "content": "What is the weather in Lima?"}])
    formatter = f.build(model.vocabulary)
    generate(model, Request(prompt, formatter=formatter))
    formatter.finish()  # Raises if the output was cut off.

    print("thoughts:", repr(formatter.captures["thoughts"]))
    for call in formatter.captures["reply"].calls:
        print(call, "->", TOOLS[call.name](**call.arguments))


if __name__ == "__main__":
    main()
