"""An agent's loop: the model calls tools, this program runs them, and the last reply is a typed answer."""

from pydantic import BaseModel

from constrained import ask

MODEL = "ibm-granite/granite-4.0-350m"
MOST_STEPS = 4


def get_weather(city: str) -> dict[str, str]:
    """The current weather in a city."""
    return {"sky": "rain" if city == "Oslo" else "clear"}


class Advice(BaseModel):
    umbrella: bool
    reason: str


TOOLS = {"get_weather": get_weather}


def advise(question: str) -> Advice:
    messages = [{"role": "user", "content": question}]
    for steps_left in reversed(range(MOST_STEPS)):
        reply = ask(Advice, messages, model=MODEL, tools=TOOLS, tool_choice="auto" if steps_left else "none")
        if not reply.calls:
            break
        messages.append(reply.to_message())
        for call in reply.calls:
            result = TOOLS[call.name](**call.arguments)  # Nothing runs unless you run it.
            print(f"{call.name}({call.arguments}) -> {result}")
            messages.append(call.to_message(result))
    return reply.answer


if __name__ == "__main__":
    print(repr(advise("Do I need an umbrella in Oslo today?")))
